import type { Command } from "commander";
import type { ContextView } from "../../api/views.js";
import { oneLine } from "../../base/text.js";
import { onSession } from "../arguments.js";
import { withConnection } from "../connect.js";
import { counted, table } from "../format.js";
import { type JsonOption, printResult } from "../output.js";

function describe({ model, window, budget, tokens, saved, parts }: ContextView): string {
  const number = (count: number): string => count.toLocaleString("en");
  const rows = parts.map((part) => [part.name, number(part.tokens), oneLine(part.preview, 70)]);
  return [
    table(["PART", "TOKENS", "BEGINS"], rows),
    `\nAbout ${counted(tokens, "token")} of the ${number(window)} that ${model} takes.`,
    `It is compacted at ${number(budget)}. Compaction has saved ${counted(saved, "token")}.`,
  ].join("\n");
}

export function define(command: Command): void {
  onSession(command).action((given: string, options: JsonOption) =>
    withConnection(async ({ sessions }) => {
      const context = await sessions.context(given);
      printResult(options, context, describe(context));
    }),
  );
}
