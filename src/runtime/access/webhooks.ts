import { z } from "zod";
import type { CreatedWebhook, NewWebhook, Webhook } from "../../api/admin.js";
import type { WebhookDelivery } from "../../api/local-admin.js";
import { PerdureError } from "../../base/errors.js";
import type { Records } from "../../base/records.js";
import { hashOf, newId, newSecret, sameHash } from "../../base/secrets.js";
import { oneLine } from "../../base/text.js";
import { decodeText } from "../../config/text-file.js";
import { Address, chatKey } from "../../session/format/schedule.js";
import type { Engine } from "../engine/engine.js";
import { send } from "../operations/send.js";
import { listingOf } from "../services.js";
import { type Admitted, checkSignature, Signing, signingFor } from "./signatures.js";

const WEBHOOK = "webhook";
const ID = /^hook-[0-9a-f]{16}$/;
const StoredWebhook = z.object({
  id: z.string(),
  owner: z.string(),
  session: z.string(),
  name: z.string(),
  replyTo: Address.optional(),
  hash: z.string(),
  /** Checking a signature takes the secret itself. */
  signing: Signing.optional(),
  createdAt: z.string(),
});
type StoredWebhook = z.infer<typeof StoredWebhook>;

function viewOf({ id, session, name, replyTo, signing, createdAt }: StoredWebhook): Webhook {
  const optional = { ...(replyTo && { chat: chatKey(replyTo) }), ...(signing && { signature: signing.scheme }) };
  return { id, session, name, ...optional, path: `/hooks/${id}`, createdAt };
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
  { owner, session, name, chat, ...wanted }: NewWebhook & { owner: string; session: string },
): Promise<CreatedWebhook> {
  const signing = signingFor(wanted);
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
    signing,
    createdAt: new Date().toISOString(),
  };
  await engine.store.records.put(WEBHOOK, id, stored, { session });
  return { ...viewOf(stored), secret: signing?.secret ?? secret };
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
function refusal(): PerdureError {
  const advice =
    "Send its secret as `Authorization: Bearer SECRET` or as `?secret=SECRET`, or sign as it was made to ask.";
  return new PerdureError("unauthorized", `No webhook has this id and secret. ${advice}`);
}

async function admit(hook: StoredWebhook, delivery: WebhookDelivery, now: number): Promise<Admitted> {
  if (hook.signing) {
    const signed = await checkSignature(hook.signing, delivery, now);
    if (signed) return signed;
  } else if (sameHash(hook.hash, hashOf(delivery.secret))) return { body: await delivery.body(), id: delivery.id };
  throw refusal();
}

export async function deliver(engine: Engine, webhook: string, delivery: WebhookDelivery): Promise<number> {
  const hook = await find(engine.store.records, webhook);
  if (!hook) throw refusal();
  const { body, id } = await admit(hook, delivery, engine.now());
  const text = decodeText(body);
  if (text.includes("\0")) throw new PerdureError("invalid", "A webhook's body must be text, and not compressed.");
  const { header } = await listingOf(engine, hook.session);
  const message = { text: text.trim() === "" ? "(no body)" : text, key: id && `${webhook}:${hashOf(id)}` };
  const source = { kind: "webhook", name: hook.name } as const;
  return (await send(engine, header, message, { source, ...(hook.replyTo && { replyTo: hook.replyTo }) })).seq;
}
