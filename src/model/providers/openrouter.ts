import type {
  JSONObject,
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  SharedV3ProviderMetadata,
} from "@ai-sdk/provider";
import type { Settings } from "../../config/settings.js";
import type { ReplyPart } from "../../session/format/content.js";
import { cacheMark, cachePoints, type Dialect } from "../dialect.js";
import { chatDialect } from "./chat.js";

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

/** OpenRouter carries every provider's signatures in `reasoning_details`. */
function keepDetails(parts: ReplyPart[], metadata: SharedV3ProviderMetadata | undefined): ReplyPart[] {
  const joined: JSONObject[] = [];
  for (const piece of (metadata?.chat?.details ?? []) as JSONObject[]) addDetail(joined, piece);
  const details = joined.filter((detail) => !isUnsigned(detail));
  if (details.length === 0) return parts;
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
  return { ...message, content, providerOptions: { chat: { reasoning_details: details } } };
}

export function openRouterDialect(modelId: string, reasoning: Settings["reasoning"]): Dialect {
  const chat = chatDialect("openrouter", modelId, undefined);
  const effort = reasoning && { reasoning: { effort: reasoning === "off" ? "none" : reasoning } };
  return {
    ...chat,
    refusesPdf: false,
    complete: keepDetails,
    shape(call, caching): LanguageModelV3CallOptions {
      const shaped = chat.shape(call, caching);
      const points = modelId.includes("anthropic/") ? cachePoints(shaped.prompt, caching) : undefined;
      const providerOptions = { chat: { cache_control: cacheMark(caching) } };
      const prompt = shaped.prompt.map((message, at) =>
        points?.has(at) && message.role !== "assistant" ? { ...message, providerOptions } : replayDetails(message),
      );
      const fields = { ...shaped.providerOptions?.chat, ...effort, prompt_cache_key: caching.cacheKey?.slice(-64) };
      return { ...shaped, prompt, providerOptions: { chat: fields } };
    },
  };
}
