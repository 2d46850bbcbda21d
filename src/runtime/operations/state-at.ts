import { PerdureError } from "../../base/errors.js";
import type { Header, State } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { loadState, loadStateAt } from "../log/load-state.js";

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
  return seq === header.head ? stateOf(engine, header) : loadStateAt(engine.store, header.id, seq);
}
