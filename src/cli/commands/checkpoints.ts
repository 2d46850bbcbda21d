import { resolve } from "node:path";
import { type Command, Option } from "commander";
import type { Fork } from "../../api/requests.js";
import type { Point } from "../../api/views.js";
import { hasCode } from "../../base/errors.js";
import { filled, onSession, seq } from "../arguments.js";
import { openSession } from "../choose-session.js";
import { type Connection, connected } from "../connect.js";
import { EXIT, takenName } from "../exit.js";
import { commandLine, counted, handle, minuteOf, table } from "../format.js";
import { type JsonOption, note, print, printExact, printJson, printResult, warn } from "../output.js";
import { applyLines, changesTable, conflictLines, leavingLines, leftOutLines, rewindLines } from "../previews.js";

// Commands that work with a session's earlier states and its forks.

export function fork(command: Command): void {
  onSession(command)
    .option("--at <seq>", "start from just after this entry, instead of from now", seq)
    .option("--name <name>", "the fork's name")
    .action(
      connected(async (connection, given: string, options: JsonOption & Fork) => {
        const parent = await openSession(connection, given);
        const made = await connection.sessions.fork(parent.id, { at: options.at, name: options.name }).catch(takenName);
        printResult(options, made, made.id);
        note(`Forked at entry ${made.parent?.at}. To use it: ${commandLine("run", "-s", handle(made))} PROMPT`);
      }),
    );
}

interface PreviewOptions extends JsonOption {
  dryRun?: boolean;
  expect?: string;
}

function withPreview(command: Command): Command {
  return command
    .option("--dry-run", "print what would happen, and change nothing")
    .addOption(
      new Option("--expect <stamp>", "refuse unless it would do what that dry run showed")
        .argParser(filled)
        .conflicts("dryRun"),
    );
}

function printPreview(options: JsonOption, preview: { stamp: string }, lines: string[]): void {
  printResult(options, preview, lines.join("\n"));
  if (!options.json) note(`To do exactly this, repeat it with --expect ${preview.stamp} in place of --dry-run.`);
}

type RewindOptions = PreviewOptions & { only?: "conversation" | "files" };

async function goBack(connection: Connection, given: string, to: number, options: RewindOptions): Promise<void> {
  const { id } = await openSession(connection, given);
  if (options.dryRun) {
    const preview = await connection.sessions.previewRewind(id, { to, scope: options.only });
    return printPreview(options, preview, [...leavingLines(preview), ...rewindLines(preview)]);
  }
  const session = await connection.sessions.rewind(id, { to, scope: options.only, expect: options.expect });
  const { undo, handEdits, notes } = session.rewind;
  const what = options.only ? `the ${options.only}` : "the conversation, files and shell";
  const lines = [
    `Rewound ${what} to entry ${to}.`,
    ...(handEdits === null ? [] : [`Your own edits were saved first, in entry ${handEdits}.`]),
    ...notes,
    `To undo: ${commandLine("rewind", handle(session), undo, ...(options.only ? ["--only", options.only] : []))}`,
  ].join("\n");
  printResult(options, session, lines);
  if (options.json) note(lines);
}

export function rewind(command: Command): void {
  withPreview(onSession(command))
    .argument("<seq>", "go back to just after this entry, as show prints it", seq)
    .addOption(new Option("--only <part>", "leave the rest as it is").choices(["conversation", "files"]))
    .action(connected(goBack));
}

function pointRow({ seq, at, kind, label, abandoned }: Point): string[] {
  return [String(seq), minuteOf(at), kind, abandoned ? "abandoned" : "current", label];
}

export function history(command: Command): void {
  onSession(command).action(
    connected(async ({ sessions }, given: string, options: JsonOption) => {
      const found = await sessions.history(given);
      printResult(options, found, table(["SEQ", "TIME", "KIND", "BRANCH", "WHAT"], found.points.map(pointRow)));
      if (!options.json) note(`To go back to one: ${commandLine("rewind", given)} SEQ`);
    }),
  );
}

async function compare(
  connection: Connection,
  given: string,
  other: string | undefined,
  options: JsonOption & { stat?: boolean; path?: string },
): Promise<void> {
  const { id } = await openSession(connection, given);
  const changes =
    options.path || (options.stat && !options.json)
      ? await connection.sessions.compare(id, { with: other, path: options.path })
      : await connection.sessions.diff(id, { with: other });
  if (options.json) return printJson(changes);
  for (const line of leftOutLines(changes.leftOut)) note(line);
  if (changes.files.length === 0) return note(changes.leftOut?.length ? "No other file differs." : "No file differs.");
  if (options.stat) return print(changesTable(changes.files));
  printExact(changes.patch);
  if (changes.truncated)
    warn("The patch is too long, and was cut short. --stat lists every file, and --path prints one.");
}

export function diff(command: Command): void {
  onSession(command)
    .argument("[other]", "the session to compare it with")
    .option("--stat", "list the files instead of printing a patch")
    .option("--path <file>", "only this file, with its text decoded", filled)
    .action(connected(compare));
}

export function apply(command: Command): void {
  withPreview(onSession(command))
    .option("--to <dir>", "the directory to change, instead of the parent's workspace", filled)
    .action(
      connected(async (connection, given: string, options: PreviewOptions & { to?: string }) => {
        const { parent } = await connection.sessions.get(given);
        // The parent's directory may have moved. If the parent is gone, apply says so.
        if (parent && !options.to) await openSession(connection, parent.id).catch(() => undefined);
        const to = options.to && resolve(options.to);
        if (options.dryRun) {
          const preview = await connection.sessions.previewApply(given, { to });
          if (preview.conflicts.length === 0) return printPreview(options, preview, applyLines(preview));
          process.exitCode = EXIT.failed;
          return printResult(options, preview, applyLines(preview).join("\n"));
        }
        const applied = await connection.sessions.apply(given, { to, expect: options.expect }).catch(async (error) => {
          // The refusal is what matters, so a preview that fails too adds nothing.
          const preview =
            hasCode(error, "conflict") &&
            (await connection.sessions.previewApply(given, { to }).catch(() => undefined));
          if (preview) for (const line of conflictLines(preview)) note(line);
          throw error;
        });
        const summary = `Changed ${counted(applied.files.length, "file")} in ${applied.directory}.`;
        printResult(options, applied, [summary, ...applied.files].join("\n  "));
      }),
    );
}

export function state(command: Command): void {
  onSession(command)
    .option("--at <seq>", "as it was just after this entry", seq)
    .action(
      connected(async ({ sessions }, given: string, { at }: { at?: number }) =>
        printJson(await sessions.state(given, at)),
      ),
    );
}
