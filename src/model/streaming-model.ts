import type { LanguageModelV3FunctionTool, LanguageModelV3Prompt, LanguageModelV3Usage } from "@ai-sdk/provider";
import type { Settings } from "../config/settings.js";
import type { Finish, ModelFailure, Usage } from "../session/format/content.js";
import { attempt, type StreamEnd } from "./attempt.js";
import type { Price } from "./catalogue.js";
import type { Call, Connection } from "./dialect.js";
import { classify, type Origin } from "./failure.js";
import type { Model, ModelOutcome, ModelRequest } from "./model.js";
import { ReplyBuilder } from "./reply-builder.js";

interface Spec extends Connection {
  id: string;
  window: number;
  maxOutput: number;
  price: Price | undefined;
  /** Whether each reply says what it cost. */
  reportsCost?: boolean;
  origin: Origin;
  settings: Settings;
}

/** A request that is refused for its form costs nothing, so it goes again at once in the form that the server names. */
const RESENDS = 2;

const IMAGES = new Set(["image/png", "image/jpeg", "image/gif", "image/webp"]);

const FINISHES: Record<string, Finish> = { stop: "stop", length: "length", "content-filter": "filtered" };

/** Some servers refuse a history that holds calls unless the request lists a tool. */
const NO_TOOL: LanguageModelV3FunctionTool = {
  type: "function",
  name: "no_tool",
  description: "No tool is available. Never call this.",
  inputSchema: { type: "object", properties: {} },
};

function callOf({ prompt, tools, sampling }: ModelRequest, maxOutput: number): Call {
  const call: Call = {
    ...sampling,
    prompt,
    maxOutputTokens: Math.min(sampling?.maxOutputTokens ?? maxOutput, maxOutput),
  };
  if (tools.length > 0) {
    call.tools = tools.map(({ name, description, parameters }) => ({
      type: "function",
      name,
      description,
      inputSchema: parameters,
    }));
  } else if (prompt.some((message) => message.role === "tool")) {
    call.tools = [NO_TOOL];
    call.toolChoice = { type: "none" };
  }
  return call;
}

function amount(value: unknown): number | undefined {
  return typeof value === "number" && Number.isFinite(value) && value >= 0 ? value : undefined;
}

function usageOf(reported: LanguageModelV3Usage | undefined, price: Price | undefined): Usage {
  const prompt = reported?.inputTokens;
  const cacheRead = amount(prompt?.cacheRead) ?? 0;
  const cacheWrite = amount(prompt?.cacheWrite) ?? 0;
  const input = Math.max(amount(prompt?.total) ?? 0, (amount(prompt?.noCache) ?? 0) + cacheRead + cacheWrite);
  const tokens = { input, output: amount(reported?.outputTokens?.total) ?? 0, cacheRead, cacheWrite };
  return { ...tokens, cost: amount(reported?.raw?.cost) ?? price?.(tokens) ?? 0 };
}

function holdsMedia(prompt: LanguageModelV3Prompt): boolean {
  return prompt.some(
    ({ content }) =>
      typeof content !== "string" &&
      content.some((part) => part.type === "file" || (part.type === "tool-result" && part.output.type === "content")),
  );
}

/** A `Model` over an AI SDK language model. */
export function streamingModel(spec: Spec): Model {
  const { id, model, dialect, window, maxOutput, price, settings } = spec;

  function failureOf(ending: StreamEnd, request: ModelRequest): ModelFailure {
    if (ending.kind === "error") return classify(ending.error, spec.origin, holdsMedia(request.prompt));
    if (ending.kind === "unsupported") {
      return { kind: "rejected", message: `The model ${id} does not support \`${ending.setting}\`. Leave it out.` };
    }
    const what =
      ending.kind === "stalled"
        ? `sent nothing for ${settings.stallMs / 1000} s`
        : "stopped before its reply was complete";
    return { kind: "transient", message: `The model ${id} ${what}.` };
  }

  async function send(request: ModelRequest, resendsLeft: number): Promise<ModelOutcome> {
    try {
      const reply = new ReplyBuilder(settings.limits.jsonDepth, request.onDelta);
      const call = dialect.shape(callOf(request, maxOutput), request.cacheKey);
      const ending = await attempt(model, call, reply, request.signal, settings.stallMs);
      if (ending.kind === "aborted") return { kind: "aborted", text: reply.text() };
      if (ending.kind !== "finished") {
        const failure = failureOf(ending, request);
        const reshaped = resendsLeft > 0 && dialect.learn?.(failure.message);
        return reshaped ? send(request, resendsLeft - 1) : { kind: "failure", failure };
      }
      const { finishReason, usage, providerMetadata } = ending.finish;
      const streamed = reply.parts();
      const parts = dialect.complete?.(streamed, providerMetadata) ?? streamed;
      const stated = FINISHES[finishReason.unified] ?? "other";
      const calls = (stated === "stop" || stated === "other") && parts.some((part) => part.type === "call");
      return { kind: "reply", parts, finish: calls ? "calls" : stated, usage: usageOf(usage, price) };
    } catch (error) {
      return { kind: "failure", failure: { ...classify(error, spec.origin, false), kind: "rejected" } };
    }
  }

  return {
    id,
    window,
    maxOutput,
    priced: price !== undefined || spec.reportsCost === true,
    accepts: (mediaType) => IMAGES.has(mediaType) || (mediaType === "application/pdf" && !dialect.refusesPdf),
    generate: (request) => send(request, RESENDS),
  };
}
