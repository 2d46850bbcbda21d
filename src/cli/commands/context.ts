import type { Command } from "commander";
import type { ContextView } from "../../api/views.js";
import { oneLine } from "../../base/text.js";
import { onSession, seq } from "../arguments.js";
import { connected } from "../connect.js";
import { counted, handle, table } from "../format.js";
import { type JsonOption, print, printJson, printResult } from "../output.js";

// Commands that show and shape what the model is sent.

function describe({ model, window, budget, tokens, saved, parts }: ContextView): string {
  const number = (count: number): string => count.toLocaleString("en");
  const rows = parts.map((part) => [part.name, number(part.tokens), oneLine(part.preview, 70)]);
  return [
    table(["PART", "TOKENS", "BEGINS"], rows),
    `\nAbout ${counted(tokens, "token")} of the ${number(window)} that ${model} takes.`,
    `It is compacted at ${number(budget)}. Compaction has saved ${counted(saved, "token")}.`,
  ].join("\n");
}

export function context(command: Command): void {
  onSession(command).action(
    connected(async ({ sessions }, given: string, options: JsonOption) => {
      const view = await sessions.context(given);
      printResult(options, view, describe(view));
    }),
  );
}

export function compact(command: Command): void {
  onSession(command)
    .argument("[focus...]", "what the summary should keep above all")
    .action(
      connected(async ({ sessions }, given: string, words: string[], options: JsonOption) => {
        const session = await sessions.compact(given, { focus: words.join(" ") || undefined });
        if (options.json) return printJson(session);
        const { tokens, saved } = await sessions.context(session.id);
        print(`${handle(session)} holds ${counted(tokens, "token")}. Compaction has saved ${counted(saved, "token")}.`);
      }),
    );
}

export function clear(command: Command): void {
  onSession(command).action(
    connected(async ({ sessions }, given: string, options: JsonOption) => {
      const session = await sessions.clear(given);
      printResult(options, session, `Cleared the context of ${handle(session)}. Its transcript and files are kept.`);
    }),
  );
}

export function pin(command: Command): void {
  onSession(command)
    .argument("<seq>", "the message's number, as show prints it", seq)
    .option("--remove", "unpin it")
    .action(
      connected(async ({ sessions }, given: string, message: number, options: JsonOption & { remove?: boolean }) => {
        const session = await sessions.pin(given, message, !options.remove);
        printResult(options, session, `${options.remove ? "Unpinned" : "Pinned"} message ${message}.`);
      }),
    );
}
