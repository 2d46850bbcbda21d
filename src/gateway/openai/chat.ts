import { randomBytes } from "node:crypto";
import { z } from "zod";
import { streamedText } from "../../api/completion.js";
import { callsOf } from "../../session/format/calls.js";
import { JsonObject, type Usage } from "../../session/format/content.js";
import type { Frame } from "../event-stream.js";
import { callerHeld, modelId, type Reply, shortfallFields, unixTime } from "./backend.js";
import { ChatRequest, chatCompletionRequest, notAppliedOf } from "./chat-request.js";
import { type App, type Call, route, streamOf } from "./http.js";

const Stamp = z.object({ id: z.string(), created: z.number(), model: z.string() });
type Stamp = z.infer<typeof Stamp>;

const ChatCompletion = Stamp.extend({
  object: z.literal("chat.completion"),
  choices: z.array(z.looseObject({ index: z.number(), message: JsonObject, finish_reason: z.string() })),
  usage: JsonObject,
  not_applied: z.array(z.string()).optional().describe("The parameters that were asked for and not applied."),
  warnings: z.array(z.string()).optional().describe("Such as a tool that was left out, or a window that is too small."),
}).meta({ id: "ChatCompletion" });

function usageOf({ input, output, cacheRead }: Usage): JsonObject {
  return {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cacheRead },
  };
}

function finishReason({ finish }: Reply): string {
  return { stop: "stop", other: "stop", calls: "tool_calls", length: "length", filtered: "content_filter" }[finish];
}

function toolCalls({ parts }: Reply): JsonObject[] {
  return callsOf(parts).map(({ nativeId, name, args, unparsed }) => ({
    id: nativeId,
    type: "function",
    function: { name, arguments: unparsed ?? JSON.stringify(args) },
  }));
}

function completionOf(stamp: Stamp, request: ChatRequest, reply: Reply): z.infer<typeof ChatCompletion> {
  const calls = toolCalls(reply);
  const text = streamedText(reply.parts);
  const said = calls.length > 0 ? { content: text || null, tool_calls: calls } : { content: text };
  const message = { role: "assistant", refusal: null, ...said };
  return {
    ...stamp,
    object: "chat.completion",
    choices: [{ index: 0, message, logprobs: null, finish_reason: finishReason(reply) }],
    usage: usageOf(reply.usage),
    ...shortfallFields(notAppliedOf(request, reply), reply),
  };
}

function frame(data: object): Frame {
  return { data: JSON.stringify(data) };
}

async function* chunksOf(
  stamp: Stamp,
  pieces: AsyncIterable<string | Reply>,
  request: ChatRequest,
): AsyncGenerator<Frame> {
  const withUsage = request.stream_options?.include_usage === true;
  const common = { ...stamp, object: "chat.completion.chunk", ...(withUsage && { usage: null }) };
  const chunk = (delta: object, finish_reason: string | null = null, more: object = {}): Frame =>
    frame({ ...common, ...more, choices: [{ index: 0, delta, logprobs: null, finish_reason }] });
  let begun = false;
  for await (const piece of pieces) {
    if (!begun) yield chunk({ role: "assistant", content: "" });
    begun = true;
    if (typeof piece === "string") {
      yield chunk({ content: piece });
      continue;
    }
    for (const [index, call] of toolCalls(piece).entries()) yield chunk({ tool_calls: [{ index, ...call }] });
    yield chunk({}, finishReason(piece), shortfallFields(notAppliedOf(request, piece), piece));
    if (withUsage) yield frame({ ...common, choices: [], usage: usageOf(piece.usage) });
  }
  yield { data: "[DONE]" };
}

async function complete(call: Call, request: ChatRequest): Promise<unknown> {
  const model = modelId(call.sessions.catalog, request.model);
  const stamp = { id: `chatcmpl-${randomBytes(12).toString("hex")}`, created: unixTime(), model };
  const pieces = callerHeld(call, chatCompletionRequest(request));
  if (request.stream) return streamOf(call, chunksOf(stamp, pieces, request), frame);
  for await (const piece of pieces) if (typeof piece !== "string") return completionOf(stamp, request, piece);
  throw new Error("The model's pieces ended with no reply.");
}

export function chatRoutes(app: App): void {
  route(app, "post", "/v1/chat/completions", {
    summary: "Answer a conversation that the caller holds",
    body: ChatRequest,
    answer: ChatCompletion,
    streams: true,
    handle: (call, { body }) => complete(call, body),
  });
}
