import type { OpenAICompatibleProviderSettings } from "@ai-sdk/openai-compatible";
import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
} from "@ai-sdk/provider";
import type { Settings } from "../../config/settings.js";
import type { JsonObject, ReplyPart } from "../../session/format/content.js";
import type { Connection, Dialect } from "../dialect.js";
import type { Endpoint } from "../families.js";
import type { Fetch } from "../transport.js";
import { type ReasoningField, withStrictStreams } from "./chat-stream.js";

const LIFTED = '<perdure kind="files">These files belong to the tool results above.</perdure>';
const BRIDGE: LanguageModelV3Message = { role: "assistant", content: [{ type: "text", text: "I have the results." }] };

/** Refusals that show what a server wants. Nothing else tells one Chat Completions server from another. */
const LESSONS = [
  ["alternate", /role '?user'? after role '?tool|roles must alternate|successive user/i],
  ["completionTokens", /max_tokens.{0,80}max_completion_tokens/i],
] as const;

/** A Chat Completions result is text only, so its images follow in a user message. */
export function liftResultMedia(prompt: LanguageModelV3Prompt): LanguageModelV3Prompt {
  let files: LanguageModelV3FilePart[] = [];
  return prompt.flatMap((message, at): LanguageModelV3Message[] => {
    if (message.role !== "tool") return [message];
    const content = message.content.map((part) => {
      if (part.type !== "tool-result" || part.output.type !== "content") return part;
      const texts: string[] = [];
      for (const item of part.output.value) {
        if (item.type === "text") texts.push(item.text);
        if (item.type === "image-data" || item.type === "file-data") files.push({ ...item, type: "file" });
      }
      return { ...part, output: { type: "text" as const, value: texts.join("\n") || "The file follows." } };
    });
    if (files.length === 0 || prompt[at + 1]?.role === "tool") return [{ ...message, content }];
    const lifted: LanguageModelV3Message = { role: "user", content: [{ type: "text", text: LIFTED }, ...files] };
    files = [];
    return [{ ...message, content }, lifted];
  });
}

/** Text-only servers take a string, and refuse a list of parts. */
function joinText(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role !== "user" || message.content.length < 2) return message;
  const texts = message.content.flatMap((part) => (part.type === "text" ? [part.text] : []));
  if (texts.length < message.content.length) return message;
  return { ...message, content: [{ type: "text", text: texts.join("\n") }] };
}

/** For servers that take a user message only after the assistant's. */
function alternate(prompt: LanguageModelV3Prompt): LanguageModelV3Prompt {
  const turns: LanguageModelV3Prompt = [];
  for (const message of prompt) {
    const last = turns.at(-1);
    if (message.role === "user" && last?.role === "user") {
      turns[turns.length - 1] = { ...last, content: [...last.content, ...message.content] };
      continue;
    }
    if (message.role === "user" && last?.role === "tool") turns.push(BRIDGE);
    turns.push(message);
  }
  return turns;
}

/** The package files Gemini's signature under the server's name, but looks for it under `google`. */
function refileSignature(part: ReplyPart): ReplyPart {
  const signed = Object.values(part.provider ?? {}).find((data) => data.thoughtSignature !== undefined);
  return signed ? { ...part, provider: { google: signed } } : part;
}

/** Ollama and others ignore reasoning in the field where the package puts it. */
function withReasoningIn(field: ReasoningField, body: JsonObject): JsonObject {
  if (field === "reasoning_content") return body;
  const messages = (body.messages as JsonObject[]).map(({ reasoning_content, ...message }) => ({
    ...message,
    reasoning: reasoning_content,
  }));
  return { ...body, messages };
}

export function chatDialect(family: string, modelId: string, reasoning: Settings["reasoning"]): Dialect {
  const learnt = new Set<(typeof LESSONS)[number][0]>();
  const reasoningEffort = reasoning === "off" ? "none" : reasoning;
  return {
    refusesPdf: true,
    thinkTags: true,
    fillsWindow: family === "ollama",
    // Local servers turn a schema into a grammar, and fail on many patterns. Gemini keeps its rules behind a proxy.
    schemas: { inWords: ["pattern"], typed: modelId.includes("gemini") },
    shape(call): LanguageModelV3CallOptions {
      const lifted = liftResultMedia(call.prompt);
      const prompt = (learnt.has("alternate") ? alternate(lifted) : lifted).map(joinText);
      if (!learnt.has("completionTokens")) {
        return { ...call, prompt, providerOptions: reasoningEffort && { [family]: { reasoningEffort } } };
      }
      const options = { reasoningEffort, max_completion_tokens: call.maxOutputTokens };
      return { ...call, prompt, maxOutputTokens: undefined, providerOptions: { [family]: options } };
    },
    complete: (parts) => parts.map(refileSignature),
    learn(refusal): boolean {
      const lesson = LESSONS.find(([, signal]) => signal.test(refusal));
      if (lesson) learnt.add(lesson[0]);
      return lesson !== undefined;
    },
  };
}

export async function chatModel(
  { family, modelId, baseUrl, key, headers }: Endpoint,
  fetch: Fetch,
  extra: Partial<OpenAICompatibleProviderSettings> = {},
): Promise<LanguageModelV3> {
  const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
  const { origin, pathname, search, searchParams } = new URL(baseUrl);
  // A server reads reasoning from the field in which it writes it.
  let field: ReasoningField = family === "ollama" ? "reasoning" : "reasoning_content";
  return createOpenAICompatible({
    name: family,
    baseURL: origin + pathname,
    queryParams: search === "" ? undefined : Object.fromEntries(searchParams),
    apiKey: key?.value,
    headers,
    fetch: withStrictStreams(fetch, (used) => {
      field = used;
    }),
    transformRequestBody: (body) => withReasoningIn(field, body),
    includeUsage: true,
    supportsStructuredOutputs: true,
    ...extra,
  }).chatModel(modelId);
}

export async function connectChat(
  endpoint: Endpoint,
  reasoning: Settings["reasoning"],
  fetch: Fetch,
): Promise<Connection> {
  return {
    model: await chatModel(endpoint, fetch),
    dialect: chatDialect(endpoint.family, endpoint.modelId, reasoning),
  };
}
