// What `gc` and writers tell each other through the store. Each side writes its own record and then reads the
// other's, so of two that meet, at least one sees the other. docs/storage.md gives the rule.
import { setTimeout as delay } from "node:timers/promises";
import { z } from "zod";
import { backoff, waitNotice } from "../../base/wait.js";
import type { Store } from "../../store/store.js";

export type GcStore = Pick<Store, "records" | "processId" | "describeProcess">;

/** A process has work under way that began at `since`, by its own clock. With `everything`, it is a backup or a migration. */
export const GC_HOLD = "gc-hold";
export const Hold = z.object({ process: z.string(), since: z.number(), everything: z.boolean().optional() });
export type Hold = z.infer<typeof Hold>;

/** A blob that an entry may be about to name. The key is its hold's key, the blob's id and a number. */
export const GC_CLAIM = "gc-claim";

/** A `gc` is under way, and may be removing these blobs right now. */
export const GC_RUN = "gc-run";
const Run = z.object({ process: z.string(), freeing: z.array(z.string()) });

export const GC_KINDS: readonly string[] = [GC_HOLD, GC_CLAIM, GC_RUN];

const POLL_MS = 25;
const LONGEST_RETRY_MS = 10_000;

export interface LiveRun {
  key: string;
  /** Its process, in words. */
  by: string;
  freeing: string[];
}

/** Removes the record of a dead one, which stops it if its process was only out of touch. */
export async function runsUnderWay(store: GcStore): Promise<LiveRun[]> {
  const runs: LiveRun[] = [];
  for (const { key, value } of await store.records.list(GC_RUN)) {
    const run = Run.safeParse(value).data;
    const by = run && (await store.describeProcess(run.process));
    if (run && by) runs.push({ key, by, freeing: run.freeing });
    else await store.records.remove(GC_RUN, key);
  }
  return runs;
}

export async function waitForRuns(
  store: GcStore,
  warn: (message: string) => void,
  isInTheWay: (run: LiveRun) => boolean,
): Promise<void> {
  for (const waiting = waitNotice(warn); ; await delay(POLL_MS)) {
    const run = (await runsUnderWay(store)).find(isInTheWay);
    if (!run) return;
    waiting(`\`gc\` in ${run.by}`);
  }
}

/** A live process's record holds others up, so a removal that fails is tried again in the background. */
export async function withdraw(store: GcStore, kind: string, key: string, failures = 0): Promise<void> {
  await store.records.remove(kind, key).catch(() => {
    setTimeout(() => withdraw(store, kind, key, failures + 1), backoff(failures + 1, LONGEST_RETRY_MS)).unref();
  });
}
