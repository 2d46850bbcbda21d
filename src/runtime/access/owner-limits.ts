import { z } from "zod";
import { PerdureError } from "../../base/errors.js";
import type { Records } from "../../base/records.js";
import { DAILY_COST, dailyCostKey } from "../../session/fold/projection.js";
import { ADMIN } from "../../session/format/state.js";

/** The record, keyed by owner, that holds an owner's limits. The admin has none. */
export const OWNER_LIMITS = "owner-limits";
export const OwnerLimits = z.object({
  messagesPerMinute: z.number().int().positive().optional(),
  dailyCost: z.number().positive().optional(),
});
export type OwnerLimits = z.infer<typeof OwnerLimits>;

const RATE = "rate";
const Rate = z.object({ minute: z.number(), count: z.number() });
const MINUTE_MS = 60_000;

async function limitsOf(records: Records, owner: string): Promise<OwnerLimits> {
  return owner === ADMIN ? {} : OwnerLimits.parse((await records.get(OWNER_LIMITS, owner))?.value ?? {});
}

/** Why the owner may spend no more today. */
export async function overDailyCost(records: Records, owner: string, now: number): Promise<string | undefined> {
  const { dailyCost } = await limitsOf(records, owner);
  if (dailyCost === undefined) return undefined;
  const spent = Number((await records.get(DAILY_COST, dailyCostKey(owner, now)))?.value ?? 0);
  return spent >= dailyCost ? `The daily cost limit of $${dailyCost} is used up. It renews at 00:00 UTC.` : undefined;
}

/** Counts one request that will use a model, or throws `rate_limited`. */
export async function chargeRequest(records: Records, owner: string, now: number): Promise<void> {
  if (owner === ADMIN) return;
  const spent = await overDailyCost(records, owner, now);
  if (spent) throw new PerdureError("rate_limited", spent);
  const { messagesPerMinute } = await limitsOf(records, owner);
  if (messagesPerMinute === undefined) return;
  const minute = Math.floor(now / MINUTE_MS);
  // Each lost race is someone else's counted request, so the limit also bounds the tries.
  for (let tries = 0; tries <= messagesPerMinute; tries++) {
    const stored = await records.get(RATE, owner);
    const rate = stored && Rate.parse(stored.value);
    const count = rate?.minute === minute ? rate.count : 0;
    if (count >= messagesPerMinute) break;
    if (await records.put(RATE, owner, { minute, count: count + 1 }, { ifVersion: stored?.version ?? 0 })) return;
  }
  throw new PerdureError(
    "rate_limited",
    `The limit of ${messagesPerMinute} messages a minute is reached. Try again shortly.`,
  );
}
