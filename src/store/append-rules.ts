import { PerdureError } from "../base/errors.js";
import { keyOf } from "../session/fold/projection.js";
import type { SessionEvent } from "../session/format/events.js";
import type { Header } from "../session/format/state.js";
import type { AppendOptions } from "./store.js";

/** The key to look up before appending. */
export function keyToCheck(events: readonly SessionEvent[], options: AppendOptions): string | undefined {
  return events[0] && !options.verbatim ? keyOf(events[0]) : undefined;
}

export function checkSameSession(session: string, after: Header): void {
  if (after.id === session) return;
  throw new PerdureError("invalid", `Entries that belong to ${after.id} can't be appended to ${session}.`);
}
