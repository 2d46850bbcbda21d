import { z } from "zod";
import type { Address } from "../../session/format/schedule.js";

const SlackFile = z.object({
  name: z.string().nullish(),
  mimetype: z.string().optional(),
  size: z.number().optional(),
  url_private_download: z.string().optional(),
});
export type SlackFile = z.infer<typeof SlackFile>;

/** A shared message, a link's preview, or an integration's card. */
const Attachment = z.object({
  is_share: z.boolean().optional(),
  is_msg_unfurl: z.boolean().optional(),
  author_name: z.string().optional(),
  text: z.string().optional(),
  fallback: z.string().optional(),
  files: z.array(SlackFile).default([]),
});

const CONTENT = {
  text: z.string().default(""),
  files: z.array(SlackFile).default([]),
  // An attachment of a shape that we don't know must not cost the message.
  attachments: z.array(Attachment.catch({ files: [] })).default([]),
};

export const ThreadPage = z.object({
  messages: z.array(
    z.object({ ts: z.string(), user: z.string().optional(), username: z.string().optional(), ...CONTENT }),
  ),
  response_metadata: z.object({ next_cursor: z.string().optional() }).optional(),
});
export type ThreadPage = z.infer<typeof ThreadPage>;

/** What a person wrote. Edits, joins and bots' messages don't match. One mention can arrive as both types. */
export const MessageEvent = z.object({
  event: z.object({
    type: z.enum(["message", "app_mention"]),
    subtype: z.enum(["file_share", "thread_broadcast", "me_message"]).optional(),
    bot_id: z.null().optional(),
    channel: z.string(),
    channel_type: z.string().optional(),
    user: z.string(),
    ts: z.string(),
    thread_ts: z.string().optional(),
    ...CONTENT,
  }),
});
export type SlackMessage = z.infer<typeof MessageEvent>["event"];

export const ButtonAction = z.object({
  type: z.literal("block_actions"),
  user: z.object({ id: z.string() }),
  channel: z.object({ id: z.string() }),
  message: z.object({ ts: z.string(), thread_ts: z.string().optional(), text: z.string() }),
  actions: z.tuple([z.object({ value: z.string() })]),
});
export type ButtonAction = z.infer<typeof ButtonAction>;

/** A thread's first message belongs to the channel, though it gains a `thread_ts` once it has replies. */
export function addressOf(chat: string, { ts, thread_ts: thread }: { ts: string; thread_ts?: string }): Address {
  return thread === undefined || thread === ts ? { channel: "slack", chat } : { channel: "slack", chat, thread };
}
