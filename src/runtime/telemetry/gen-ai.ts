import type { LanguageModelV3Message } from "@ai-sdk/provider";
import type { Attributes } from "@opentelemetry/api";
import type { ModelOutcome } from "../../model/model.js";
import type { Finish, ReplyPart, Usage } from "../../session/format/content.js";
import type { Mask } from "../../session/format/mask.js";
import type { ModelCall } from "../effects.js";

// Attributes, as OpenTelemetry's conventions for generative AI name them.

const PROVIDERS: Readonly<Record<string, string>> = { google: "gcp.gemini" };
const FINISHES: Readonly<Partial<Record<Finish, string>>> = { calls: "tool_call", filtered: "content_filter" };
/** Collectors drop a span that is too large, and all of its batch with it. */
const LONGEST_TEXT = 16_000;

/** An id is `provider/model`. That of a model object has a prefix, and its provider may name an API, as in `openai.chat`. */
export function modelNames(id: string): { provider: string; model: string } {
  const [, provider = id, model = id] = /^(?:custom\/)?([^/.]+)[^/]*\/(.+)$/.exec(id) ?? [];
  return { provider: PROVIDERS[provider] ?? provider, model };
}

export function usageAttributes({ input, output, cacheRead, cacheWrite, cost }: Usage): Attributes {
  return {
    "gen_ai.usage.input_tokens": input,
    "gen_ai.usage.output_tokens": output,
    "gen_ai.usage.cache_read.input_tokens": cacheRead,
    "gen_ai.usage.cache_creation.input_tokens": cacheWrite,
    "perdure.cost": cost,
  };
}

export function finishReason(finish: Finish): string {
  return FINISHES[finish] ?? finish;
}

export function clipped(text: string, mask: Mask): string {
  const masked = mask(text);
  return masked.length > LONGEST_TEXT ? `${masked.slice(0, LONGEST_TEXT).toWellFormed()}…` : masked;
}

export function jsonOf(value: unknown, mask: Mask): string {
  return JSON.stringify(value, (_key, each) =>
    typeof each === "string" ? clipped(each, mask) : typeof each === "bigint" ? String(each) : each,
  );
}

/** Of a file, only the type is told. */
function partsIn({ content }: LanguageModelV3Message): object[] {
  if (typeof content === "string") return [{ type: "text", content }];
  return content.map((part) => {
    if ("text" in part) return { type: part.type, content: part.text };
    if (part.type === "tool-call")
      return { type: "tool_call", id: part.toolCallId, name: part.toolName, arguments: part.input };
    if (part.type !== "tool-result")
      return { type: part.type, mime_type: "mediaType" in part ? part.mediaType : undefined };
    return {
      type: "tool_call_response",
      id: part.toolCallId,
      response: "value" in part.output ? part.output.value : undefined,
    };
  });
}

function replyPart(part: ReplyPart): object {
  if (part.type === "call") return { type: "tool_call", id: part.nativeId, name: part.name, arguments: part.args };
  return { type: part.type, content: part.text };
}

export function contentAttributes({ request: { prompt } }: ModelCall, outcome: ModelOutcome, mask: Mask): Attributes {
  const inputs = prompt
    .filter(({ role }) => role !== "system")
    .map((message) => ({ role: message.role, parts: partsIn(message) }));
  const outputs =
    outcome.kind === "reply"
      ? [{ role: "assistant", parts: outcome.parts.map(replyPart), finish_reason: finishReason(outcome.finish) }]
      : [];
  return {
    "gen_ai.system_instructions": jsonOf(prompt.filter(({ role }) => role === "system").flatMap(partsIn), mask),
    "gen_ai.input.messages": jsonOf(inputs, mask),
    "gen_ai.output.messages": jsonOf(outputs, mask),
  };
}
