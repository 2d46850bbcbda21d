import type { Header } from "../../session/format/state.js";
import { appendTo, type Core } from "../core.js";

// A session that is imported before any provider is set up has `offline` only until one is.

export const STAND_IN = "offline";
const UNCHOSEN = "model-unchosen";

export async function noteStandIn({ store, defaultModel }: Core, session: string): Promise<void> {
  if (defaultModel === undefined) await store.records.put(UNCHOSEN, session, true, { session });
}

export async function keepModel({ store }: Core, header: Header): Promise<void> {
  if (header.model === STAND_IN) await store.records.remove(UNCHOSEN, header.id);
}

export async function replaceStandIn(core: Core, header: Header): Promise<void> {
  const { defaultModel: model, store } = core;
  if (header.model !== STAND_IN || model === undefined || model === STAND_IN) return;
  if (!(await store.records.get(UNCHOSEN, header.id))) return;
  await appendTo(core, header.id, [{ type: "configured", model }]);
  await keepModel(core, header);
}
