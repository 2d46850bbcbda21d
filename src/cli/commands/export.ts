import { createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { type Command, Option } from "commander";
import { PerdureError } from "../../base/errors.js";
import { gitWouldTrack, writeWhole } from "../../transfer/export/output-file.js";
import { filled, onSession } from "../arguments.js";
import { withConnection } from "../connect.js";
import { counted, handle } from "../format.js";
import { flushOutput, type JsonOption, printExact, printJson, printResult, warn } from "../output.js";
import { homeSettings, withEngine } from "../own-home.js";

type Options = JsonOption & { output?: string; format?: "bundle" | "markdown" };

async function report(options: Options, session: string, file: string, secrets: string): Promise<void> {
  const warnings = [secrets];
  if (await gitWouldTrack(file)) warnings.push(`Git would track ${file}. Move it out of the repository, or ignore it.`);
  for (const warning of warnings) warn(warning);
  const { size: bytes } = await stat(file);
  printResult(options, { session, file: resolve(file), bytes, warnings }, `Wrote ${file} (${counted(bytes, "byte")}).`);
}

async function bundle(given: string, options: Options): Promise<void> {
  if (options.output === "-") throw new PerdureError("invalid", "A bundle goes to a file. Name one with -o.");
  const { exportBundle, findExportable } = await import("../../transfer/bundle/export-bundle.js");
  await withEngine(await homeSettings("export"), async (engine) => {
    const header = await findExportable(engine, given);
    const file = options.output ?? `${handle(header)}.perdure`;
    await writeWhole(file, (draft) => exportBundle(engine, header, draft));
    const secrets =
      "A bundle holds files and shell state exactly as they are, so it may hold secrets. Share it with care.";
    await report(options, header.id, file, secrets);
  });
}

async function markdown(given: string, options: Options): Promise<void> {
  const { markdownOf } = await import("../../transfer/export/markdown.js");
  await withConnection({}, async ({ sessions }) => {
    const session = await sessions.get(given);
    const [pieces, file] = [markdownOf(sessions, session), options.output ?? "-"];
    if (file !== "-") {
      await writeWhole(file, (draft) => pipeline(pieces, createWriteStream(draft, { mode: 0o600, flush: true })));
      return report(options, session.id, file, "Messages and outputs may hold secrets. Read it before you share it.");
    }
    let whole = "";
    for await (const piece of pieces) {
      if (options.json) whole += piece;
      else await flushOutput().then(() => printExact(piece));
    }
    if (options.json) printJson({ session: session.id, markdown: whole });
  });
}

export function define(command: Command): void {
  const format = new Option("--format <format>", "what to write (default: markdown for a *.md file, else bundle)");
  onSession(command)
    .option("-o, --output <file>", "where to write (default: SESSION.perdure, or stdout for Markdown)", filled)
    .addOption(format.choices(["bundle", "markdown"]))
    .action((given: string, options: Options) => {
      const chosen = options.format ?? (/\.(md|markdown)$/i.test(options.output ?? "") ? "markdown" : "bundle");
      return chosen === "markdown" ? markdown(given, options) : bundle(given, options);
    });
}
