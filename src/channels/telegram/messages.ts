import type { Message, User } from "grammy/types";
import type { Address } from "../../session/format/schedule.js";
import type { IncomingFile, IncomingMessage } from "../channel.js";

type Download = (fileId: string, signal: AbortSignal) => Promise<Response>;

/** Replies in an ordinary group have a thread id too. Only a topic is a place of its own. */
export function addressOf(message: Pick<Message, "chat" | "is_topic_message" | "message_thread_id">): Address {
  const address = { channel: "telegram", chat: String(message.chat.id) };
  return message.is_topic_message ? { ...address, thread: String(message.message_thread_id) } : address;
}

function filesOf(message: Message, download: Download): IncomingFile[] {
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

/** Undefined for what is not said to the bot. */
export function incomingOf(message: Message, me: User, download: Download): IncomingMessage | undefined {
  const { from, reply_to_message: repliedTo } = message;
  if (!from || from.is_bot) return undefined;
  const written = message.text ?? message.caption ?? "";
  // Both "@bot hello" and "/new@bot".
  const mention = new RegExp(`(?<=^/\\w{1,32})@${me.username}\\b|(?<!\\w)@${me.username}\\b ?`, "gi");
  const text = written.replace(mention, "");
  const files = filesOf(message, download);
  const direct = message.chat.type === "private";
  // In a topic every message replies to the one that opened it.
  const answersBot = repliedTo?.from?.id === me.id && !repliedTo.forum_topic_created;
  if (!direct && text === written && !answersBot) return undefined;
  const said = written !== "" || files.length > 0 || message.location || message.contact || message.poll;
  if (!said) return undefined;
  return {
    kind: "message",
    address: addressOf(message),
    message: String(message.message_id),
    sender: String(from.id),
    senderName: async () => [from.first_name, from.last_name].filter(Boolean).join(" "),
    direct,
    text,
    files,
  };
}
