import { oneLine } from "../base/text.js";
import { inert } from "../session/context/prompt.js";
import type { IncomingMessage, Quote } from "./channel.js";

const HEADINGS = { reply: "In reply to", forward: "Forwarded from", thread: "Earlier in this thread, from" };
/** Besides its first message. */
const THREAD_MESSAGES = 20;
const THREAD_MESSAGE_LENGTH = 4000;

/** One message from the parts of an album or a burst of forwards, leaving out those that were handled before. */
export function joinParts(message: IncomingMessage, seen: readonly string[]): IncomingMessage {
  const earlierParts = message.earlierParts?.filter((part) => !seen.includes(part.message)) ?? [];
  const parts = [...earlierParts, message];
  return {
    ...message,
    earlierParts,
    text: parts.flatMap(({ text }) => text || []).join("\n"),
    files: parts.flatMap(({ files }) => files),
    unreadable: [...new Set(parts.flatMap(({ unreadable = [] }) => unreadable))],
    quotes: async (after) => (await Promise.all(parts.map(({ quotes }) => quotes?.(after) ?? []))).flat(),
  };
}

/** A thread's first message says what it is about, and its last ones what is meant now. */
export function threadQuotes(messages: readonly Quote[]): Quote[] {
  const skipped = messages.length - THREAD_MESSAGES - 1;
  const gap: Quote = { kind: "thread", author: "others", text: `(${skipped} messages are left out)`, files: [] };
  const kept = skipped > 0 ? messages.toSpliced(1, skipped, gap) : messages;
  return kept.map((quote) => {
    const cut = quote.text.length > THREAD_MESSAGE_LENGTH;
    return cut ? { ...quote, text: `${quote.text.slice(0, THREAD_MESSAGE_LENGTH).toWellFormed()}…` } : quote;
  });
}

/** Every line is marked, so that someone else's words can't pass for the sender's or the runtime's. */
function render({ kind, author, byBot, text, files, problem }: Quote): string {
  const who = byBot ? "you, the assistant" : oneLine(author ?? "", 80) || "someone";
  const attached = files.map(({ name }) => `(attached: ${oneLine(name, 255)})`);
  const body = problem === undefined ? [text, ...attached].filter(Boolean) : ["(could not be read)"];
  const lines = [`[${HEADINGS[kind]} ${who}]`, ...body.flatMap((part) => part.split(/\r\n|[\n\r\u2028\u2029]/))];
  return inert(lines.map((line) => `> ${line}`).join("\n"));
}

/** What the sender wrote, and then what they point at. */
export function withQuotes(text: string, quotes: readonly Quote[]): string {
  return [text, ...quotes.map(render)].filter(Boolean).join("\n\n");
}
