import { PerdureError } from "../../base/errors.js";
import { CONTEXT_TYPES, EMPTY_CONTEXT, foldContext } from "../../session/fold/context.js";
import { foldAll } from "../../session/fold/fold.js";
import { foldHeader } from "../../session/fold/header.js";
import type { Entry, EntryType } from "../../session/format/events.js";
import type { Context, Header, Item, State } from "../../session/format/state.js";
import type { Store } from "../../store/store.js";
import type { Engine } from "../engine/engine.js";

/** These add an item, and look at no earlier one. */
const ADDING: ReadonlySet<EntryType> = new Set(["input", "delivered", "said", "reply", "notice"]);

/** A plain fold copies every item for each one that it adds, which takes seconds for thousands of short turns. */
export function contextFrom(entries: readonly Entry[]): Context {
  let context = EMPTY_CONTEXT;
  let items: Item[] = [];
  for (const entry of entries) {
    const adds = ADDING.has(entry.type);
    context = foldContext({ ...context, items: adds ? [] : items }, entry);
    if (adds) items.push(...context.items);
    else items = [...context.items];
  }
  return { ...context, items };
}

async function loadContext(
  store: Pick<Store, "read">,
  { id, base, head }: Header,
  types: readonly EntryType[],
): Promise<Context> {
  return contextFrom(await store.read(id, { after: base - 1, before: head + 1, types }));
}

/** Reads only the live context: nothing before the last compaction, and no long output. */
export async function loadState(store: Pick<Store, "read">, header: Header): Promise<State> {
  return { header, context: await loadContext(store, header, CONTEXT_TYPES) };
}

/** Reads no message, so a page costs the same however full the context is. */
export async function pinsOf({ store }: Engine, header: Header): Promise<Context["pins"]> {
  return (await loadContext(store, header, ["pinned", "compacted", "cleared", "rewound"])).pins;
}

/** The state that belongs to `header`, waking nothing. */
export async function stateOf(engine: Engine, header: Header): Promise<State> {
  const awake = engine.scheduler.held(header.id)?.state;
  return awake?.header.head === header.head ? awake : loadState(engine.store, header);
}

/** The state just after entry `seq`. Before a fork's own first entry, its header is the parent's. */
export async function stateAt(engine: Engine, header: Header, seq: number): Promise<State> {
  if (seq < 1 || seq > header.head) {
    throw new PerdureError("invalid", `There is no entry ${seq}: the session's entries run from 1 to ${header.head}.`);
  }
  if (seq === header.head) return stateOf(engine, header);
  const base = await engine.store.baseAt(header.id, seq);
  const entries = await engine.store.read(header.id, { after: base - 1, before: seq + 1 });
  return {
    header: entries.slice(1).reduce(foldHeader, foldAll(entries.slice(0, 1)).header),
    context: contextFrom(entries),
  };
}
