import type { LocalRuntime } from "../api/local-admin.js";
import { PerdureError } from "../base/errors.js";
import type { Limits } from "../config/settings.js";
import { bearerOf } from "./auth.js";
import { readText } from "./body.js";
import type { Exchange } from "./env.js";

/** Where senders put the id that stays the same when they deliver an event again. */
export const DELIVERY_HEADERS = ["Idempotency-Key", "Webhook-Id", "X-GitHub-Delivery"] as const;

/** Wakes a webhook's session with the request's body, whatever its type, as untrusted text. */
export async function receiveHook(c: Exchange, runtime: LocalRuntime, limits: Limits): Promise<Response> {
  const secret = c.req.query("secret") ?? bearerOf(c) ?? "";
  const deliver = await runtime
    .admin()
    .gateway()
    .webhook(c.req.param("webhookId") ?? "", secret);
  const text = await readText(c.env.incoming, limits, "messageBytes");
  if (text.includes("\0")) throw new PerdureError("invalid", "A webhook's body must be text, and not compressed.");
  const delivery = DELIVERY_HEADERS.map((name) => c.req.header(name)).find(Boolean);
  return c.json({ seq: await deliver(text, delivery) }, 202);
}
