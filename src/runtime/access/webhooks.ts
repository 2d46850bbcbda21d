import { z } from "zod";
import type { CreatedWebhook, NewWebhook, Webhook } from "../../api/admin.js";
import type { GatewayAdmin } from "../../api/local-admin.js";
import { PerdureError } from "../../base/errors.js";
import type { Records } from "../../base/records.js";
import { hashOf, newId, newSecret, sameHash } from "../../base/secrets.js";
import { oneLine } from "../../base/text.js";
import { Address, chatKey } from "../../session/format/schedule.js";
import type { Engine } from "../engine/engine.js";
import { send } from "../operations/send.js";
import { listingOf } from "../services.js";

const WEBHOOK = "webhook";
const ID = /^hook-[0-9a-f]{16}$/;
const StoredWebhook = z.object({
  id: z.string(),
  owner: z.string(),
  session: z.string(),
  name: z.string(),
  replyTo: Address.optional(),
  hash: z.string(),
  createdAt: z.string(),
});
type StoredWebhook = z.infer<typeof StoredWebhook>;

function viewOf({ id, session, name, replyTo, createdAt }: StoredWebhook): Webhook {
  return { id, session, name, ...(replyTo && { chat: chatKey(replyTo) }), path: `/hooks/${id}`, createdAt };
}

async function find(records: Records, id: string): Promise<StoredWebhook | undefined> {
  const stored = ID.test(id) ? await records.get(WEBHOOK, id) : undefined;
  return stored && StoredWebhook.parse(stored.value);
}

const ChatRecord = z.object({ address: Address, session: z.string().nullable() });

/** A webhook keeps its chat, so that its events don't follow whoever spoke last. */
async function chatFor(engine: Engine, session: string, named: string | undefined): Promise<Address | undefined> {
  if (named === undefined) {
    const { header } = await listingOf(engine, session);
    return header.run ? header.run.replyTo : header.lastReplyTo;
  }
  const chat = ChatRecord.safeParse((await engine.store.records.get("chat", named))?.value).data;
  if (chat?.session === session) return chat.address;
  const advice = "The command /status in a chat shows its name and its session.";
  throw new PerdureError("not_found", `"${oneLine(named, 80)}" is not a chat of this session. ${advice}`);
}

export async function createWebhook(
  engine: Engine,
  { owner, session, name, chat }: NewWebhook & { owner: string; session: string },
): Promise<CreatedWebhook> {
  const replyTo = await chatFor(engine, session, chat);
  const id = newId("hook");
  const secret = newSecret();
  const stored = {
    id,
    owner,
    session,
    name: name ?? id,
    replyTo,
    hash: hashOf(secret),
    createdAt: new Date().toISOString(),
  };
  await engine.store.records.put(WEBHOOK, id, stored, { session });
  return { ...viewOf(stored), secret };
}

export async function listWebhooks(records: Records, owner: string): Promise<Webhook[]> {
  return (await records.list(WEBHOOK))
    .map(({ value }) => StoredWebhook.parse(value))
    .filter((hook) => hook.owner === owner)
    .sort((a, b) => a.createdAt.localeCompare(b.createdAt))
    .map(viewOf);
}

export async function removeWebhook(records: Records, owner: string, id: string): Promise<void> {
  if ((await find(records, id))?.owner === owner && (await records.remove(WEBHOOK, id))) return;
  throw new PerdureError("not_found", `No webhook has the id "${oneLine(id, 40)}".`);
}

/** An unknown id is refused like a wrong secret, so that neither can be probed for. */
export async function openWebhook(engine: Engine, id: string, secret: string): ReturnType<GatewayAdmin["webhook"]> {
  const hook = await find(engine.store.records, id);
  if (!hook || !sameHash(hook.hash, hashOf(secret))) {
    const advice = "Send its secret as `Authorization: Bearer SECRET`, or as `?secret=SECRET`.";
    throw new PerdureError("unauthorized", `No webhook has this id and secret. ${advice}`);
  }
  return async (text, deliveryId) => {
    const { header } = await listingOf(engine, hook.session);
    const message = { text: text.trim() === "" ? "(no body)" : text, key: deliveryId && `${id}:${hashOf(deliveryId)}` };
    const source = { kind: "webhook", name: hook.name } as const;
    return (await send(engine, header, message, { source, ...(hook.replyTo && { replyTo: hook.replyTo }) })).seq;
  };
}
