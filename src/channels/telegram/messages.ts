import type { Message, MessageOrigin, User } from "grammy/types";
import type { Address } from "../../session/format/schedule.js";
import type { IncomingFile, IncomingMessage, Quote } from "../channel.js";

type Download = (fileId: string, signal: AbortSignal) => Promise<Response>;

/** Replies in an ordinary group have a thread id too. Only a topic is a place of its own. */
export function addressOf(message: Pick<Message, "chat" | "is_topic_message" | "message_thread_id">): Address {
  const address = { channel: "telegram", chat: String(message.chat.id) };
  return message.is_topic_message ? { ...address, thread: String(message.message_thread_id) } : address;
}

type Media = Pick<Message, "photo" | "document" | "audio" | "voice" | "video" | "video_note" | "sticker">;

function filesOf(message: Media, download: Download): IncomingFile[] {
  const media = {
    "photo.jpg": message.photo?.at(-1),
    file: message.document,
    audio: message.audio,
    "voice.ogg": message.voice,
    "video.mp4": message.video ?? message.video_note,
    sticker: message.sticker,
  };
  return Object.entries(media).flatMap(([fallback, file]) =>
    file
      ? {
          name: ("file_name" in file && file.file_name) || fallback,
          mediaType: "mime_type" in file ? file.mime_type : undefined,
          bytes: file.file_size,
          download: (signal: AbortSignal) => download(file.file_id, signal),
        }
      : [],
  );
}

const UNREADABLE = {
  location: "a location",
  contact: "a contact",
  poll: "a poll",
  dice: "a dice roll",
  game: "a game",
  story: "a story",
  checklist: "a checklist",
  paid_media: "paid media",
} satisfies Partial<Record<keyof Message, string>>;

/** The fields of Telegram's own notices, which nobody wrote to the bot. */
const NOTICE =
  /^(pinned_message|(new|left|delete)_chat_|migrate_|write_access|chat_background|(general_)?forum_topic|video_chat)|_(changed|created)$/;

function nameOf({ first_name, last_name }: User): string {
  return [first_name, last_name].filter(Boolean).join(" ");
}

function authorOf(origin: MessageOrigin): string | undefined {
  if (origin.type === "user") return nameOf(origin.sender_user);
  if (origin.type === "hidden_user") return origin.sender_user_name;
  return (origin.type === "chat" ? origin.sender_chat : origin.chat).title;
}

/** With the addresses of links that show other words. */
function textOf({ text, caption, entities, caption_entities }: Partial<Message>): string {
  const links = (entities ?? caption_entities ?? []).flatMap((entity) =>
    entity.type === "text_link" ? entity.url : [],
  );
  return [text ?? caption ?? "", ...links].join("\n");
}

function unreadableIn(message: object): string[] {
  return Object.entries(UNREADABLE).flatMap(([field, kind]) => (field in message ? kind : []));
}

function repliedTo(message: Message, me: User, download: Download): Quote[] {
  const { reply_to_message: local, external_reply: external, quote } = message;
  // In a topic every message replies to the one that opened it.
  const target = local?.forum_topic_created ? external : (local ?? external);
  if (!target) return [];
  const origin = "origin" in target ? target.origin : target.forward_origin;
  const from = "from" in target ? target.from : undefined;
  const text = quote?.text ?? ("date" in target ? textOf(target) : "");
  const files = filesOf(target, download);
  const [kind = "that kind of message"] = unreadableIn(target);
  return [
    {
      kind: "reply",
      author: origin ? authorOf(origin) : from && nameOf(from),
      byBot: from?.id === me.id,
      text,
      files,
      ...(text === "" && files.length === 0 && { problem: `I can't read ${kind}, which you replied to.` }),
    },
  ];
}

function partOf(message: Message, from: User, me: User, download: Download, first: boolean): IncomingMessage {
  const { forward_origin: origin } = message;
  const files = filesOf(message, download);
  const forwarded: Quote[] = origin
    ? [{ kind: "forward", author: authorOf(origin), text: textOf(message), files }]
    : [];
  return {
    kind: "message",
    address: addressOf(message),
    message: String(message.message_id),
    sender: String(from.id),
    senderName: async () => nameOf(from),
    direct: message.chat.type === "private",
    sentAt: (message.date + 1) * 1000,
    text: origin ? "" : textOf(message).replace(mentionOf(me), ""),
    files: origin ? [] : files,
    unreadable: unreadableIn(message),
    // Each picture of an album repeats what the album replies to.
    quotes: async () => [...(first ? repliedTo(message, me, download) : []), ...forwarded],
  };
}

/** Both "@bot hello" and "/new@bot". */
function mentionOf({ username }: User): RegExp {
  return new RegExp(`(?<=^/\\w{1,32})@${username}\\b|(?<!\\w)@${username}\\b ?`, "gi");
}

function isForBot(message: Message, me: User): boolean {
  if (Object.keys(message).some((field) => NOTICE.test(field))) return false;
  const { reply_to_message: target } = message;
  const answersBot = target?.from?.id === me.id && !target.forum_topic_created;
  const mentions = !message.forward_origin && mentionOf(me).test(message.text ?? message.caption ?? "");
  return message.chat.type === "private" || answersBot || mentions;
}

/** One sender's messages that belong together, as one. Undefined when none of them is said to the bot. */
export function incomingOf(burst: readonly Message[], me: User, download: Download): IncomingMessage | undefined {
  const from = burst[0]?.from;
  if (!from || from.is_bot || !burst.some((message) => isForBot(message, me))) return undefined;
  const parts = burst.map((message, at) => partOf(message, from, me, download, at === 0));
  const last = parts.pop();
  return last && { ...last, earlierParts: parts };
}
