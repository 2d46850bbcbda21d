import { z } from "zod";
import type { IncomingFile, IncomingMessage } from "../channel.js";

const User = z.object({
  id: z.string(),
  username: z.string(),
  global_name: z.string().nullish(),
  bot: z.boolean().optional(),
});

/** All that a forward keeps of its original. */
const Content = z.object({
  content: z.string(),
  mentions: z.array(User).default([]),
  attachments: z
    .array(z.object({ filename: z.string(), content_type: z.string().optional(), size: z.number(), url: z.string() }))
    .default([]),
  embeds: z.array(z.object({ title: z.string().optional(), description: z.string().optional() })).optional(),
  sticker_items: z.array(z.unknown()).optional(),
});

const Quoted = Content.extend({
  id: z.string(),
  author: User,
  poll: z.unknown().optional(),
  message_snapshots: z.array(z.object({ message: Content })).optional(),
});
export type Quoted = z.infer<typeof Quoted>;

export const DiscordMessage = Quoted.extend({
  type: z.number(),
  channel_id: z.string(),
  /** Only in the gateway's events. */
  guild_id: z.string().optional(),
  timestamp: z.string().optional(),
  message_reference: z.object({ message_id: z.string().optional() }).optional(),
  referenced_message: Quoted.nullish().catch(undefined),
});
export type DiscordMessage = z.infer<typeof DiscordMessage>;

export const ButtonInteraction = z.object({
  id: z.string(),
  token: z.string(),
  type: z.literal(3),
  data: z.object({ custom_id: z.string() }),
  message: z.object({ id: z.string(), channel_id: z.string() }),
  /** In a server it is `member`, and in a direct chat `user`. */
  member: z.object({ user: User }).optional(),
  user: User.optional(),
});
export type ButtonInteraction = z.infer<typeof ButtonInteraction>;

/** An ordinary message and a reply. The other types are notices, such as a pin. */
export const WRITTEN: ReadonlySet<number> = new Set([0, 19]);

export function nameOf(user: z.infer<typeof User>): string {
  return user.global_name ?? user.username;
}

/** What reading a message needs of the connection. */
export interface Reader {
  /** The bot's user id. */
  me: string;
  fetch: typeof fetch;
  get(route: `/${string}`, query?: URLSearchParams): Promise<unknown>;
  /** By chat, since a message does not say whether it is in a thread. */
  chatTypes: Map<string, number>;
}

export const PAGE = 100;

/** A page of a chat's messages, newest first. */
export async function messagesBefore(reader: Reader, chat: string, before?: string): Promise<DiscordMessage[]> {
  const query = new URLSearchParams({ limit: String(PAGE), ...(before && { before }) });
  return z.array(DiscordMessage).parse(await reader.get(`/channels/${chat}/messages`, query));
}

/** A bot's message often has all its words in embeds, while a person's own are only previews of their links. */
export function contentOf(
  { me, fetch }: Reader,
  { content, mentions, attachments, embeds = [] }: z.infer<typeof Content>,
  withEmbeds: boolean,
): { text: string; files: IncomingFile[] } {
  const written = content.replace(/<@!?(\d+)>( ?)/g, (whole, id: string, space: string) => {
    const user = mentions.find((mentioned) => mentioned.id === id);
    return id === me ? "" : user ? `@${nameOf(user)}${space}` : whole;
  });
  const embedded = withEmbeds ? embeds.flatMap(({ title, description }) => [title, description]) : [];
  return {
    text: [written, ...embedded].filter(Boolean).join("\n"),
    files: attachments.map(({ filename, content_type, size, url }) => ({
      name: filename,
      mediaType: content_type,
      bytes: size,
      download: (signal) => fetch(url, { signal }),
    })),
  };
}

/** Undefined for what is not said to the bot. A thread is a channel with an id of its own. */
export function incomingOf(reader: Reader, message: DiscordMessage, direct: boolean): IncomingMessage | undefined {
  const { author, mentions, timestamp, poll, sticker_items: stickers } = message;
  if (author.bot || !WRITTEN.has(message.type)) return undefined;
  if (!direct && !mentions.some(({ id }) => id === reader.me)) return undefined;
  return {
    kind: "message",
    address: { channel: "discord", chat: message.channel_id },
    message: message.id,
    sender: author.id,
    senderName: async () => nameOf(author),
    direct,
    sentAt: timestamp === undefined ? undefined : Date.parse(timestamp) + 1,
    ...contentOf(reader, message, false),
    unreadable: [...(poll ? ["a poll"] : []), ...(stickers?.length ? ["a sticker"] : [])],
  };
}
