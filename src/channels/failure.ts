import { messageOf } from "../base/errors.js";

export type Failure =
  | { kind: "permanent"; reason: string }
  /** `afterMs` is how long the platform asked us to wait. */
  | { kind: "transient"; reason: string; afterMs?: number };

/** A refused token is transient too, so that waiting messages are sent once it is replaced. */
export function failureOfStatus(status: number, reason: string): Failure {
  const transient = status >= 500 || [401, 408, 429].includes(status);
  return { kind: transient ? "transient" : "permanent", reason };
}

/** A request that got no answer. `fetch` says only that it failed, and the reason is in the last of its causes. */
export function failureOfNetwork(error: unknown): Failure {
  const isWrapper = error instanceof Error && error.cause instanceof Error && error.cause.message !== "";
  return isWrapper ? failureOfNetwork(error.cause) : { kind: "transient", reason: messageOf(error) };
}
