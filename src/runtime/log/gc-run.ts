import { randomUUID } from "node:crypto";
import { PerdureError } from "../../base/errors.js";
import type { Blobs } from "../../store/blobs.js";
import { GC_CLAIM, GC_HOLD, GC_RUN, type GcStore, Hold, runsUnderWay, withdraw } from "./gc-records.js";

const BATCH = 100;

/** `gc`'s side of the rule that `GcHold` keeps for writers. */
export class GcRun {
  readonly #key = randomUUID();
  #version = 0;

  constructor(private readonly store: GcStore) {}

  /** Must come before the logs are read. Returns the holds of live processes, and drops what dead ones left. */
  async begin(): Promise<Hold[]> {
    const store = this.store;
    const { records } = store;
    await this.#announce([]);
    const claims = await records.list(GC_CLAIM);
    const holds = new Map<string, Hold>();
    for (const { key, value } of await records.list(GC_HOLD)) {
      const hold = Hold.safeParse(value).data;
      if (hold && (await store.describeProcess(hold.process))) holds.set(key, hold);
      else await records.remove(GC_HOLD, key);
    }
    // Another `gc` may have read the logs before these blobs were named.
    if ((await runsUnderWay(store)).every(({ key }) => key === this.#key)) {
      const finished = claims.filter(({ key }) => !holds.has(key.split(" ")[0] ?? ""));
      await Promise.all(finished.map(({ key }) => records.remove(GC_CLAIM, key)));
    }
    return [...holds.values()];
  }

  /** Removes those of the blobs that nobody has claimed, and returns them. */
  async free<T extends { id: string }>(blobs: Blobs, unneeded: readonly T[]): Promise<T[]> {
    const { records } = this.store;
    const freed: T[] = [];
    for (let at = 0; at < unneeded.length; at += BATCH) {
      const batch = unneeded.slice(at, at + BATCH);
      await this.#announce(batch.map(({ id }) => id));
      const claimed = new Set((await records.list(GC_CLAIM)).map(({ key }) => key.split(" ")[1]));
      for (const blob of batch.filter(({ id }) => !claimed.has(id))) {
        if (!(await records.get(GC_RUN, this.#key))) throw givenUp();
        await blobs.remove(blob.id);
        freed.push(blob);
      }
    }
    if (unneeded.length > 0) await this.#announce([]);
    return freed;
  }

  end(): Promise<void> {
    return withdraw(this.store, GC_RUN, this.#key);
  }

  async #announce(freeing: string[]): Promise<void> {
    const run = { process: await this.store.processId(), freeing };
    if (!(await this.store.records.put(GC_RUN, this.#key, run, { ifVersion: this.#version++ }))) throw givenUp();
  }
}

function givenUp(): PerdureError {
  return new PerdureError(
    "unavailable",
    "`gc` was out of touch with the database for too long, and stopped. Run it again.",
  );
}
