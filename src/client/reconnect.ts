import { PerdureError } from "../base/errors.js";
import type { Transport } from "./transport.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
}

export function isOutage(error: unknown): boolean {
  return error instanceof PerdureError && error.code === "unavailable";
}

/** Paces the tries while a gateway is away. */
export class Backoff {
  readonly #transport: Transport;
  #pauses = 0;
  #pausedMs = 0;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Throws the error if trying again is of no use, or has gone on for too long. */
  async pause(error: unknown, signal?: AbortSignal): Promise<void> {
    if (!isOutage(error) || this.#pausedMs >= this.#transport.reconnectMs) throw error;
    // The jitter keeps a restarted gateway's clients from returning all at once.
    const ms = Math.min(FIRST_PAUSE_MS * 2 ** this.#pauses++, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2);
    this.#pausedMs += ms;
    await sleep(ms, signal);
  }

  reset(): void {
    this.#pauses = 0;
    this.#pausedMs = 0;
  }
}

/** For requests that are safe to repeat. */
export async function retrying<T>(transport: Transport, attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const backoff = new Backoff(transport);
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      await backoff.pause(error, signal);
    }
  }
}
