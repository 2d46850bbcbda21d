import { statSync } from "node:fs";
import type { Command } from "commander";
import type { Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { ADMIN } from "../../session/format/state.js";
import { part } from "../chat/parting.js";
import type { Leaving } from "../chat/terminal.js";
import { agentToUse, chooseSession, type SessionOptions, sessionOptions } from "../choose-session.js";
import { type Connection, withConnection } from "../connect.js";

/** A new session is made at the first message, which is too late to hear that a flag was mistyped. */
function checkNewSession({ settings: { model, workspace }, host, local }: Connection): void {
  const problem = model && host?.sessions(ADMIN).catalog.problem(model);
  if (problem) throw new PerdureError("invalid", problem);
  if (local && workspace !== undefined && !statSync(workspace, { throwIfNoEntry: false })?.isDirectory()) {
    throw new PerdureError("invalid", `The workspace ${workspace} is not a directory.`);
  }
}

async function firstSession(connection: Connection, options: SessionOptions): Promise<Session | undefined> {
  if (options.session ?? options.continue ?? options.name) return chooseSession(connection, options);
  checkNewSession(connection);
  await agentToUse(connection);
  return undefined;
}

/** After `/login`, a session that had to do without a model gets the new default. */
async function reopened({ sessions }: Connection, session: Session | undefined): Promise<Session | undefined> {
  if (session?.model !== "offline") return session && sessions.get(session.id);
  return sessions.update(session.id, { model: (await sessions.models()).default });
}

async function chat(options: SessionOptions): Promise<void> {
  const interactive = process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== "dumb";
  let left: Leaving | undefined;
  const talk = async (connection: Connection): Promise<void> => {
    const first = await (left ? reopened(connection, left.session) : firstSession(connection, options));
    if (!interactive) return (await import("../chat/piped.js")).pipedChat(connection, first);
    const { Terminal } = await import("../chat/terminal.js");
    left = await new Terminal(connection, await connection.sessions.models()).run(first);
    if (left.session && left.how !== "restart") await part(connection, left.session, left.how === "patient");
  };
  do await withConnection({ ...options, offlineFallback: process.stdin.isTTY }, talk);
  while (left?.how === "restart");
}

export function define(command: Command): void {
  sessionOptions(command).action(chat);
}
