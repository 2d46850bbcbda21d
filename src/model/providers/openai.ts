import type { JSONObject } from "@ai-sdk/provider";
import type { Settings } from "../../config/settings.js";
import type { Dialect } from "../dialect.js";

/** The other reasoning models refuse the effort `none`. */
const CAN_SKIP_REASONING = /^gpt-5\.\d+(?!.*(codex|pro))/;
const CACHE_KEY_LENGTH = 64;

function effortOf(modelId: string, reasoning: Settings["reasoning"]): JSONObject {
  if (reasoning === undefined) return {};
  if (reasoning === "off") return { reasoningEffort: CAN_SKIP_REASONING.test(modelId) ? "none" : "low" };
  return { reasoningEffort: reasoning, reasoningSummary: "auto" };
}

/** With `store: false` the package asks for encrypted reasoning, and sends it back. */
export function openAiDialect(modelId: string, reasoning: Settings["reasoning"]): Dialect {
  const effort = effortOf(modelId, reasoning);
  return {
    // OpenAI refuses a pattern that looks ahead or names a Unicode class.
    schemas: { inWords: ["pattern"] },
    shape: (call, { cacheKey }) => ({
      ...call,
      // Responses treats a schema as strict unless told otherwise, which makes optional arguments required.
      tools: call.tools?.map((tool) => ({ ...tool, strict: false })),
      providerOptions: { openai: { store: false, promptCacheKey: cacheKey?.slice(-CACHE_KEY_LENGTH), ...effort } },
    }),
  };
}
