import { NewMessage } from "../api/requests.js";
import { validate } from "../base/validate.js";
import { adminOf } from "./access/admin.js";
import { stopping } from "./engine/scheduler.js";
import type { Host, HostOptions } from "./host.js";
import { openEngine } from "./open-engine.js";
import { send } from "./operations/send.js";
import { provide, record, setCallerTools } from "./operations/surface.js";
import { listingOf } from "./services.js";
import { sessionsOf } from "./sessions.js";
import type { Storage } from "./storage.js";

export async function openHost(options: HostOptions, storage?: Storage): Promise<Host> {
  const { engine, close } = await openEngine(options, storage);
  const { settings, store, blobs, models } = engine;
  let closing = false;
  return {
    settings,
    records: store.records,
    blobs,
    models,
    sessions: (owner) => sessionsOf(engine, owner),
    admin: (owner) => adminOf(engine, owner),
    ownerOf: async (session) => (await store.get(session))?.header.owner,
    deliver: async (session, message, origin) =>
      send(engine, (await listingOf(engine, session)).header, validate(NewMessage, message, "message"), origin),
    record: (session, events) => record(engine, session, events),
    entries: (session, range) => store.read(session, range),
    setCallerTools: (session, tools) => setCallerTools(engine, session, tools),
    provide: (session, call, output) => provide(engine, session, call, output),
    watch: (listener) => store.watch(listener),
    async ready() {
      if (closing) throw stopping();
      await store.list({ limit: 1 });
    },
    close(how) {
      closing = true;
      return close(how);
    },
  };
}
