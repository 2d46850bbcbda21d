import type { ReadRange } from "../../src/api/local-sessions.js";
import type { HostOptions } from "../../src/runtime/host.js";
import { openEngine } from "../../src/runtime/open-engine.js";
import { hostOf } from "../../src/runtime/open-host.js";
import type { Storage } from "../../src/runtime/storage.js";
import type { SessionEvent } from "../../src/session/format/events.js";

/** A real host, with the insides that surfaces don't get, for setting a scene and looking at what was stored. */
export async function openTestHost(options: HostOptions, storage?: Storage) {
  const open = await openEngine(options, storage);
  const { settings, store, blobs, models, log } = open.engine;
  return {
    ...hostOf(open),
    settings,
    records: store.records,
    blobs,
    models,
    entries: (session: string, range: ReadRange) => store.read(session, range),
    record: (session: string, events: readonly SessionEvent[]) => log.append(session, events),
  };
}
