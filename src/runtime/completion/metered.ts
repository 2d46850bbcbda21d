import type { CompletionRequest, ModelOutcome } from "../../api/completion.js";
import { DAILY_COST, dailyCostKey } from "../../session/fold/projection.js";
import { ADMIN } from "../../session/format/state.js";
import { chargeRequest } from "../access/owner-limits.js";
import type { Services } from "../services.js";
import { nextReply } from "./complete.js";

/** A completion within an owner's limits, which are all that it reads from or writes to the store. */
export async function completeFor(
  services: Services,
  owner: string,
  request: CompletionRequest,
): Promise<ModelOutcome> {
  const { records } = services.store;
  await chargeRequest(records, owner, services.now());
  const outcome = await nextReply(services, request);
  const cost = outcome.kind === "reply" && owner !== ADMIN ? outcome.usage.cost : 0;
  if (cost > 0) await records.add(DAILY_COST, dailyCostKey(owner, services.now()), cost);
  return outcome;
}
