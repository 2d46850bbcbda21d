import type { NewAttachment } from "../api/requests.js";
import { isForOwner } from "../session/format/pending.js";
import { fetchAttachments } from "./attachments.js";
import type { Quote } from "./channel.js";
import type { Conversation } from "./conversation.js";
import { withQuotes } from "./quotes.js";

export interface Composed {
  /** Undefined when nothing is left for the agent. */
  input: { text: string; attachments?: NewAttachment[] } | undefined;
  /** Sentences that tell the sender what was left out. */
  notes: string[];
}

const MOST_FILES = 100;

/** What the agent gets for a message: its text, what it quotes, and the files of both. */
export async function compose(conversation: Conversation, sessionId: string): Promise<Composed> {
  const { context, message, sessions } = conversation;
  const { model, title, pending } = await sessions.get(sessionId);
  // A session with no title has had no message yet, so all of a thread is new to it.
  const found = (await message.quotes?.(title === "" ? undefined : conversation.lastSeen)) ?? [];
  // An answer to the bot's question has to stay exactly what was typed.
  const isAnswer = pending.some(isForOwner) && !conversation.guest;
  const wanted = (quote: Quote): boolean => !isAnswer || !(quote.byBot || quote.kind === "thread");
  const quotes = found.filter(wanted);
  const files = [...message.files, ...quotes.flatMap((quote) => quote.files)];
  const { attachments, refusals } =
    files.length > 0
      ? await fetchAttachments(context, files.slice(0, MOST_FILES), model)
      : { attachments: [], refusals: [] };
  const notes = [
    ...(message.unreadable ?? []).map((kind) => `I can't read ${kind}. Send it as text or as a file.`),
    ...new Set(quotes.flatMap(({ problem }) => problem ?? [])),
    ...refusals,
    ...(files.length > MOST_FILES ? [`Only the first ${MOST_FILES} files were taken.`] : []),
  ];
  const quotesText = quotes.some((quote) => quote.text.trim() !== "");
  // A poll that replies to something says nothing, while a bare mention in a reply points at it.
  const pointsAtText = quotesText && (!message.unreadable?.length || quotes.some(({ kind }) => kind === "forward"));
  if (message.text.trim() === "" && attachments.length === 0 && !pointsAtText) {
    return {
      input: undefined,
      notes: notes.length > 0 ? notes : ["That message has no text or file that I can read."],
    };
  }
  return { input: { text: withQuotes(message.text, quotes), ...(attachments.length > 0 && { attachments }) }, notes };
}
