import { oneLine } from "../base/text.js";
import type { Finish, ReplyPart, Usage } from "../session/format/content.js";
import type { FinishPart } from "./attempt.js";
import type { ModelOutcome } from "./model.js";

const FINISHES: Record<string, Finish> = { stop: "stop", length: "length", "content-filter": "filtered" };

/** Gemini's words for a reply that went wrong. Any text before them is no answer. */
const BROKEN = /^(OTHER|LANGUAGE|MALFORMED_\w+|UNEXPECTED_TOOL_CALL|TOO_MANY_TOOL_CALLS|MISSING_THOUGHT_SIGNATURE)$/;
/** A server gave up on the reply: OpenRouter's, vLLM's and DeepSeek's words. */
const GIVEN_UP = /^(error|abort|insufficient_system_resource)$/;

/** The provider's word for the ending, with Anthropic's `stop_details` or Gemini's `finishMessage`. */
function reasonOf({ finishReason, providerMetadata }: FinishPart): string | undefined {
  const { category, explanation } = Object(providerMetadata?.anthropic?.stopDetails);
  const words: unknown[] = [finishReason.raw, category, explanation, providerMetadata?.google?.finishMessage];
  return oneLine(words.filter((word) => word && typeof word === "string").join(": "), 400) || undefined;
}

/** What a stream that reached its finish amounts to. */
export function outcomeOf(id: string, ending: FinishPart, parts: ReplyPart[], usage: Usage): ModelOutcome {
  const { unified, raw = "" } = ending.finishReason;
  const stated = FINISHES[unified] ?? "other";
  const reason = stated === "filtered" || stated === "other" ? reasonOf(ending) : undefined;
  const hasCalls = parts.some((part) => part.type === "call");
  const isBroken = stated === "other" && BROKEN.test(raw);
  if (isBroken ? !hasCalls : unified === "error" || GIVEN_UP.test(raw)) {
    const message = `The model ${id} broke off its reply (${reason ?? "error"}).`;
    return { kind: "failure", failure: { kind: isBroken ? "unusable" : "transient", message }, usage };
  }
  const finish = hasCalls && (stated === "stop" || stated === "other") ? "calls" : stated;
  return { kind: "reply", parts, finish, usage, ...(reason && finish !== "calls" && { reason }) };
}
