import type { Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";

// A session that is imported before any provider is set up has `offline` only until one is.

export const STAND_IN = "offline";
const UNCHOSEN = "model-unchosen";

export async function noteStandIn({ store, defaultModel }: Engine, session: string): Promise<void> {
  if (defaultModel === undefined) await store.records.put(UNCHOSEN, session, true, { session });
}

export async function keepModel({ store }: Engine, header: Header): Promise<void> {
  if (header.model === STAND_IN) await store.records.remove(UNCHOSEN, header.id);
}

export async function replaceStandIn(engine: Engine, header: Header): Promise<void> {
  const { defaultModel: model, store } = engine;
  if (header.model !== STAND_IN || model === undefined || model === STAND_IN) return;
  if (!(await store.records.get(UNCHOSEN, header.id))) return;
  await engine.log.append(header.id, [{ type: "configured", model }]);
  await keepModel(engine, header);
}
