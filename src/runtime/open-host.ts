import { CreateSession, NewMessage } from "../api/requests.js";
import { validate } from "../base/validate.js";
import { listingOf } from "./core.js";
import { stopping } from "./engine/scheduler.js";
import type { Host, HostOptions } from "./host.js";
import { openCore } from "./open-core.js";
import { create } from "./operations/configure.js";
import { send } from "./operations/send.js";
import { provide, record, setCallerTools } from "./operations/surface.js";
import { sessionsOf } from "./sessions.js";
import type { Storage } from "./storage.js";

export async function openHost(options: HostOptions, storage?: Storage): Promise<Host> {
  const { core, close } = await openCore(options, storage);
  const { settings, store, blobs, models } = core;
  let closing = false;
  return {
    settings,
    records: store.records,
    blobs,
    models,
    sessions: (owner) => sessionsOf(core, owner),
    createGroup: async (owner, request) => create(core, owner, validate(CreateSession, request, "session"), true),
    ownerOf: async (session) => (await store.get(session))?.header.owner,
    deliver: async (session, message, origin) =>
      send(core, (await listingOf(core, session)).header, validate(NewMessage, message, "message"), origin),
    record: (session, events) => record(core, session, events),
    entries: (session, range) => store.read(session, range),
    setCallerTools: (session, tools) => setCallerTools(core, session, tools),
    provide: (session, call, output) => provide(core, session, call, output),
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
