import type { Command } from "commander";
import { filled, withJson } from "../arguments.js";
import { type Connection, connected } from "../connect.js";
import { table } from "../format.js";
import { type JsonOption, note, printResult } from "../output.js";

async function list({ sessions }: Connection, options: JsonOption): Promise<void> {
  const rules = await sessions.rules();
  const rows = rules.map(({ id, tool, pattern, project, session }) => [id, tool, pattern, project ?? session ?? ""]);
  printResult(options, { rules }, table(["ID", "TOOL", "ALLOWS", "IN"], rows));
  if (rules.length === 0) note('No rules. "approve --always" makes one.');
}

async function remove({ sessions }: Connection, id: string, options: JsonOption): Promise<void> {
  await sessions.removeRule(id);
  printResult(options, { removed: id }, `Removed the rule ${id}.`);
}

export function define(command: Command): void {
  withJson(command.command("list")).description("List the rules").action(connected(list));
  withJson(command.command("remove"))
    .description("Remove a rule, so that its calls need approval again")
    .argument("<id>", "the rule's id", filled)
    .action(connected(remove));
}
