import type { JSONObject, LanguageModelV3CallOptions, LanguageModelV3Prompt } from "@ai-sdk/provider";
import type { Settings } from "../../config/settings.js";
import { type Call, cacheMark, cachePoints, type Dialect } from "../dialect.js";
import type { Caching } from "../model.js";

/** Claude 4.6 and later choose for themselves how long to think. Earlier ones, and other makers', take a budget. */
const ADAPTIVE = /claude-[a-z]+-(4-[6-9]|[5-9])(\D|$)/;
/** These think unasked, and write their notes between calls as thinking, which is empty unless it is asked for. */
const NOTES_AS_THINKING = /claude-((sonnet|opus)-5-[5-9]|fable-5-[1-9]|[a-z]+-[6-9])(\D|$)/;
const SHOWN_THINKING = { type: "adaptive", display: "summarized" };
const BUDGET_SHARE = { low: 0.15, medium: 0.35, high: 0.6 };
const LEAST_BUDGET = 1024;

function marked(prompt: LanguageModelV3Prompt, caching: Caching): LanguageModelV3Prompt {
  const points = cachePoints(prompt, caching);
  const providerOptions = { anthropic: { cacheControl: cacheMark(caching) } };
  return prompt.map((message, at) => (points.has(at) ? { ...message, providerOptions } : message));
}

/** Thinking can't begin in the middle of a run of calls, as it would after a change of model. */
function inUnsignedLoop(prompt: LanguageModelV3Prompt): boolean {
  let inLoop = false;
  for (const message of prompt.toReversed()) {
    if (message.role !== "assistant") continue;
    if (!message.content.some((part) => part.type === "tool-call")) break;
    if (message.content.some((part) => part.type === "reasoning" && part.providerOptions?.anthropic)) return false;
    inLoop = true;
  }
  return inLoop;
}

function thinking(
  call: Call,
  modelId: string,
  reasoning: Settings["reasoning"],
): { options: JSONObject; budget: number } {
  const none = { options: {}, budget: 0 };
  if (reasoning === "off") return { options: { thinking: { type: "disabled" } }, budget: 0 };
  const forced = call.toolChoice?.type === "required" || call.toolChoice?.type === "tool";
  if (reasoning === undefined && NOTES_AS_THINKING.test(modelId))
    return { options: { thinking: SHOWN_THINKING }, budget: 0 };
  if (reasoning === undefined || forced) return none;
  if (ADAPTIVE.test(modelId)) {
    return { options: { thinking: SHOWN_THINKING, effort: reasoning }, budget: 0 };
  }
  if (call.maxOutputTokens < 2 * LEAST_BUDGET || inUnsignedLoop(call.prompt)) return none;
  const budget = Math.max(LEAST_BUDGET, Math.floor(call.maxOutputTokens * BUDGET_SHARE[reasoning]));
  return { options: { thinking: { type: "enabled", budgetTokens: budget } }, budget };
}

/** The package itself leaves out reasoning that has no signature. */
export function anthropicDialect(modelId: string, reasoning: Settings["reasoning"]): Dialect {
  return {
    schemas: {},
    shape(call, caching): LanguageModelV3CallOptions {
      const { options, budget } = thinking(call, modelId, reasoning);
      // The package adds the budget on top, which would take the reply past the room left for it.
      const maxOutputTokens = call.maxOutputTokens - budget;
      return {
        ...call,
        prompt: marked(call.prompt, caching),
        maxOutputTokens,
        providerOptions: { anthropic: options },
      };
    },
  };
}
