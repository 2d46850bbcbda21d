import { LimitChanges, NewPairing, NewToken, NewWebhook, OperatorAnswer, OwnerName } from "../../api/admin.js";
import type { LocalAdmin } from "../../api/local-admin.js";
import type { Records } from "../../base/records.js";
import { validate } from "../../base/validate.js";
import { ADMIN } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { checkRoom, requireAdmin } from "../operations/checks.js";
import { emit } from "../operations/emit.js";
import { findSession } from "../operations/find.js";
import { listApprovals, settleApproval } from "./approvals.js";
import { channelAdminOf } from "./channel-admin.js";
import { setLimits } from "./owner-limits.js";
import { pairingsOf } from "./pairings.js";
import { projectAdminOf } from "./project-admin.js";
import { createToken, listTokens, ownerOfHash, revokeTokens } from "./tokens.js";
import { createWebhook, deliver, listWebhooks, removeWebhook } from "./webhooks.js";

/** `Admin` in this process, with the rights of `caller`. */
export function adminOf(engine: Engine, caller: string = ADMIN): LocalAdmin {
  const { records } = engine.store;
  const asAdmin = (what: string): Engine => {
    requireAdmin(caller, what);
    return engine;
  };
  const manage = "manage tokens, limits and pairings";
  const adminRecords = (): Records => asAdmin(manage).store.records;
  const idOf = async (session: string): Promise<string> => (await findSession(engine, caller, session)).header.id;
  return {
    createToken: async (request) => createToken(adminRecords(), validate(NewToken, request, "token")),
    tokens: async () => listTokens(adminRecords()),
    revokeToken: async (idOrOwner) => revokeTokens(adminRecords(), idOrOwner),
    setLimits: async (owner, changes) =>
      setLimits(adminRecords(), validate(OwnerName, owner, "owner"), validate(LimitChanges, changes, "limits")),

    approvals: async () => listApprovals(asAdmin("see what waits for the operator")),
    async settleApproval(session, id, answer) {
      requireAdmin(caller, "settle what waits for the operator");
      return settleApproval(engine, session, id, validate(OperatorAnswer, answer, "answer"));
    },

    async pairings() {
      const pairings = pairingsOf(adminRecords());
      return { pairings: await pairings.list(), pending: await pairings.pending() };
    },
    async pair(request) {
      const pairings = pairingsOf(adminRecords());
      const { code, owner } = validate(NewPairing, request, "pairing");
      return pairings.admit(code, owner);
    },
    unpair: async (id) => pairingsOf(adminRecords()).remove(id),
    link: async (session) => pairingsOf(records).link(caller, await idOf(session)),

    async createWebhook(session, request = {}) {
      const wanted = validate(NewWebhook, request, "webhook");
      return createWebhook(engine, { owner: caller, session: await idOf(session), ...wanted });
    },
    webhooks: () => listWebhooks(records, caller),
    removeWebhook: (id) => removeWebhook(records, caller, id),

    emit: async (event, value) => emit(asAdmin("emit events"), event, value),
    channels: () => channelAdminOf(asAdmin(manage)),
    projects: () => projectAdminOf(asAdmin("work on projects")),
    trust: () => asAdmin("trust a project").store.records,
    gateway: () => ({
      records: adminRecords(),
      checkRoom: () => checkRoom(engine),
      metrics: () => engine.metrics.text(engine.scheduler.awakeCount),
      ownerOfHash: (hash) => ownerOfHash(records, hash),
      deliver: (webhook, delivery) => deliver(engine, webhook, delivery),
    }),
  };
}
