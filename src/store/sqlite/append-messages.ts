import type { Entry, SessionEvent } from "../../session/format/events.js";
import type { Appended, Store } from "../store.js";

// What crosses between the event loop and the thread of `AppendThread`.

export type Append = Parameters<Store["append"]>;

export interface Batch {
  now: number;
  appends: Append[];
}

/**
 * Null for an append that failed. The event loop repeats that one, since it has the reserve and words the errors.
 * An answer crosses as JSON, which costs both threads less than a clone of its many small objects.
 */
export type Answer = (Appended | null)[];

/** Only when no event was moot does each entry stand at its event's position. */
function mapEntries(
  appended: Appended,
  events: readonly SessionEvent[],
  change: (entry: Entry, event: Record<string, unknown>) => object,
): Appended {
  if (appended.kind !== "appended" || appended.entries.length < events.length) return appended;
  return { ...appended, entries: appended.entries.map((entry, at) => change(entry, events[at] ?? {}) as Entry) };
}

/** Leaves only what the store added to each event, so that no text is copied back and then held twice. */
export function withoutEvents(appended: Appended, events: readonly SessionEvent[]): Appended {
  return mapEntries(appended, events, (entry, event) =>
    Object.fromEntries(Object.entries(entry).filter(([name, value]) => value !== event[name])),
  );
}

export function withEvents(appended: Appended, events: readonly SessionEvent[]): Appended {
  return mapEntries(appended, events, (added, event) => ({ ...event, ...added }));
}
