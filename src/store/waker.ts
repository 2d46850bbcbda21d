import { backoff } from "../base/wait.js";
import type { Store } from "./store.js";

/** Tells a runtime which sessions need it. `wake` is a hint: it may repeat, and the runtime may ignore it. */
export interface Waker {
  start(wake: (session: string) => void): Promise<void>;
  stop(): Promise<void>;
}

/** The longest time between polls. A lease holder's death writes nothing, and timers stop during a suspend. */
const LONGEST_SLEEP_MS = 1000;
const SHORTEST_REST_MS = 10;
/** After a poll, the waker waits this many times as long as the query took. */
const REST_FACTOR = 20;
const FIRST_REPEAT_MS = 1000;
const LONGEST_REPEAT_MS = 16_000;

/** A session that was woken lately. `touched` means that its log may have grown since. */
interface Offer {
  head: number;
  repeatAt: number;
  repeats: number;
  touched: boolean;
}

/** Wakes sessions from the store's index of due times, with one timer that never keeps the process alive. */
export class StoreWaker implements Waker {
  private offers = new Map<string, Offer>();
  private wake: ((session: string) => void) | undefined;
  private unwatch: (() => void) | undefined;
  private timer: NodeJS.Timeout | undefined;
  private polling: Promise<void> | undefined;
  /** `pollAt` and `restUntil` are on the monotonic clock. */
  private pollAt = Infinity;
  private restUntil = 0;

  constructor(
    private readonly store: Store,
    private readonly onError: (error: unknown) => void,
    private readonly now: () => number = Date.now,
  ) {}

  async start(wake: (session: string) => void): Promise<void> {
    this.wake = wake;
    this.unwatch = this.store.watch((session) => {
      const offer = session === null ? undefined : this.offers.get(session);
      if (offer) offer.touched = true;
      this.pollIn(0);
    });
    await this.poll();
  }

  async stop(): Promise<void> {
    this.wake = undefined;
    this.unwatch?.();
    clearTimeout(this.timer);
    await this.polling;
  }

  private pollIn(ms: number): void {
    const at = performance.now() + ms;
    if (at >= this.pollAt) return;
    this.pollAt = at;
    if (!this.polling) this.arm();
  }

  private arm(): void {
    clearTimeout(this.timer);
    if (!this.wake) return;
    const delay = Math.max(this.pollAt, this.restUntil) - performance.now();
    this.timer = setTimeout(() => void this.poll(), Math.max(0, Math.ceil(delay))).unref();
  }

  private poll(): Promise<void> {
    this.pollAt = performance.now() + LONGEST_SLEEP_MS;
    this.polling = this.offerDue()
      .catch((error: unknown) => {
        this.restUntil = performance.now() + LONGEST_SLEEP_MS;
        this.onError(error);
      })
      .finally(() => {
        this.polling = undefined;
        this.arm();
      });
    return this.polling;
  }

  private async offerDue(): Promise<void> {
    const began = performance.now();
    const { sessions, nextAt } = await this.store.due(this.now());
    const rest = Math.min((performance.now() - began) * REST_FACTOR, LONGEST_SLEEP_MS);
    this.restUntil = began + Math.max(rest, SHORTEST_REST_MS);
    const due = new Set(sessions);
    for (const [session, offer] of this.offers) {
      if (due.has(session)) continue;
      // The offer is kept until its repeat time, or a runtime that claims and releases the session is woken again at once.
      offer.touched = true;
      if (offer.repeatAt <= began) this.offers.delete(session);
    }
    for (const session of sessions) {
      const offer = this.offers.get(session);
      if (!this.wake) return;
      if (!offer || offer.touched || offer.repeatAt <= performance.now()) await this.offer(session).catch(this.onError);
    }
    if (nextAt !== null) this.pollAt = Math.min(this.pollAt, performance.now() + nextAt - this.now());
  }

  /** A session that stays due with the same log is one that this runtime can't run, so it is offered ever more rarely. */
  private async offer(session: string): Promise<void> {
    const offer = this.offers.get(session) ?? { head: 0, repeatAt: 0, repeats: 0, touched: false };
    this.offers.set(session, offer);
    const repeat = offer.repeatAt <= performance.now();
    offer.touched = false;
    if (repeat) offer.repeatAt = performance.now() + backoff(++offer.repeats, LONGEST_REPEAT_MS, FIRST_REPEAT_MS);
    const head = (await this.store.get(session))?.header.head;
    if (head === undefined || (head === offer.head && !repeat)) return;
    if (head !== offer.head && offer.head !== 0) {
      offer.repeatAt = performance.now() + FIRST_REPEAT_MS;
      offer.repeats = 1;
    }
    offer.head = head;
    this.wake?.(session);
  }
}
