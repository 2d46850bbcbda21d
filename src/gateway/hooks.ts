import { hashOf } from "../runtime/access/secrets.js";
import { unlockWebhook } from "../runtime/access/webhooks.js";
import type { Host } from "../runtime/host.js";
import { bearerOf } from "./auth.js";
import { readText } from "./body.js";
import type { Exchange } from "./env.js";

/** Where senders put the id that stays the same when they deliver an event again. */
export const DELIVERY_HEADERS = ["Idempotency-Key", "Webhook-Id", "X-GitHub-Delivery"] as const;

/** Wakes a webhook's session with the request's body, whatever its type, as untrusted text. */
export async function receiveHook(c: Exchange, host: Host): Promise<Response> {
  const secret = c.req.query("secret") ?? bearerOf(c) ?? "";
  const hook = await unlockWebhook(host.records, c.req.param("webhookId") ?? "", secret);
  const text = await readText(c.env.incoming, host.settings.limits, "messageBytes");
  const delivery = DELIVERY_HEADERS.map((name) => c.req.header(name)).find(Boolean);
  const { seq } = await host.deliver(
    hook.session,
    { text: text.trim() === "" ? "(no body)" : text, key: delivery && `${hook.id}:${hashOf(delivery)}` },
    { source: { kind: "webhook", name: hook.name } },
  );
  return c.json({ seq }, 202);
}
