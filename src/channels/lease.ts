import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { z } from "zod";
import type { ChannelRecords } from "../api/local-admin.js";
import { pause, scoped } from "../base/wait.js";

const LEASE = "channel-lease";
const Lease = z.object({ holder: z.string().nullable() });

export interface LeaseOptions {
  records: ChannelRecords;
  name: string;
  ms: number;
  signal: AbortSignal;
  report: (error: unknown) => void;
}

/** A lease has expired when its version has stood still for `ms`, so no two machines' clocks are compared. */
async function acquire({ records, name, ms, signal }: LeaseOptions, holder: string): Promise<number | undefined> {
  let seen = { version: -1, at: 0 };
  while (!signal.aborted) {
    const stored = await records.get(LEASE, name);
    const version = stored?.version ?? 0;
    if (version !== seen.version) seen = { version, at: performance.now() };
    const other = stored ? Lease.parse(stored.value).holder : null;
    const free = other === null || other === holder || performance.now() - seen.at >= ms;
    if (free && (await records.put(LEASE, name, { holder }, { ifVersion: version }))) return version + 1;
    await pause(ms / 5, signal);
  }
  return undefined;
}

async function hold(
  { records, name, ms, signal, report }: LeaseOptions,
  taken: { holder: string; version: number },
  work: (held: AbortSignal) => Promise<void>,
): Promise<void> {
  let { version } = taken;
  await scoped(signal, async (held, lose) => {
    // Each chat that is waiting adds a listener to this signal.
    setMaxListeners(0, held);
    // If renewals hang, stop before another process may take the lease.
    const deadline = setTimeout(lose, ms * 0.9);
    const working = work(held).catch(report).finally(lose);
    try {
      for (await pause(ms / 3, held); !held.aborted; await pause(ms / 3, held)) {
        if (!(await records.put(LEASE, name, { holder: taken.holder }, { ifVersion: version }))) break;
        version += 1;
        deadline.refresh();
      }
    } finally {
      clearTimeout(deadline);
      lose();
      await working;
    }
  });
  if (signal.aborted) await records.put(LEASE, name, { holder: null }, { ifVersion: version });
}

/** Runs `work` whenever this process holds the lease, until `signal` fires. Its signal fires when the lease is lost. */
export async function whileHolding(options: LeaseOptions, work: (held: AbortSignal) => Promise<void>): Promise<void> {
  const holder = randomUUID();
  while (!options.signal.aborted) {
    try {
      const version = await acquire(options, holder);
      if (version !== undefined) await hold(options, { holder, version }, work);
    } catch (error) {
      options.report(error);
    }
    await pause(options.ms / 5, options.signal);
  }
}
