import type { LanguageModelV3 } from "@ai-sdk/provider";
import type { Settings } from "../../config/settings.js";
import type { Dialect } from "../dialect.js";
import type { Endpoint, FamilyName } from "../families.js";
import type { Transport } from "../transport.js";
import { anthropicDialect } from "./anthropic.js";
import { chatDialect } from "./chat.js";
import { googleDialect } from "./google.js";
import { openAiDialect } from "./openai.js";
import { openRouterDialect } from "./openrouter.js";

export function dialectOf(family: FamilyName, modelId: string, reasoning: Settings["reasoning"]): Dialect {
  if (family === "anthropic") return anthropicDialect(modelId, reasoning);
  if (family === "openai") return openAiDialect(modelId, reasoning);
  if (family === "google") return googleDialect(modelId, reasoning);
  if (family === "openrouter") return openRouterDialect(modelId, reasoning);
  return chatDialect(family, modelId, reasoning);
}

/** Loads only the client of the endpoint's own family. */
export async function clientOf(endpoint: Endpoint, { fetch, post }: Transport): Promise<LanguageModelV3> {
  const { family, modelId, baseUrl, key, headers } = endpoint;
  const credential = key?.name === "ANTHROPIC_AUTH_TOKEN" ? { authToken: key.value } : { apiKey: key?.value };
  const options = { baseURL: baseUrl, headers, fetch, ...credential };
  if (family === "anthropic") return (await import("@ai-sdk/anthropic")).createAnthropic(options)(modelId);
  if (family === "openai") return (await import("@ai-sdk/openai")).createOpenAI(options).responses(modelId);
  if (family === "google") return (await import("@ai-sdk/google")).createGoogleGenerativeAI(options)(modelId);
  return (await import("./chat-model.js")).chatModel(endpoint, post);
}
