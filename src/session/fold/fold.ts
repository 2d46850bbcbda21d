import { type Entry, isBase } from "../format/events.js";
import type { State } from "../format/state.js";
import { EMPTY_CONTEXT, foldContext } from "./context.js";
import { carriedState, firstHeader, foldHeader } from "./header.js";

export function fold(state: State, entry: Entry): State {
  return { header: foldHeader(state.header, entry), context: foldContext(state.context, entry) };
}

function startAt(entry: Entry | undefined): State {
  if (entry?.type === "created") return { header: firstHeader(entry), context: foldContext(EMPTY_CONTEXT, entry) };
  if (entry && isBase(entry)) return carriedState(entry);
  throw new Error(`A fold can't start at ${entry ? `entry ${entry.seq} (${entry.type})` : "nothing"}.`);
}

/** `entries` begins with the log's first entry, or with a compaction, a clear or a rewind. */
export function foldAll(entries: readonly Entry[]): State {
  return entries.slice(1).reduce(fold, startAt(entries[0]));
}
