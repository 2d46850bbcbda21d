import { oneLine } from "../../base/text.js";
import { callsOf, textOf } from "../format/calls.js";
import { type Finish, type ModelFailure, NO_USAGE, type ReplyPart, type Usage } from "../format/content.js";
import type { SessionEvent } from "../format/events.js";
import { notice } from "./decision.js";

export type ModelOutcome =
  /** `reason` is the provider's own account of an unusual finish. */
  | { kind: "reply"; parts: ReplyPart[]; finish: Finish; usage: Usage; reason?: string }
  /** `usage` is what the provider may bill all the same. */
  | { kind: "failure"; failure: ModelFailure; usage?: Usage }
  /** `text` is what had been written when the signal fired. */
  | { kind: "aborted"; text: string };

type Reply = Extract<ModelOutcome, { kind: "reply" }>;

const CUT_OFF = "The reply was cut off at the model's output limit.";
const GO_ON =
  "Your reply was cut off at the output limit. Go on from its last character, and repeat nothing. " +
  "If you were writing a call, it did not run: make it again in smaller parts.";

/** Why a reply is neither an answer nor a step toward one. Undefined when it is. */
export function faultOf({ parts, finish, reason }: Reply, model: string): ModelFailure | undefined {
  const text = textOf(parts).trim();
  if (finish === "filtered") {
    const what = `The model ${model} refused, or a content filter stopped it${reason ? ` (${reason})` : ""}.`;
    return { kind: "refused", message: text === "" ? what : `${what} It wrote: "${oneLine(text, 300)}"` };
  }
  if (text !== "" || callsOf(parts).length > 0) return undefined;
  const what =
    finish === "length"
      ? "reached its output limit before it began to answer"
      : textOf(parts, "reasoning").trim() === ""
        ? "sent an empty reply"
        : "sent reasoning but no answer";
  return { kind: "unusable", message: `The model ${model} ${what}${reason ? ` (${reason})` : ""}.` };
}

/** What the provider bills for a request, or may. */
export function spendingOf(outcome: ModelOutcome): SessionEvent[] {
  return outcome.kind !== "aborted" && outcome.usage ? [{ type: "spent", usage: outcome.usage }] : [];
}

/** A call that was cut off before its arguments looks like one that has none, and must not run. */
function withCutCall(parts: ReplyPart[]): ReplyPart[] {
  const last = parts.at(-1);
  return last?.type === "call" && Object.keys(last.args).length === 0
    ? parts.with(-1, { unparsed: "{", ...last })
    : parts;
}

function replyEvents({ parts, finish, usage }: Reply, model: string): SessionEvent[] {
  const reply = { type: "reply", model, parts, finish, usage } as const;
  if (finish !== "length") return [reply];
  if (callsOf(parts).length > 0) return [{ ...reply, parts: withCutCall(parts) }, notice("both", CUT_OFF)];
  return [{ ...reply, unfinished: true }, notice("people", CUT_OFF), notice("model", GO_ON)];
}

/** What the log keeps of a request to the model. A faulty reply is kept as a failure, so none of its calls can run. */
export function eventsOfOutcome(
  outcome: ModelOutcome,
  { model, justWoke, cancelled }: { model: string; justWoke: boolean; cancelled: boolean },
): SessionEvent[] {
  if (outcome.kind === "aborted") {
    // The text that streamed before a cancel is stored, since the person has already seen it.
    const parts: ReplyPart[] = [{ type: "text", text: outcome.text }];
    return cancelled && outcome.text.trim() ? [{ type: "reply", model, parts, finish: "other", usage: NO_USAGE }] : [];
  }
  const failed = (failure: ModelFailure): SessionEvent[] => [...spendingOf(outcome), { type: "model_failed", failure }];
  if (outcome.kind === "failure") return failed(outcome.failure);
  const fault = faultOf(outcome, model);
  return fault ? failed(fault) : [...(justWoke ? [{ type: "woke" } as const] : []), ...replyEvents(outcome, model)];
}
