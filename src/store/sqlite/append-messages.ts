import type { Entry, SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import type { Appended, Store } from "../store.js";

// What crosses between the event loop and the thread of `AppendThread`.

export type Append = Parameters<Store["append"]>;

export interface Start {
  path: string;
  /** That of `ThreadCommits`. */
  memory: SharedArrayBuffer;
}

export interface Batch {
  now: number;
  appends: Append[];
}

/** `added` has only what the store added to each event, so that no text is copied back and then held twice. */
type Packed = Exclude<Appended, { kind: "appended" }> | { kind: "appended"; added: object[]; json: string };

/** Undefined for an append that failed. The event loop repeats that one, since it has the reserve and words the errors. */
export type Answer = (Packed | undefined)[];

/** Only when no event was moot does each entry stand at its event's position. */
function givenFor(entries: readonly object[], events: readonly SessionEvent[]): readonly Record<string, unknown>[] {
  return entries.length === events.length ? events : [];
}

export function pack(appended: Appended, events: readonly SessionEvent[]): Packed {
  if (appended.kind !== "appended") return appended;
  const given = givenFor(appended.entries, events);
  const added = appended.entries.map((entry, at) =>
    Object.fromEntries(Object.entries(entry).filter(([name, value]) => value !== given[at]?.[name])),
  );
  return { kind: "appended", added, json: JSON.stringify(appended.header) };
}

/** Few callers look at the header, so it stays JSON until one does. */
class Unpacked {
  readonly kind = "appended";
  #header: Header | string;

  constructor(
    readonly entries: Entry[],
    json: string,
  ) {
    this.#header = json;
  }

  get header(): Header {
    if (typeof this.#header === "string") this.#header = JSON.parse(this.#header) as Header;
    return this.#header;
  }
}

export function unpack(packed: Packed, events: readonly SessionEvent[]): Appended {
  if (packed.kind !== "appended") return packed;
  const given = givenFor(packed.added, events);
  return new Unpacked(
    packed.added.map((added, at) => ({ ...given[at], ...added }) as Entry),
    packed.json,
  );
}
