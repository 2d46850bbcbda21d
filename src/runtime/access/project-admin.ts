import type { ProjectAdmin } from "../../api/local-admin.js";
import { messageOf, PerdureError } from "../../base/errors.js";
import { Address } from "../../session/format/schedule.js";
import { ADMIN } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { create } from "../operations/configure.js";
import { emit } from "../operations/emit.js";

export function projectAdminOf(engine: Engine): ProjectAdmin {
  const { records } = engine.store;
  return {
    records,
    async create(name, request) {
      const agent = engine.agents.all.get(name);
      if (!agent) throw new PerdureError("invalid", "This program does not run projects. `perdure serve` does.");
      await create(engine, ADMIN, request, undefined, agent);
    },
    async announce(session, text) {
      for (const { value } of await records.list("chat")) {
        const { session: linked, address } = Object(value);
        if (linked !== session) continue;
        await engine.log.append(session, [
          { type: "outgoing", to: Address.parse(address), message: { kind: "text", text } },
        ]);
      }
    },
  };
}

/** Lets a project sleep while one of its sessions waits for a person. */
export function wakeOnAnswers(engine: Engine): void {
  async function wake(session: string): Promise<void> {
    const record = await engine.store.records.get("wake-on-answer", session);
    if (record) await emit(engine, String(record.value), null);
  }
  engine.log.subscribe(async (session, entries) => {
    if (!entries.some(({ type }) => type === "answered")) return;
    wake(session).catch((error: unknown) => engine.warn(messageOf(error)));
  });
}
