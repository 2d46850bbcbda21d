import { LONGEST_TIMER_MS } from "./wait.js";

/** Lets one task wait for another's `notify`. A notification that comes before the wait is kept for it. */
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
        if (ms === Infinity && !options.keepAlive) return;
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
