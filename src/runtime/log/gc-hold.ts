import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { Records } from "../../base/records.js";

export const GC_HOLD = "gc-hold";
const Hold = z.object({ since: z.number(), until: z.number() });
/** How long the hold of a process that was killed outlasts it. */
const LASTS_MS = 300_000;
const RENEW_MS = 30_000;

/** While `work` runs, `gc` in any process spares what was stored after `since`, though no entry names it yet. */
export async function holdingGc<T>(records: Records, since: number, work: () => Promise<T>): Promise<T> {
  const key = randomUUID();
  const renew = (): Promise<unknown> => records.put(GC_HOLD, key, { since, until: Date.now() + LASTS_MS });
  let renewed = renew();
  await renewed;
  const timer = setInterval(() => {
    renewed = renew().catch(() => undefined);
  }, RENEW_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    await renewed;
    // One that can't be removed runs out.
    await records.remove(GC_HOLD, key).catch(() => undefined);
  }
}

/** The time from which `gc` must spare everything, or Infinity. */
export async function heldSince(records: Records): Promise<number> {
  let since = Infinity;
  for (const { key, value } of await records.list(GC_HOLD)) {
    const hold = Hold.safeParse(value).data;
    if (hold && hold.until > Date.now()) since = Math.min(since, hold.since);
    else await records.remove(GC_HOLD, key);
  }
  return since;
}
