import { z } from "zod";
import type { IncomingMessage } from "../channel.js";

const User = z.object({
  id: z.string(),
  username: z.string(),
  global_name: z.string().nullish(),
  bot: z.boolean().optional(),
});

export const DiscordMessage = z.object({
  id: z.string(),
  type: z.number(),
  channel_id: z.string(),
  /** Only in the gateway's events. */
  guild_id: z.string().optional(),
  author: User,
  content: z.string(),
  mentions: z.array(User),
  attachments: z.array(
    z.object({ filename: z.string(), content_type: z.string().optional(), size: z.number(), url: z.string() }),
  ),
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
const WRITTEN: ReadonlySet<number> = new Set([0, 19]);

function nameOf(user: z.infer<typeof User>): string {
  return user.global_name ?? user.username;
}

/** Undefined for what is not said to the bot. A thread is a channel with an id of its own. */
export function incomingOf(
  message: DiscordMessage,
  me: string,
  direct: boolean,
  send: typeof fetch,
): IncomingMessage | undefined {
  const { author, mentions } = message;
  if (author.bot || !WRITTEN.has(message.type)) return undefined;
  if (!direct && !mentions.some(({ id }) => id === me)) return undefined;
  const text = message.content.replace(/<@!?(\d+)>( ?)/g, (whole, id: string, space: string) => {
    const user = mentions.find((mentioned) => mentioned.id === id);
    return id === me ? "" : user ? `@${nameOf(user)}${space}` : whole;
  });
  return {
    kind: "message",
    address: { channel: "discord", chat: message.channel_id },
    message: message.id,
    sender: author.id,
    senderName: async () => nameOf(author),
    direct,
    text,
    files: message.attachments.map(({ filename, content_type, size, url }) => ({
      name: filename,
      mediaType: content_type,
      bytes: size,
      download: (signal) => send(url, { signal }),
    })),
  };
}
