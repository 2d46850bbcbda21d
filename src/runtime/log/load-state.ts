import { CONTEXT_TYPES, EMPTY_CONTEXT, foldContext } from "../../session/fold/context.js";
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

/** Reads no message, so a page costs the same however full the context is. */
export async function pinsOf({ store }: Uses<"store">, header: Header): Promise<Context["pins"]> {
  return (await loadContext(store, header, ["pinned", "compacted", "cleared", "rewound"])).pins;
}
