import type { LocalRuntime } from "../api/local-admin.js";
import type { Limits } from "../config/settings.js";
import { bearerOf } from "./auth.js";
import { readBytes } from "./body.js";
import type { Exchange } from "./env.js";

/** Where senders put the id that stays the same when they deliver an event again. */
export const DELIVERY_HEADERS = ["Idempotency-Key", "Webhook-Id", "X-GitHub-Delivery"] as const;

/** Wakes a webhook's session with the request's body, whatever its type, as untrusted text. */
export async function receiveHook(c: Exchange, runtime: LocalRuntime, limits: Limits): Promise<Response> {
  const seq = await runtime
    .admin()
    .gateway()
    .deliver(c.req.param("webhookId") ?? "", {
      secret: c.req.query("secret") ?? bearerOf(c) ?? "",
      id: DELIVERY_HEADERS.map((name) => c.req.header(name)).find(Boolean),
      header: (name) => c.req.header(name),
      body: () => readBytes(c, limits, "messageBytes"),
    });
  return c.json({ seq }, 202);
}
