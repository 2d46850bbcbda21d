import { hasCode } from "../base/errors.js";
import { backoff, pause } from "../base/wait.js";
import type { Transport } from "./transport.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

export function isOutage(error: unknown): boolean {
  return hasCode(error, "unavailable");
}

/** Waits before the next try. Throws the error if trying again is of no use, or has gone on for too long. */
export type Pacer = (error: unknown) => Promise<void>;

/** Paces the tries during one absence of the gateway. */
export function pacer(transport: Transport, signal?: AbortSignal): Pacer {
  let pauses = 0;
  let pausedMs = 0;
  return async (error) => {
    if (!isOutage(error) || pausedMs >= transport.reconnectMs) throw error;
    // The jitter keeps a restarted gateway's clients from returning all at once.
    const ms = backoff(++pauses, LONGEST_PAUSE_MS, FIRST_PAUSE_MS) * (0.5 + Math.random() / 2);
    pausedMs += ms;
    await pause(ms, signal);
  };
}

/** For requests that are safe to repeat. */
export async function retrying<T>(transport: Transport, attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const pace = pacer(transport, signal);
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      await pace(error);
    }
  }
}
