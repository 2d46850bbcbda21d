import { z } from "zod";
import { defaultOwnerOf } from "../api/admin.js";
import type { ChannelRecords } from "../api/local-admin.js";
import { Address, chatKey } from "../session/format/schedule.js";
import type { IncomingMessage } from "./channel.js";
import type { Context } from "./context.js";

const CHAT = "chat";
/** The largest batch that a platform redelivers. */
const MAX_SEEN = 100;

const Chat = z.object({
  address: Address,
  direct: z.boolean(),
  /** The first admitted sender to speak here. The chat belongs to their owner. */
  pairedBy: z.string(),
  session: z.string().nullable(),
  /** The ids of the latest messages, oldest first. Input keys can't deduplicate commands, or across `new`. */
  seen: z.array(z.string()),
  /** The latest message from a sender who was not admitted. Catching up starts after it. */
  refused: z.string().optional(),
});
export type Chat = z.infer<typeof Chat>;

export async function readChat(records: ChannelRecords, address: Address): Promise<Chat | undefined> {
  const stored = await records.get(CHAT, chatKey(address));
  return stored && Chat.parse(stored.value);
}

export async function saveChat(records: ChannelRecords, chat: Chat): Promise<void> {
  await records.put(CHAT, chatKey(chat.address), { ...chat, seen: chat.seen.slice(-MAX_SEEN) });
}

export async function chatsOn(records: ChannelRecords, channel: string): Promise<Chat[]> {
  return (await records.list(CHAT, { prefix: `${channel}/` })).map(({ value }) => Chat.parse(value));
}

/** Keeps a stranger's message from being fetched again, and run, once they are admitted. */
export async function markRefused(records: ChannelRecords, { address, message }: IncomingMessage): Promise<void> {
  const known = await readChat(records, address);
  if (known) await saveChat(records, { ...known, refused: message });
}

/** A platform keeps messages while no gateway runs, and their sender may have been paired since. */
export async function predatesAdmission(
  { admin, settings, name, admit }: Context,
  message: IncomingMessage,
): Promise<boolean> {
  const { sender, sentAt } = message;
  if (admit || sentAt === undefined || settings.channels[name].allow.includes(sender)) return false;
  return sentAt < ((await admin.pairings.admittedAt(`${name}:${sender}`)) ?? 0);
}

/** Undefined for a sender who is not admitted. */
export async function ownerOfSender(
  { admin, settings, name, admit }: Context,
  sender: string,
): Promise<string | undefined> {
  if (admit) return admit(name, sender);
  const id = `${name}:${sender}`;
  const allowed = settings.channels[name].allow.includes(sender);
  return (await admin.pairings.ownerOf(id)) ?? (allowed ? defaultOwnerOf(id) : undefined);
}

/** False once the chat's sender is unpaired or moved to another owner. Their schedules may still be running. */
export async function mayReceive(context: Context, chat: Chat, session: string): Promise<boolean> {
  const listener = await ownerOfSender(context, chat.pairedBy);
  const owner = await context.admin.ownerOf(session);
  return listener !== undefined && (owner === listener || owner === defaultOwnerOf(`${context.name}:${chat.pairedBy}`));
}
