import AsyncLock from "async-lock";

/** Runs work one piece at a time for each key, in the order of the calls. A failure does not stop the next piece. */
export class Lock {
  readonly #queues = new AsyncLock({ maxPending: Infinity });

  run<T>(work: () => Promise<T>, key = ""): Promise<T> {
    return this.#queues.acquire(key, work);
  }
}
