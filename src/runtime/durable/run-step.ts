import { codeOf, messageOf } from "../../base/errors.js";
import { fingerprint } from "../../base/hash.js";
import { head } from "../../base/text.js";
import { parseCallId } from "../../session/format/calls.js";
import type { EventOf } from "../../session/format/events.js";
import type { Uses } from "../services.js";
import type { SessionView } from "../steps/step.js";
import type { Request } from "./steps.js";
import { encode } from "./values.js";

const LONGEST_ERROR = 4000;

export type StepRequest = Extract<Request, { kind: "step" }>;
type Finished = EventOf<"step_finished">;

export function unknownOutcome(call: string, { name, given }: StepRequest): Finished {
  const message = `The process stopped during the step "${given}", so its outcome is unknown and it may be half done.`;
  return { type: "step_finished", call, name, error: { name: "Error", message, code: "outcome_unknown" } };
}

/** Never throws. Undefined for a step that failed after it was told to stop, which counts as cut off. */
export async function runStep(
  { effects, mask }: Uses<"effects" | "mask">,
  { id, header }: SessionView,
  { call, signal }: { call: string; signal: AbortSignal },
  { name, given, run }: StepRequest,
): Promise<Finished | undefined> {
  const { reply, position } = parseCallId(call);
  const idempotencyKey = `${id}:${reply}:${position}:${fingerprint(name)}`;
  let returned = false;
  try {
    const value = await effects.step({ header, call, name: given, idempotencyKey, run });
    returned = true;
    return { type: "step_finished", call, name, json: encode(value, `The step "${given}" ran, but its value`, mask) };
  } catch (thrown) {
    if (signal.aborted && !returned) return undefined;
    // Masked before it is cut, since half a key would not be recognised.
    const message = head(mask(messageOf(thrown)), LONGEST_ERROR);
    const error = { name: thrown instanceof Error ? String(thrown.name) : "Error", message, code: codeOf(thrown) };
    return { type: "step_finished", call, name, error };
  }
}
