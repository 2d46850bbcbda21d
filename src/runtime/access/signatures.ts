import { createHmac, randomBytes } from "node:crypto";
import { z } from "zod";
import { type NewWebhook, Signature } from "../../api/admin.js";
import type { WebhookDelivery } from "../../api/local-admin.js";
import { PerdureError } from "../../base/errors.js";
import { hashOf, newSecret, sameHash } from "../../base/secrets.js";

export const Signing = z.object({ scheme: Signature, secret: z.string() });
export type Signing = z.infer<typeof Signing>;

export interface Admitted {
  body: Buffer;
  /** What tells a repeat. */
  id: string | undefined;
}

const STANDARD_SECRET = /^(?:whsec_)?([A-Za-z0-9+/]{16,}={0,2})$/;
const TOLERANCE_MS = 5 * 60_000;

export function signingFor({ signature: scheme, secret }: NewWebhook): Signing | undefined {
  if (scheme === "github") return { scheme, secret: secret ?? newSecret() };
  if (scheme === undefined) {
    if (secret === undefined) return undefined;
    throw new PerdureError("invalid", "A webhook takes a secret of your own only together with a signature.");
  }
  if (secret !== undefined && !STANDARD_SECRET.test(secret))
    throw new PerdureError("invalid", "A Standard Webhooks secret is whsec_ followed by base64.");
  return { scheme, secret: secret ?? `whsec_${randomBytes(32).toString("base64")}` };
}

function isAmong(expected: string, given: readonly string[]): boolean {
  return given.some((each) => sameHash(hashOf(each), hashOf(expected)));
}

async function checkStandard(secret: string, delivery: WebhookDelivery, now: number): Promise<Admitted | undefined> {
  const [id, timestamp, signatures] = ["id", "timestamp", "signature"].map((name) =>
    delivery.header(`webhook-${name}`),
  );
  if (!id || !timestamp || !signatures) return undefined;
  const body = await delivery.body();
  const key = Buffer.from(secret.replace(/^whsec_/, ""), "base64");
  const digest = createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64");
  // A sender that is changing its secret signs with each.
  if (!isAmong(`v1,${digest}`, signatures.split(" "))) return undefined;
  if (Math.abs(Number(timestamp) * 1000 - now) <= TOLERANCE_MS) return { body, id };
  throw new PerdureError("unauthorized", "The delivery's Webhook-Timestamp is more than 5 minutes from this clock.");
}

/** GitHub signs neither a time nor the delivery's id, so only the body can tell a replay. */
async function checkGitHub(secret: string, delivery: WebhookDelivery): Promise<Admitted | undefined> {
  const signature = delivery.header("x-hub-signature-256");
  if (!signature) return undefined;
  const body = await delivery.body();
  const expected = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
  return isAmong(expected, [signature]) ? { body, id: expected } : undefined;
}

/** Undefined for a delivery whose signature is missing or wrong. */
export function checkSignature(
  { scheme, secret }: Signing,
  delivery: WebhookDelivery,
  now: number,
): Promise<Admitted | undefined> {
  return scheme === "github" ? checkGitHub(secret, delivery) : checkStandard(secret, delivery, now);
}
