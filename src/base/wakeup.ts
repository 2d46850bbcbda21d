import { LONGEST_TIMER_MS } from "./wait.js";

/** A wake-up call that is not lost when it comes before the wait. */
export class Wakeup {
  #notified = false;
  #waiter: (() => void) | undefined;

  readonly notify = (): void => {
    this.#notified = true;
    this.#waiter?.();
  };

  /** False when the time ran out first. */
  async wait(ms: number, options: { keepAlive: boolean }): Promise<boolean> {
    if (!this.#notified) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#waiter = resolve;
        timer = setTimeout(resolve, Math.min(ms, LONGEST_TIMER_MS));
        if (!options.keepAlive) timer.unref();
      });
      clearTimeout(timer);
      this.#waiter = undefined;
    }
    const notified = this.#notified;
    this.#notified = false;
    return notified;
  }
}

/** Waits for `work`, or for `ms` if that is sooner. */
export async function atMost(ms: number, work: Promise<unknown>): Promise<void> {
  const wakeup = new Wakeup();
  work.then(wakeup.notify, wakeup.notify);
  await wakeup.wait(ms, { keepAlive: true });
}
