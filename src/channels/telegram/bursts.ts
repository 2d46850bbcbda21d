import type { Message } from "grammy/types";

/** A comment and what is forwarded with it are sent together, but their dates can fall either side of a second. */
const TOGETHER_SECONDS = 1;

/** Whether more messages may follow that belong with this one. */
export function mayContinue(message: Message | undefined): boolean {
  return message?.media_group_id !== undefined || message?.forward_origin !== undefined;
}

function continues(last: Message, next: Message): boolean {
  if (next.media_group_id !== undefined && next.media_group_id === last.media_group_id) return true;
  const isCommand = !last.forward_origin && /^[/!]/.test(last.text ?? "");
  return next.forward_origin !== undefined && !isCommand && next.date - last.date <= TOGETHER_SECONDS;
}

/** Telegram sends each picture of an album, and each of several forwards, as a message of its own. */
export function burstsOf(messages: readonly Message[]): Message[][] {
  const bursts: Message[][] = [];
  const latest = new Map<string, Message[]>();
  for (const message of messages) {
    const speaker = [message.chat.id, message.is_topic_message && message.message_thread_id, message.from?.id].join();
    const burst = latest.get(speaker);
    const last = burst?.at(-1);
    if (burst && last && continues(last, message)) {
      burst.push(message);
    } else {
      const begun = [message];
      bursts.push(begun);
      latest.set(speaker, begun);
    }
  }
  return bursts;
}
