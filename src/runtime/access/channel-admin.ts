import type { ChannelAdmin } from "../../api/local-admin.js";
import { NewMessage } from "../../api/requests.js";
import { validate } from "../../base/validate.js";
import { OUTBOX, OutboxItem, outboxKey } from "../../session/fold/projection.js";
import type { Engine } from "../engine/engine.js";
import { entryAt } from "../log/contents.js";
import { create } from "../operations/configure.js";
import { send } from "../operations/send.js";
import { listingOf } from "../services.js";
import { pairingsOf } from "./pairings.js";

export function channelAdminOf(engine: Engine): ChannelAdmin {
  const { store, log } = engine;
  const { records } = store;
  return {
    pairings: pairingsOf(records),
    records,
    ownerOf: async (session) => (await store.get(session))?.header.owner,
    createGroup: (owner, agent) => create(engine, owner, { agent }, true),
    deliver: async (session, message, origin) =>
      send(engine, (await listingOf(engine, session)).header, validate(NewMessage, message, "message"), origin),
    model: (id) => engine.models.get(id),

    async post(session, to, messages) {
      const events = messages.map((message) => ({ type: "outgoing", to, message }) as const);
      await log.append(session, events);
    },
    async posted(session, seq) {
      const entry = await entryAt(engine, session, seq);
      return entry?.type === "outgoing" ? entry.message : undefined;
    },
    async outbox(session) {
      const stored = await records.list(OUTBOX, session === null ? {} : { prefix: `${session}/` });
      return stored.map(({ value }) => OutboxItem.parse(value));
    },
    isInOutbox: async ({ session, seq }) => (await records.get(OUTBOX, outboxKey(session, seq))) !== undefined,
    async settle({ session, seq }, error) {
      await log.append(session, [{ type: "outgoing_settled", outgoing: seq, error }]);
    },
    blob: (hash) => engine.blobs.get(hash),
    watch: (listener) => store.watch(listener),
  };
}
