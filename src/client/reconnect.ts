import { hasCode } from "../base/errors.js";
import { backoff, pause } from "../base/wait.js";
import type { Transport } from "./transport.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

export function isOutage(error: unknown): boolean {
  return hasCode(error, "unavailable");
}

/** Paces the tries while a gateway is away. */
export class Reconnection {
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
    const ms = backoff(++this.#pauses, LONGEST_PAUSE_MS, FIRST_PAUSE_MS) * (0.5 + Math.random() / 2);
    this.#pausedMs += ms;
    await pause(ms, signal);
  }

  reset(): void {
    this.#pauses = 0;
    this.#pausedMs = 0;
  }
}

/** For requests that are safe to repeat. */
export async function retrying<T>(transport: Transport, attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const reconnection = new Reconnection(transport);
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      await reconnection.pause(error, signal);
    }
  }
}
