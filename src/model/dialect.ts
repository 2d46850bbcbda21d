import type { LanguageModelV3CallOptions, LanguageModelV3Prompt, SharedV3ProviderMetadata } from "@ai-sdk/provider";
import type { MediaLimits } from "../session/context/media.js";
import type { ReplyPart } from "../session/format/content.js";
import type { Caching } from "./model.js";
import type { SchemaRules } from "./tool-schema.js";

export type Call = LanguageModelV3CallOptions & { maxOutputTokens: number };

/** What one provider needs beyond what its AI SDK package does. */
export interface Dialect {
  /** Returns a changed copy. The prompt's messages are shared with later requests. */
  shape(call: Call, caching: Caching): LanguageModelV3CallOptions;
  /** Keeps provider data that arrives only with a reply's finish part. */
  complete?(parts: ReplyPart[], metadata: SharedV3ProviderMetadata | undefined): ReplyPart[];
  /** Learns from a provider's refusal. True when `shape` will now send the request differently. */
  learn?(refusal: string): boolean;
  refusesPdf?: boolean;
  mediaLimits?: MediaLimits;
  /** Without these, tools' schemas go as they are. */
  schemas?: SchemaRules;
  /** Reasoning may come in the text, between `<think>` tags. */
  thinkTags?: boolean;
  /** A reply may ask for all that the prompt leaves of the window, since the server refuses no amount. */
  fillsWindow?: boolean;
}

/**
 * The messages that end a cached prefix: the instructions, the previous request, and this one. Anthropic looks back
 * only 20 blocks from a mark, so without the second one a reply with many calls would miss the cache.
 */
export function cachePoints(prompt: LanguageModelV3Prompt, { cache }: Caching): Set<number> {
  if (cache === "none") return new Set();
  const instructions = prompt.findIndex((message) => message.role !== "system") - 1;
  const previous = prompt.findLastIndex((message) => message.role === "assistant") - 1;
  return new Set([instructions, previous, prompt.length - 1].filter((at) => at >= 0));
}

/** Anthropic's `cache_control`, which OpenRouter passes on. */
export function cacheMark({ cache }: Caching): { type: "ephemeral"; ttl?: "1h" } {
  return cache === "long" ? { type: "ephemeral", ttl: "1h" } : { type: "ephemeral" };
}
