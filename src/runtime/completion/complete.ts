import { randomBytes } from "node:crypto";
import { type CompletionRequest, type Completions, checkSizes } from "../../api/completion.js";
import type { Settings } from "../../config/settings.js";
import type { ModelOutcome, ModelRequest, Models } from "../../model/model.js";
import { DAILY_COST, dailyCostKey } from "../../session/fold/projection.js";
import { ADMIN } from "../../session/format/state.js";
import { faultOf } from "../../session/policy/reply.js";
import { chargeRequest } from "../access/owner-limits.js";
import { chain } from "../effects.js";
import type { Services, Uses } from "../services.js";
import { withoutRefused } from "./sampling.js";
import { promptOf } from "./transcript.js";

/** One attempt at the next reply. Its calls get new ids, since some providers repeat theirs. */
async function nextReply(
  { settings, models, effects }: Uses<"settings" | "models" | "effects">,
  request: CompletionRequest,
): Promise<ModelOutcome> {
  const { messages, tools = [], onText, onWarning, onDropped, cacheKey } = request;
  const signal = request.signal ?? new AbortController().signal;
  checkSizes(messages, settings.limits);
  const model = await models.get(request.model);
  const warning = await model.measure?.(true, signal);
  if (warning) onWarning?.(warning);
  const prompt = promptOf(settings.instructions, messages, model);
  const onDelta: ModelRequest["onDelta"] = onText && (({ kind, text }) => kind === "text" && onText(text));
  const { outcome, dropped } = await withoutRefused(model, request.sampling ?? {}, (sampling) =>
    effects.model({
      header: undefined,
      purpose: "reply",
      model,
      request: { prompt, tools, signal, sampling, cacheKey, onDelta, onWarning, onDropped },
    }),
  );
  for (const setting of dropped) onDropped?.(setting);
  if (outcome.kind !== "reply") return outcome;
  const fault = faultOf(outcome, model.id);
  if (fault?.kind === "refused") return { ...outcome, parts: outcome.parts.filter(({ type }) => type !== "call") };
  // The caller's own limit or stop sequence explains a reply with no text.
  if (fault && outcome.finish !== "length" && !request.sampling?.stopSequences?.length) {
    return { kind: "failure", failure: fault, usage: outcome.usage };
  }
  const parts = outcome.parts.map((part) =>
    part.type === "call" ? { ...part, nativeId: `call_${randomBytes(12).toString("hex")}` } : part,
  );
  return { ...outcome, parts };
}

/** A completion within an owner's limits, which are all that it reads from or writes to the store. */
export async function completeFor(
  services: Services,
  owner: string,
  request: CompletionRequest,
): Promise<ModelOutcome> {
  const { records } = services.store;
  await chargeRequest(records, owner, services.now());
  const outcome = await nextReply(services, request);
  const cost = outcome.kind !== "aborted" && owner !== ADMIN ? (outcome.usage?.cost ?? 0) : 0;
  if (cost > 0) await records.add(DAILY_COST, dailyCostKey(owner, services.now()), cost);
  return outcome;
}

/** For a process with no store, and so no owners' limits. */
export function statelessCompletions(settings: Settings, models: Models): Completions {
  return { catalog: models, complete: (request) => nextReply({ settings, models, effects: chain() }, request) };
}
