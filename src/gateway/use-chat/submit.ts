import { z } from "zod";
import type { LocalSessions } from "../../api/local-sessions.js";
import { findExactly, findOrCreate, keyOf } from "../../api/named-session.js";
import type { NewAttachment, NewMessage } from "../../api/requests.js";
import type { Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { validate } from "../../base/validate.js";
import { type ChatRequest, keyOfMessage, UiMessage, type UiPart } from "./protocol.js";
import { answerId, clientIdOf, inputOf, turnsBackwards, userMessageId } from "./turns.js";

/** Which answer a request's stream carries, and from where. */
export interface Submitted {
  session: string;
  /** The `seq` of the input whose answer is wanted. */
  input: number;
  /** The client has the answer up to this entry. */
  known?: number;
}

const TextPart = z.object({ text: z.string() });
const FilePart = z.object({
  mediaType: z.string(),
  filename: z.string().optional(),
  url: z.string().regex(/^data:[^,]*;base64,/, "must be a base64 data: URL, since the server fetches nothing"),
});
const Responded = z.object({
  approval: z.object({ id: z.string(), approved: z.boolean(), reason: z.string().optional() }),
});

function attachmentOf(part: UiPart): NewAttachment {
  const { mediaType, filename, url } = validate(FilePart, part, "file part");
  // A browser gives no type for a file whose extension it does not know.
  return {
    name: filename || undefined,
    mediaType: mediaType.replace(/;.*/s, "") || "application/octet-stream",
    data: url.slice(url.indexOf(",") + 1),
  };
}

function contentOf({ parts }: UiMessage): NewMessage {
  const texts = parts.filter(({ type }) => type === "text").map((part) => validate(TextPart, part, "text part").text);
  const attachments = parts.filter(({ type }) => type === "file").map(attachmentOf);
  if (attachments.length === 0 && texts.join("").trim() === "")
    throw new PerdureError("invalid", "The message is empty.");
  return { text: texts.join("\n\n"), ...(attachments.length > 0 && { attachments }) };
}

/** The entry at which a user's message entered the current branch. */
async function findMessage(
  sessions: LocalSessions,
  { id, head }: Session,
  message: string,
): Promise<number | undefined> {
  for await (const { opening } of turnsBackwards(sessions, id, head + 1)) {
    if (((await clientIdOf(sessions, id, opening)) ?? userMessageId(inputOf(opening))) === message) return opening.seq;
  }
  return undefined;
}

/** Regenerating and editing both rewind the conversation to just before the message. A refused message undoes that. */
async function sendAgain(
  sessions: LocalSessions,
  session: Session,
  id: string,
  message: NewMessage,
): Promise<number | undefined> {
  const at = await findMessage(sessions, session, id);
  if (at === undefined) return undefined;
  const scope = "conversation";
  const { head, rewind } = await sessions.rewind(session.id, { to: at - 1, scope });
  const sent = await sessions
    .send(session.id, { ...message, key: keyOfMessage(id, head) })
    .catch(async (error: unknown) => {
      await sessions.rewind(session.id, { to: rewind.undo, scope });
      throw error;
    });
  return sent.seq;
}

async function sendMessage(sessions: LocalSessions, request: ChatRequest, last: UiMessage): Promise<Submitted> {
  const message = contentOf(last);
  const session = await findOrCreate(sessions, keyOf(request.id, "chat id"), { agent: request.agent });
  const isAgain = request.trigger === "regenerate-message" || request.messageId === last.id;
  const again = isAgain ? await sendAgain(sessions, session, last.id, message) : undefined;
  const input = again ?? (await sessions.send(session.id, { ...message, key: keyOfMessage(last.id) })).seq;
  return { session: session.id, input };
}

/** Settles what the client has answered, and goes on with the same message from the last approval that it has seen. */
async function sendApprovals(sessions: LocalSessions, request: ChatRequest, last: UiMessage): Promise<Submitted> {
  const answers = last.parts
    .filter(({ state }) => state === "approval-responded")
    .map((part) => validate(Responded, part, "approval").approval);
  const session = await findExactly(sessions, keyOf(request.id, "chat id"));
  const input = Number(/\d{1,15}$/.exec(last.id)?.[0]);
  if (!session || answers.length === 0 || last.id !== answerId(input))
    throw new PerdureError(
      "invalid",
      "The last message must be the user's, or one of this chat's with an approval answered.",
    );
  for (const { id, approved, reason } of answers) await sessions.settle(session.id, id, { allow: approved, reason });
  const asked = await sessions.entries(session.id, { after: input, types: ["asked"] });
  const seen = asked.findLast((entry) => entry.type === "asked" && answers.some(({ id }) => id === entry.pending.id));
  return { session: session.id, input, known: seen?.seq };
}

/** Stores what is new in a request. A client's earlier messages are never believed. */
export function submit(sessions: LocalSessions, request: ChatRequest): Promise<Submitted> {
  const last = validate(UiMessage, request.message ?? request.messages?.at(-1), "last message");
  return last.role === "user" ? sendMessage(sessions, request, last) : sendApprovals(sessions, request, last);
}
