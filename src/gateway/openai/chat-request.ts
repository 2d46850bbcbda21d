import { z } from "zod";
import { type Sampling, ToolName, type TranscriptMessage } from "../../api/completion.js";
import type { Reply, ReplyRequest } from "./backend.js";
import {
  argsOf,
  attachmentOf,
  COMMON,
  DataUrl,
  FUNCTION,
  JSON_SCHEMA,
  only,
  toolSpecs,
  unlessDefault,
} from "./fields.js";
import { formatOf, toolChoiceOf } from "./sampling.js";

const TextPart = z.object({ type: z.literal("text"), text: z.string() });
const Text = z.union([z.string(), z.array(TextPart)]);
const UserPart = z.discriminatedUnion("type", [
  TextPart,
  z.object({ type: z.literal("image_url"), image_url: z.object({ url: DataUrl }) }),
  z.object({ type: z.literal("file"), file: z.object({ file_data: DataUrl, filename: z.string().nullish() }) }),
]);
const ToolCall = z.object({ id: z.string().min(1), function: z.object({ name: ToolName, arguments: z.string() }) });

/** Not strict: clients send back a reply with every field that they gave it. */
const Message = z.discriminatedUnion("role", [
  z.object({ role: z.enum(["system", "developer"]), content: Text }),
  z.object({ role: z.literal("user"), content: z.union([z.string(), z.array(UserPart)]), name: z.string().nullish() }),
  z.object({ role: z.literal("assistant"), content: Text.nullish(), tool_calls: z.array(ToolCall).nullish() }),
  z.object({ role: z.literal("tool"), content: Text, tool_call_id: z.string() }),
]);

const Penalty = z.number().min(-2).max(2).nullish();

/** Chat front ends offer these beside the usual sliders. No model is given them, and the answer says so. */
const HINTS = {
  reasoning_effort: z.string().nullish(),
  verbosity: z.string().nullish(),
  top_k: z.number().nullish(),
  min_p: z.number().nullish(),
  repeat_penalty: z.number().nullish(),
  repetition_penalty: z.number().nullish(),
};

const PARAMS: Record<keyof Sampling, string> = {
  temperature: "temperature",
  topP: "top_p",
  maxOutputTokens: "max_completion_tokens",
  stopSequences: "stop",
  seed: "seed",
  presencePenalty: "presence_penalty",
  frequencyPenalty: "frequency_penalty",
  responseFormat: "response_format",
  toolChoice: "tool_choice",
};

export const ChatRequest = z
  .strictObject({
    ...COMMON,
    ...HINTS,
    messages: z.array(Message).min(1),
    tools: z.array(z.object({ type: z.literal("function"), function: z.object(FUNCTION) })).nullish(),
    tool_choice: z
      .union([
        z.enum(["auto", "none", "required"]),
        z.object({ type: z.literal("function"), function: z.object({ name: ToolName }) }),
      ])
      .nullish(),
    response_format: z
      .discriminatedUnion("type", [
        z.object({ type: z.enum(["text", "json_object"]) }),
        z.object({ type: z.literal("json_schema"), json_schema: z.object(JSON_SCHEMA) }),
      ])
      .nullish(),
    max_tokens: z.int().positive().nullish(),
    max_completion_tokens: z.int().positive().nullish(),
    stop: z.union([z.string(), z.array(z.string())]).nullish(),
    seed: z.int().nullish(),
    presence_penalty: Penalty,
    frequency_penalty: Penalty,
    stream_options: z
      .strictObject({ include_usage: z.boolean().nullish(), include_obfuscation: only(false) })
      .nullish(),
    n: only(1),
    store: only(false),
    logprobs: only(false),
    logit_bias: only({}),
    modalities: only(["text"]),
  })
  .meta({ id: "ChatCompletionRequest" });
export type ChatRequest = z.infer<typeof ChatRequest>;

export function notAppliedOf(request: ChatRequest, { notApplied }: Reply): string[] {
  const hints = Object.keys(HINTS).filter((name) => Reflect.get(request, name));
  return [...hints, ...notApplied.map((setting) => PARAMS[setting])];
}

function messageOf(message: z.infer<typeof Message>): TranscriptMessage {
  const content = message.content ?? "";
  const parts = typeof content === "string" ? [{ type: "text" as const, text: content }] : content;
  const text = parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
  if (message.role === "tool") return { role: "tool", call: message.tool_call_id, text };
  if (message.role === "assistant") {
    const calls = message.tool_calls?.map(({ id, function: call }) => ({
      id,
      name: call.name,
      args: argsOf(call.arguments),
    }));
    return { role: "assistant", text, calls };
  }
  if (message.role !== "user") return { role: "system", text };
  const attachments = parts.flatMap((part) => {
    if (part.type === "image_url") return [attachmentOf(part.image_url.url)];
    return part.type === "file" ? [attachmentOf(part.file.file_data, part.file.filename)] : [];
  });
  return { role: "user", text: message.name ? `${message.name}: ${text}` : text, attachments };
}

export function chatCompletionRequest(request: ChatRequest): ReplyRequest {
  const { tool_choice: choice, response_format: format } = request;
  const tools = toolSpecs((request.tools ?? []).map((tool) => tool.function));
  const stops = [request.stop ?? []].flat();
  const sampling: Sampling = {
    temperature: unlessDefault(request.temperature, 1),
    topP: unlessDefault(request.top_p, 1),
    presencePenalty: unlessDefault(request.presence_penalty, 0),
    frequencyPenalty: unlessDefault(request.frequency_penalty, 0),
    maxOutputTokens: request.max_completion_tokens ?? request.max_tokens ?? undefined,
    stopSequences: stops.length > 0 ? stops : undefined,
    seed: request.seed ?? undefined,
    responseFormat: formatOf(format?.type === "json_schema" ? { type: format.type, ...format.json_schema } : format),
    toolChoice: toolChoiceOf(typeof choice === "string" ? choice : choice?.function, tools),
  };
  return {
    model: request.model,
    messages: request.messages.map(messageOf),
    tools,
    sampling,
    cacheKey: request.prompt_cache_key ?? undefined,
    oneCall: request.parallel_tool_calls === false,
  };
}
