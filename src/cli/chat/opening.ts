import type { Message, ModelList, Session } from "../../api/views.js";
import { choseHostedAgent } from "../choose-session.js";
import { projectDirectory } from "../connect.js";
import { commandLine, shortId } from "../format.js";
import type { Chat } from "./chat.js";
import { heading, titleOf } from "./layout.js";
import { bold, dim, paragraph } from "./style.js";

// What the chat prints first, for a new session and for an earlier one.

export const MESSAGES_READ = 200;
export const MESSAGES_SHOWN = 20;
const OFFLINE = 'No model is connected, so "offline" stands in. It only runs lines that start with "$ ", such as: $ ls';

export function writtenIn(messages: readonly Message[]): string[] {
  return messages.flatMap(({ role, text }) => (role === "user" ? [text] : []));
}

export function lacksModel({ connection }: Chat, { advice }: ModelList): boolean {
  return advice !== null && connection.settings.model === undefined && !choseHostedAgent(connection);
}

/** Returns the messages of the project's latest session. A new one's history begins with them, so no file has to keep them. */
export async function greet(chat: Chat, models: ModelList): Promise<Message[]> {
  const { connection, sessions, surface } = chat;
  const { width } = surface;
  const cwd = projectDirectory(connection);
  const [latest] = (await sessions.list({ cwd, limit: 1 })).sessions;
  const resume = latest ? paragraph("", "/resume opens an earlier session.", width, dim) : [];
  surface.print([...heading("Perdure", cwd, width), ...resume]);
  if (lacksModel(chat, models)) {
    surface.print(paragraph("", `${OFFLINE}\n\n${models.advice}`, width, dim));
    if (connection.local)
      surface.print(paragraph("", "Have an API key? Press Enter to set it up now, or type /login later.", width, bold));
  }
  return latest ? (await sessions.messages(latest.id, { limit: MESSAGES_READ })).messages : [];
}

export function introduce({ surface }: Chat, session: Session, hasMore: boolean): void {
  const { width } = surface;
  surface.print(heading(titleOf(session), session.workspace, width));
  const command = commandLine("show", session.name ?? shortId(session.id));
  if (hasMore) surface.print(paragraph("", `Earlier messages: ${command}`, width, dim));
}
