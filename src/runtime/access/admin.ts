import { LimitChanges, NewPairing, NewToken, NewWebhook, OwnerName } from "../../api/admin.js";
import type { LocalAdmin } from "../../api/local-admin.js";
import { PerdureError } from "../../base/errors.js";
import type { Records } from "../../base/records.js";
import { validate } from "../../base/validate.js";
import { ADMIN } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { findSession } from "../operations/find.js";
import { channelAdminOf } from "./channel-admin.js";
import { pairingsOf } from "./pairings.js";
import { createToken, listTokens, revokeTokens, setLimits } from "./tokens.js";
import { createWebhook, listWebhooks, removeWebhook } from "./webhooks.js";

/** `Admin` in this process, with the rights of `caller`. */
export function adminOf(engine: Engine, caller: string = ADMIN): LocalAdmin {
  const { records } = engine.store;
  const guarded = (): Records => {
    if (caller === ADMIN) return records;
    throw new PerdureError("forbidden", "Only the admin may manage tokens, limits and pairings.");
  };
  const idOf = async (session: string): Promise<string> => (await findSession(engine, caller, session)).header.id;
  return {
    createToken: async (request) => createToken(guarded(), validate(NewToken, request, "token")),
    tokens: async () => listTokens(guarded()),
    revokeToken: async (idOrOwner) => revokeTokens(guarded(), idOrOwner),
    setLimits: async (owner, changes) =>
      setLimits(guarded(), validate(OwnerName, owner, "owner"), validate(LimitChanges, changes, "limits")),

    async pairings() {
      const pairings = pairingsOf(guarded());
      return { pairings: await pairings.list(), pending: await pairings.pending() };
    },
    async pair(request) {
      const pairings = pairingsOf(guarded());
      const { code, owner } = validate(NewPairing, request, "pairing");
      return pairings.admit(code, owner);
    },
    unpair: async (id) => pairingsOf(guarded()).remove(id),
    link: async (session) => pairingsOf(records).link(caller, await idOf(session)),

    async createWebhook(session, request = {}) {
      const { name } = validate(NewWebhook, request, "webhook");
      return createWebhook(records, { owner: caller, session: await idOf(session), name });
    },
    webhooks: () => listWebhooks(records, caller),
    removeWebhook: (id) => removeWebhook(records, caller, id),

    channels() {
      guarded();
      return channelAdminOf(engine);
    },
  };
}
