import { z } from "zod";
import type { CreatedWebhook, Webhook } from "../../api/admin.js";
import type { GatewayAdmin } from "../../api/local-admin.js";
import { PerdureError } from "../../base/errors.js";
import type { Records } from "../../base/records.js";
import { hashOf, newId, newSecret, sameHash } from "../../base/secrets.js";
import { oneLine } from "../../base/text.js";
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
  hash: z.string(),
  createdAt: z.string(),
});
type StoredWebhook = z.infer<typeof StoredWebhook>;

function viewOf({ id, session, name, createdAt }: StoredWebhook): Webhook {
  return { id, session, name, path: `/hooks/${id}`, createdAt };
}

async function find(records: Records, id: string): Promise<StoredWebhook | undefined> {
  const stored = ID.test(id) ? await records.get(WEBHOOK, id) : undefined;
  return stored && StoredWebhook.parse(stored.value);
}

export async function createWebhook(
  records: Records,
  { owner, session, name }: { owner: string; session: string; name: string | undefined },
): Promise<CreatedWebhook> {
  const id = newId("hook");
  const secret = newSecret();
  const stored = { id, owner, session, name: name ?? id, hash: hashOf(secret), createdAt: new Date().toISOString() };
  await records.put(WEBHOOK, id, stored, { session });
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
    return (await send(engine, header, message, { source: { kind: "webhook", name: hook.name } })).seq;
  };
}
