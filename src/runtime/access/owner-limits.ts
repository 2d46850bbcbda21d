import { z } from "zod";
import { type LimitChanges, Limits } from "../../api/admin.js";
import { PerdureError } from "../../base/errors.js";
import type { Records } from "../../base/records.js";
import { DAILY_COST, dailyCostKey } from "../../session/fold/projection.js";
import { ADMIN } from "../../session/format/state.js";

/** The record, keyed by owner, that holds an owner's limits. The admin has none. */
const OWNER_LIMITS = "owner-limits";
const StoredLimits = Limits.partial();

const RATE = "rate";
const Rate = z.object({ minute: z.number(), count: z.number() });
const MINUTE_MS = 60_000;

export async function limitsOf(records: Records, owner: string): Promise<Limits> {
  const stored = owner === ADMIN ? undefined : await records.get(OWNER_LIMITS, owner);
  return { messagesPerMinute: null, dailyCost: null, ...(stored && StoredLimits.parse(stored.value ?? {})) };
}

export async function setLimits(records: Records, owner: string, changes: LimitChanges): Promise<Limits> {
  if (owner === ADMIN) {
    throw new PerdureError("invalid", `"${ADMIN}" has one token, PERDURE_TOKEN, and no limits. Name another owner.`);
  }
  const before = await limitsOf(records, owner);
  const { messagesPerMinute = before.messagesPerMinute, dailyCost = before.dailyCost } = changes;
  const stored = { messagesPerMinute: messagesPerMinute ?? undefined, dailyCost: dailyCost ?? undefined };
  await records.put(OWNER_LIMITS, owner, stored);
  return { messagesPerMinute, dailyCost };
}

/** Why the owner may spend no more today. */
export async function overDailyCost(records: Records, owner: string, now: number): Promise<string | undefined> {
  const { dailyCost } = await limitsOf(records, owner);
  if (dailyCost === null) return undefined;
  const spent = Number((await records.get(DAILY_COST, dailyCostKey(owner, now)))?.value ?? 0);
  return spent >= dailyCost ? `The daily cost limit of $${dailyCost} is used up. It renews at 00:00 UTC.` : undefined;
}

/** Counts one request that will use a model, or throws `rate_limited`. */
export async function chargeRequest(records: Records, owner: string, now: number): Promise<void> {
  if (owner === ADMIN) return;
  const spent = await overDailyCost(records, owner, now);
  if (spent) throw new PerdureError("rate_limited", spent);
  const { messagesPerMinute } = await limitsOf(records, owner);
  if (messagesPerMinute === null) return;
  const minute = Math.floor(now / MINUTE_MS);
  // A failed compare-and-set means that another request was counted, so the limit also bounds the tries.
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
