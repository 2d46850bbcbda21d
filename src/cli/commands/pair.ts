import type { Command } from "commander";
import { filled, onSession, withJson } from "../arguments.js";
import { type Connection, connected } from "../connect.js";
import { minuteOf, table } from "../format.js";
import { type JsonOption, note, printResult } from "../output.js";

async function add({ admin }: Connection, code: string, options: JsonOption & { owner?: string }): Promise<void> {
  const pairing = await admin.pair({ code, owner: options.owner });
  printResult(options, pairing, `Admitted ${pairing.id} as the owner ${pairing.owner}.`);
}

async function list({ admin }: Connection, options: JsonOption): Promise<void> {
  const all = await admin.pairings();
  const rows = [
    ...all.pairings.map(({ id, owner, name }) => [id, `admitted as ${owner}`, name]),
    ...all.pending.map(({ id, code, name }) => [id, `waiting with ${code}`, name]),
  ];
  printResult(options, all, table(["SENDER", "STATUS", "CALLS THEMSELVES"], rows));
  if (rows.length === 0) note("Nobody is paired or waiting. A person gets a code by writing to the bot.");
}

async function remove({ admin }: Connection, id: string, options: JsonOption): Promise<void> {
  await admin.unpair(id);
  printResult(options, { removed: id }, `${id} is no longer paired.`);
}

async function link({ admin }: Connection, session: string, options: JsonOption): Promise<void> {
  const code = await admin.link(session);
  printResult(options, code, `/link ${code.code}`);
  note(`Send that to the bot before ${minuteOf(code.expiresAt)}. If the chat keeps / for itself, begin it with !.`);
}

export function define(command: Command): void {
  withJson(command.command("add", { isDefault: true }))
    .description('Admit a sender; "pair CODE" does the same')
    .argument("<code>", "the code that the bot gave them, or their id, such as telegram:12345", filled)
    .option("--owner <owner>", "as this owner, such as admin for yourself (default: a new one)", filled)
    .action(connected(add));
  withJson(command.command("list")).description("List who is admitted, and who is waiting").action(connected(list));
  withJson(command.command("remove"))
    .description("Unpair a sender. Their sessions stay")
    .argument("<id>", "such as telegram:12345", filled)
    .action(connected(remove));
  onSession(command.command("link"))
    .description("Make a code that attaches a chat to a session")
    .action(connected(link));
}
