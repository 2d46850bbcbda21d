import { PerdureError } from "../../base/errors.js";
import { foldAll } from "../../session/fold/fold.js";
import { foldHeader } from "../../session/fold/header.js";
import type { Header, State } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { contextFrom, loadState } from "../log/load-state.js";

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
