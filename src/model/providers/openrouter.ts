import type { MetadataExtractor } from "@ai-sdk/openai-compatible";
import type {
  JSONObject,
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  SharedV3ProviderMetadata,
} from "@ai-sdk/provider";
import type { Settings } from "../../config/settings.js";
import type { ReplyPart } from "../../session/format/content.js";
import { type Connection, cacheMark, cachePoints, type Dialect } from "../dialect.js";
import type { Endpoint } from "../families.js";
import type { Caching } from "../model.js";
import type { Fetch } from "../transport.js";
import { chatDialect, chatModel } from "./chat.js";

interface Chunk {
  choices?: { delta?: { reasoning_details?: JSONObject[] } }[];
}

/** Text and summaries arrive in pieces, and the signature with the last of them. */
function addDetail(details: JSONObject[], piece: JSONObject): void {
  const last = details.at(-1);
  const continues = last && last.type === piece.type && last.index === piece.index && !last.signature;
  if (!continues || piece.type === "reasoning.encrypted") {
    details.push({ ...piece });
    return;
  }
  for (const [name, value] of Object.entries(piece)) {
    if (name === "text" || name === "summary") last[name] = `${last[name] ?? ""}${value ?? ""}`;
    else last[name] = value ?? last[name];
  }
}

function isUnsigned({ type, format, signature }: JSONObject): boolean {
  return type === "reasoning.text" && String(format).startsWith("anthropic") && !signature;
}

/** OpenRouter carries every provider's signatures in `reasoning_details`, which the package ignores. */
const DETAILS: MetadataExtractor = {
  extractMetadata: async () => undefined,
  createStreamExtractor() {
    const details: JSONObject[] = [];
    return {
      processChunk(chunk): void {
        const pieces = (chunk as Chunk).choices?.[0]?.delta?.reasoning_details;
        if (Array.isArray(pieces)) for (const piece of pieces) addDetail(details, piece);
      },
      buildMetadata: () => ({ openrouter: { details: details.filter((detail) => !isUnsigned(detail)) } }),
    };
  },
};

function keepDetails(parts: ReplyPart[], metadata: SharedV3ProviderMetadata | undefined): ReplyPart[] {
  const details = metadata?.openrouter?.details;
  if (!Array.isArray(details) || details.length === 0) return parts;
  const provider = { openrouter: { details } };
  const [first, ...rest] = parts;
  return first?.type === "reasoning"
    ? [{ ...first, provider }, ...rest]
    : [{ type: "reasoning", text: "", provider }, ...parts];
}

function replayDetails(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role !== "assistant") return message;
  const details = message.content.map((part) => part.providerOptions?.openrouter?.details).find(Boolean);
  const content = message.content.filter((part) => part.type !== "reasoning");
  return { ...message, content, providerOptions: { openaiCompatible: details ? { reasoning_details: details } : {} } };
}

/** A mark must sit on a content part. The package spreads these options over the message or part that it writes. */
function mark(message: LanguageModelV3Message, caching: Caching): LanguageModelV3Message {
  const cache_control = cacheMark(caching);
  const asPart = (text: string): SharedV3ProviderMetadata => ({
    openaiCompatible: { content: [{ type: "text", text, cache_control }] },
  });
  if (message.role === "system") return { ...message, providerOptions: asPart(message.content) };
  if (message.role === "user") {
    const last = message.content.at(-1);
    if (!last) return message;
    const alone = last.type === "text" && message.content.length === 1;
    const providerOptions = alone ? asPart(last.text) : { openaiCompatible: { cache_control } };
    return { ...message, content: message.content.with(-1, { ...last, providerOptions }) };
  }
  const last = message.role === "tool" ? message.content.at(-1) : undefined;
  if (message.role !== "tool" || last?.type !== "tool-result") return message;
  if (last.output.type !== "text" && last.output.type !== "error-text") return message;
  return { ...message, content: message.content.with(-1, { ...last, providerOptions: asPart(last.output.value) }) };
}

function openRouterDialect(modelId: string, reasoning: Settings["reasoning"]): Dialect {
  const chat = chatDialect("openrouter", modelId, undefined);
  const effort = reasoning && { reasoning: { effort: reasoning === "off" ? "none" : reasoning } };
  return {
    ...chat,
    refusesPdf: false,
    complete: keepDetails,
    shape(call, caching): LanguageModelV3CallOptions {
      const shaped = chat.shape(call, caching);
      const points = modelId.includes("anthropic/") ? cachePoints(shaped.prompt, caching) : undefined;
      const prompt = shaped.prompt.map((message, at) =>
        points?.has(at) ? mark(message, caching) : replayDetails(message),
      );
      const openrouter = {
        ...shaped.providerOptions?.openrouter,
        ...effort,
        prompt_cache_key: caching.cacheKey?.slice(-64),
      };
      return { ...shaped, prompt, providerOptions: { openrouter } };
    },
  };
}

export async function connectOpenRouter(
  endpoint: Endpoint,
  reasoning: Settings["reasoning"],
  fetch: Fetch,
): Promise<Connection> {
  const model = await chatModel(endpoint, fetch, { metadataExtractor: DETAILS });
  return { model, dialect: openRouterDialect(endpoint.modelId, reasoning) };
}
