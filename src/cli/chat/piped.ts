import { stripVTControlCharacters } from "node:util";
import type { Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { attend } from "../attend.js";
import type { Connection } from "../connect.js";
import { EXIT, fail } from "../exit.js";
import { note, print, printExact } from "../output.js";
import { Chat } from "./chat.js";
import { linesOf } from "./lines.js";
import { checkCommand, ownCommand, runSlashCommand } from "./slash.js";

async function carryOut(chat: Chat, line: string): Promise<void> {
  const { sessions, connection } = chat;
  const command = ownCommand(line);
  if (command) return print((await runSlashCommand(chat, command, line)) ?? "");
  await checkCommand(chat, line);
  const id = await chat.begin();
  if (line.startsWith("!")) {
    const { output, exitCode, notes } = await sessions.exec(id, { command: line.slice(1).trim() });
    printExact(output);
    for (const text of notes) note(text);
    if (exitCode === 0) return;
    throw new PerdureError(
      "failed",
      `The command ${exitCode === null ? "was stopped" : `exited with code ${exitCode}`}.`,
    );
  }
  const session = await sessions.get(id);
  const pending = session.pending.find(({ kind }) => kind !== "event");
  await attend(connection, session, {}, await chat.say(line, "steer", pending));
}

/** With no terminal to draw on, each line is carried out in turn, with output as `run` has it. */
export async function pipedChat(connection: Connection, first: Session | undefined): Promise<void> {
  let left = false;
  const chat = new Chat(connection, {
    width: 100,
    show: async (session) => session && note(`${session.id} (${session.model}, in ${session.workspace})`),
    print: (lines) => print(stripVTControlCharacters(lines.join("\n"))),
    pick: () => Promise.reject(new PerdureError("invalid", "Choosing from a list needs a terminal. Give an argument.")),
    askSecret: () =>
      Promise.reject(new PerdureError("invalid", "/login needs a terminal. Pipe the key to: perdure login PROVIDER")),
    offer: () => {},
    restart: () => {},
    leave: () => {
      left = true;
    },
  });
  await chat.open(first);
  const byHand = process.stdin.isTTY;
  if (byHand) process.stderr.write("> ");
  for await (const text of linesOf(process.stdin, connection.settings.limits.messageBytes)) {
    if (text.trim() !== "") {
      process.exitCode = EXIT.done;
      await carryOut(chat, text).catch((error) => fail(error, []));
    }
    // A script's later lines depend on the earlier ones, so a failure ends it.
    if (left || (!byHand && (process.exitCode === EXIT.failed || process.exitCode === EXIT.usage))) return;
    if (byHand) process.stderr.write("> ");
  }
}
