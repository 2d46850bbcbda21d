import { CONTEXT_TYPES, EMPTY_CONTEXT, foldContext } from "../../session/fold/context.js";
import { foldAll } from "../../session/fold/fold.js";
import { foldHeader } from "../../session/fold/header.js";
import type { Entry, EntryType } from "../../session/format/events.js";
import type { Context, Header, Item, State } from "../../session/format/state.js";
import type { Store } from "../../store/store.js";
import type { Uses } from "../services.js";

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

export async function loadStateAt(store: Pick<Store, "read" | "baseAt">, session: string, seq: number): Promise<State> {
  const base = await store.baseAt(session, seq);
  const entries = await store.read(session, { after: base - 1, before: seq + 1 });
  return {
    header: entries.slice(1).reduce(foldHeader, foldAll(entries.slice(0, 1)).header),
    context: contextFrom(entries),
  };
}

/** Reads no message, so a page costs the same however full the context is. */
export async function pinsOf({ store }: Uses<"store">, header: Header): Promise<Context["pins"]> {
  return (await loadContext(store, header, ["pinned", "compacted", "cleared", "rewound"])).pins;
}
