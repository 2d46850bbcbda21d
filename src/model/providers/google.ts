import type { JSONObject } from "@ai-sdk/provider";
import type { Settings } from "../../config/settings.js";
import type { Dialect } from "../dialect.js";

const BUDGETS = { low: 2048, medium: 8192, high: 20_000 };
/** Gemini 2.5 Pro can't stop thinking altogether. */
const LEAST_PRO_BUDGET = 128;
/** As base64, this stays within the 20 MB that every Gemini model takes in one request. */
const INLINE_BYTES = 14_000_000;

function thinkingConfig(modelId: string, reasoning: NonNullable<Settings["reasoning"]>): JSONObject {
  const includeThoughts = reasoning !== "off";
  if (!modelId.includes("gemini-2")) return { includeThoughts, thinkingLevel: reasoning === "off" ? "low" : reasoning };
  const least = modelId.includes("pro") ? LEAST_PRO_BUDGET : 0;
  return { includeThoughts, thinkingBudget: reasoning === "off" ? least : BUDGETS[reasoning] };
}

/** The package keeps each signature on its part, and gives other models' calls `skip_thought_signature_validator`. */
export function googleDialect(modelId: string, reasoning: Settings["reasoning"]): Dialect {
  const providerOptions = reasoning && { google: { thinkingConfig: thinkingConfig(modelId, reasoning) } };
  return {
    schemas: { typed: true },
    mediaLimits: { request: INLINE_BYTES, image: INLINE_BYTES },
    shape: (call) => ({ ...call, providerOptions }),
  };
}
