import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import type { Quote } from "../channel.js";
import { threadQuotes } from "../quotes.js";
import { contentOf, DiscordMessage, messagesBefore, nameOf, type Quoted, type Reader, WRITTEN } from "./messages.js";

/** Announcement, public and private threads. */
const THREADS: ReadonlySet<number> = new Set([10, 11, 12]);
/** It stands first in a thread, and refers to the channel's message from which the thread was started. */
const THREAD_STARTER = 21;
const REPLY = 19;
const HIDDEN =
  "Discord hides the text of other people's messages from me. My admin can turn on Message Content Intent in the developer portal.";

function isBlank({ content, attachments, embeds, message_snapshots, sticker_items, poll }: Quoted): boolean {
  return (
    content === "" && !poll && [attachments, embeds, message_snapshots, sticker_items].every((list) => !list?.length)
  );
}

function quoteOf(reader: Reader, kind: Quote["kind"], message: Quoted): Quote {
  const parts = [message, ...(message.message_snapshots ?? []).map((snapshot) => snapshot.message)];
  const contents = parts.map((part) => contentOf(reader, part, true));
  return {
    kind,
    author: nameOf(message.author),
    byBot: message.author.id === reader.me,
    text: contents.flatMap(({ text }) => text || []).join("\n"),
    files: contents.flatMap(({ files }) => files),
    ...(isBlank(message) && { problem: HIDDEN }),
  };
}

function unread(kind: Quote["kind"], what: string, error: unknown): Quote[] {
  return [{ kind, text: "", files: [], problem: `I can't read ${what}: ${messageOf(error)}.` }];
}

/** The gateway leaves out text that the HTTP API gives once the portal's switch is on, so no intent is asked for. */
async function repliedTo(reader: Reader, message: DiscordMessage): Promise<Quote[]> {
  const { referenced_message: given, message_reference: reference } = message;
  if (message.type !== REPLY || !reference?.message_id) return [];
  try {
    const route = `/channels/${message.channel_id}/messages/${reference.message_id}` as const;
    return [quoteOf(reader, "reply", given && !isBlank(given) ? given : DiscordMessage.parse(await reader.get(route)))];
  } catch (error) {
    return unread("reply", "the message that you replied to", error);
  }
}

async function threadOf(reader: Reader, message: DiscordMessage, after: string | undefined): Promise<Quote[]> {
  const chat = message.channel_id;
  try {
    const type =
      reader.chatTypes.get(chat) ?? z.object({ type: z.number() }).parse(await reader.get(`/channels/${chat}`)).type;
    reader.chatTypes.set(chat, type);
    if (!THREADS.has(type)) return [];
    const quotes = (await messagesBefore(reader, chat, message.id))
      .toReversed()
      .filter(({ id, author }) => after === undefined || (BigInt(id) > BigInt(after) && author.id !== reader.me))
      .filter(({ id }) => id !== message.message_reference?.message_id)
      .flatMap((each) =>
        each.type === THREAD_STARTER ? (each.referenced_message ?? []) : WRITTEN.has(each.type) ? each : [],
      )
      .map((each) => quoteOf(reader, "thread", each));
    // A thread is told once that its text is hidden.
    return threadQuotes(quotes.filter(({ problem }) => after === undefined || problem === undefined));
  } catch (error) {
    return reader.chatTypes.has(chat) ? unread("thread", "this thread's earlier messages", error) : [];
  }
}

/** What was said in the message's thread after `after`, what it replies to, and what it forwards. */
export async function quotesOf(
  reader: Reader,
  message: DiscordMessage,
  direct: boolean,
  after: string | undefined,
): Promise<Quote[]> {
  const forwards = (message.message_snapshots ?? []).map(
    (snapshot): Quote => ({ kind: "forward", ...contentOf(reader, snapshot.message, true) }),
  );
  return [
    ...(direct ? [] : await threadOf(reader, message, after)),
    ...(await repliedTo(reader, message)),
    ...forwards,
  ];
}
