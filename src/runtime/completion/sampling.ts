import type { ModelOutcome, Sampling } from "../../api/completion.js";
import type { Model } from "../../model/model.js";

type Setting = keyof Sampling;

/** How providers and their packages name a setting that they refuse. */
const NAMED: readonly [Setting, RegExp][] = [
  ["topP", /\btop_?p\b/i],
  ["temperature", /temperature/i],
  ["stopSequences", /stop_?sequences|['"`]stop['"`]/i],
  ["seed", /\bseed\b/i],
  ["presencePenalty", /presence_?penalty|penalty is not enabled/i],
  ["frequencyPenalty", /frequency_?penalty|penalty is not enabled/i],
  ["toolChoice", /tool_?choice/i],
  ["responseFormat", /response_?(format|mime)/i],
];
const MOST_REMEMBERED = 100;

/** For each model, what it refused of a combination of settings. A refused request may be billed, so it is made once. */
const refusals = new WeakMap<Model, Map<string, Setting[]>>();

/** Nothing can stand in for a schema, or for a ban on calls. */
function mayDrop(sampling: Sampling, setting: Setting): boolean {
  if (setting === "toolChoice" && sampling.toolChoice?.type === "none") return false;
  if (setting === "responseFormat" && sampling.responseFormat?.type === "json" && sampling.responseFormat.schema)
    return false;
  return sampling[setting] !== undefined;
}

/** Asks again without each setting that the model refuses. `dropped` has those that the last request lacked. */
export async function withoutRefused(
  model: Model,
  sampling: Sampling,
  ask: (sampling: Sampling) => Promise<ModelOutcome>,
): Promise<{ outcome: ModelOutcome; dropped: Setting[] }> {
  const known = refusals.get(model) ?? new Map<string, Setting[]>();
  const key = JSON.stringify(NAMED.map(([setting]) => mayDrop(sampling, setting) && sampling[setting]));
  for (const dropped = [...(known.get(key) ?? [])]; ; ) {
    const rest = { ...sampling, ...Object.fromEntries(dropped.map((setting) => [setting, undefined])) };
    const outcome = await ask(rest);
    const refusal = outcome.kind === "failure" && outcome.failure.kind === "rejected" ? outcome.failure.message : "";
    const [refused] = NAMED.find(([setting, name]) => mayDrop(rest, setting) && name.test(refusal)) ?? [];
    if (refused !== undefined) {
      dropped.push(refused);
      continue;
    }
    if (outcome.kind === "reply" && dropped.length > 0) {
      if (known.size >= MOST_REMEMBERED) known.clear();
      refusals.set(model, known.set(key, dropped));
    }
    return { outcome, dropped };
  }
}
