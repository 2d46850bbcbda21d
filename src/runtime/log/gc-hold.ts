import { randomUUID } from "node:crypto";
import { Lock } from "../../base/lock.js";
import { hashBlob } from "../../store/blob-id.js";
import type { BlobMarks } from "../../store/blob-marks.js";
import type { Blobs } from "../../store/blobs.js";
import type { WriteOptions } from "../../store/store.js";
import { GC_CLAIM, GC_HOLD, type GcStore, type Hold, runsUnderWay, waitForRuns, withdraw } from "./gc-records.js";

/** Holding on for longer is always safe, so the steps of a busy session share one record. */
const RELEASE_AFTER_MS = 1000;

interface Work {
  /** Orders work and claims without a clock. */
  tick: number;
  since: number;
}

/** Keeps `gc`, in any process, from what this process has stored and no entry names yet. */
export class GcHold {
  readonly #lock = new Lock();
  /** The oldest first. */
  readonly #open = new Set<Work>();
  readonly #claims = new Map<string, number>();
  #ticks = 0;
  #stored: { key: string; hold: Hold } | undefined;
  /** A hold that `gc` removed because this process seemed dead. Work from before then must write nothing. */
  #lost: { key: string; tick: number } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly store: GcStore,
    private readonly warn: (message: string) => void,
  ) {}

  /** What `work` stores is kept until it ends, by when its entries name it. Work that stores nothing costs nothing. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    const open = { tick: ++this.#ticks, since: Date.now() };
    this.#open.add(open);
    try {
      return await work();
    } finally {
      this.#open.delete(open);
      if (this.#stored || this.#claims.size > 0)
        this.#timer ??= setTimeout(() => this.release(), RELEASE_AFTER_MS).unref();
    }
  }

  /** Must come before a snapshot is written. Returns the hold's key. */
  announce(): Promise<string> {
    return this.#lock.run(async () => {
      if (this.#stored) return this.#stored.key;
      const key = randomUUID();
      const hold = { process: await this.store.processId(), since: this.#oldest()?.since ?? Date.now() };
      await this.store.records.put(GC_HOLD, key, hold, { transient: true }).catch(async (error: unknown) => {
        await withdraw(this.store, GC_HOLD, key);
        throw error;
      });
      this.#stored = { key, hold };
      return key;
    });
  }

  /** The same blobs, each of which is claimed before it is stored. */
  guard(blobs: Blobs, marks: BlobMarks): Blobs {
    return {
      shared: blobs.shared,
      put: async (bytes) => {
        await marks.mark();
        await this.#claim(await hashBlob(bytes));
        return blobs.put(bytes);
      },
      get: (id) => blobs.get(id),
      has: (id) => blobs.has(id),
      remove: (id) => blobs.remove(id),
      list: () => blobs.list(),
    };
  }

  /** The record on which an entry that names blobs or snapshots depends. */
  get fence(): WriteOptions["ifRecord"] {
    const lost = this.#lost;
    const key = lost && (this.#oldest()?.tick ?? Infinity) <= lost.tick ? lost.key : this.#stored?.key;
    return key === undefined ? undefined : { kind: GC_HOLD, key };
  }

  /** Lets go of what finished work stored. What can't be let go of now goes next time, or with the process. */
  async release(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    await this.#lock.run(() => this.#releaseClaims().then(() => this.#advance())).catch(() => undefined);
  }

  #oldest(): Work | undefined {
    return this.#open.values().next().value;
  }

  async #claim(blob: string): Promise<void> {
    const hold = await this.announce();
    const tick = ++this.#ticks;
    const key = `${hold} ${blob} ${tick}`;
    this.#claims.set(key, tick);
    await this.store.records.put(GC_CLAIM, key, true, { transient: true });
    await waitForRuns(this.store, this.warn, ({ freeing }) => freeing.includes(blob));
  }

  async #releaseClaims(): Promise<void> {
    const oldest = this.#oldest()?.tick ?? Infinity;
    const finished = [...this.#claims].filter(([, tick]) => tick < oldest);
    // A `gc` that is under way may have read the logs before these blobs were named.
    if (finished.length === 0 || (await runsUnderWay(this.store)).length > 0) return;
    const remove = (key: string): Promise<unknown> =>
      this.store.records.remove(GC_CLAIM, key).then(() => this.#claims.delete(key));
    await Promise.all(finished.map(([key]) => remove(key)));
  }

  async #advance(): Promise<void> {
    const { records } = this.store;
    if (!this.#stored) return;
    const { key, hold } = this.#stored;
    const found = await records.get(GC_HOLD, key);
    const oldest = this.#oldest();
    if (found && oldest) {
      if (oldest.since <= hold.since) return;
      hold.since = oldest.since;
      await records.put(GC_HOLD, key, hold, { ifVersion: found.version });
      return;
    }
    this.#stored = undefined;
    if (found) await withdraw(this.store, GC_HOLD, key);
    else this.#lost = { key, tick: this.#ticks };
  }
}

/** No `gc` changes any file while `work` runs. */
export async function withoutGc<T>(
  store: GcStore,
  warn: (message: string) => void,
  work: () => Promise<T>,
): Promise<T> {
  const key = randomUUID();
  await store.records.put(GC_HOLD, key, {
    process: await store.processId(),
    since: 0,
    everything: true,
  } satisfies Hold);
  try {
    await waitForRuns(store, warn, () => true);
    return await work();
  } finally {
    await withdraw(store, GC_HOLD, key);
  }
}
