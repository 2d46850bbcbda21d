import { z } from "zod";
import { ownOwner, pairingsOf } from "../runtime/access/pairings.js";
import type { Host } from "../runtime/host.js";
import { Address } from "../session/format/schedule.js";
import type { Records } from "../store/records.js";
import type { ChannelName } from "./channel.js";

const CHAT = "chat";
/** As many as a platform delivers again in one batch. */
const REMEMBERED = 100;

const Chat = z.object({
  address: Address,
  direct: z.boolean(),
  /** The first admitted sender to speak here. The chat belongs to their owner. */
  pairedBy: z.string(),
  session: z.string().nullable(),
  /** The latest messages dealt with, oldest first. A session's keys can't tell a repeat from before `new`, or a command's. */
  seen: z.array(z.string()),
});
export type Chat = z.infer<typeof Chat>;

export function chatKey({ channel, chat, thread }: Address): string {
  return thread === undefined ? `${channel}/${chat}` : `${channel}/${chat}/${thread}`;
}

export async function readChat(records: Records, address: Address): Promise<Chat | undefined> {
  const stored = await records.get(CHAT, chatKey(address));
  return stored && Chat.parse(stored.value);
}

export async function saveChat(records: Records, chat: Chat): Promise<void> {
  await records.put(CHAT, chatKey(chat.address), { ...chat, seen: chat.seen.slice(-REMEMBERED) });
}

export async function chatsOn(records: Records, channel: ChannelName): Promise<Chat[]> {
  return (await records.list(CHAT, { prefix: `${channel}/` })).map(({ value }) => Chat.parse(value));
}

/** Undefined for a sender who is not admitted. */
export async function ownerOfSender(host: Host, channel: ChannelName, sender: string): Promise<string | undefined> {
  const id = `${channel}:${sender}`;
  const allowed = host.settings.channels[channel].allow.includes(sender);
  return (await pairingsOf(host.records).ownerOf(id)) ?? (allowed ? ownOwner(id) : undefined);
}

/** A schedule outlives a pairing, and must then stop sending an owner's data to that chat. */
export async function mayHear(host: Host, channel: ChannelName, chat: Chat, session: string): Promise<boolean> {
  const listener = await ownerOfSender(host, channel, chat.pairedBy);
  const owner = await host.ownerOf(session);
  return listener !== undefined && (owner === listener || owner === ownOwner(`${channel}:${chat.pairedBy}`));
}
