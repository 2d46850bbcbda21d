import { setMaxListeners } from "node:events";
import { PerdureError } from "../base/errors.js";

/** Whether the gateway has begun to stop. */
export class Stopping {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;

  constructor() {
    setMaxListeners(0, this.signal);
  }

  begin(): void {
    this.#controller.abort(new PerdureError("unavailable", "The gateway is stopping. Try again shortly."));
  }

  /** Makes a request end when stopping begins. `AbortSignal.any` would keep a little of each request for ever. */
  ends(lifetime: AbortController): AbortSignal {
    const end = (): void => lifetime.abort(this.signal.reason);
    if (this.signal.aborted) end();
    if (!lifetime.signal.aborted) {
      this.signal.addEventListener("abort", end);
      lifetime.signal.addEventListener("abort", () => this.signal.removeEventListener("abort", end));
    }
    return lifetime.signal;
  }
}
