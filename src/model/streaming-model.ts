import type { LanguageModelV3, LanguageModelV3Prompt, LanguageModelV3Usage } from "@ai-sdk/provider";
import { merged } from "../base/merged.js";
import type { Settings } from "../config/settings.js";
import { textTokens } from "../session/context/tokens.js";
import type { ModelFailure, ReplyPart, ToolSpec, Usage } from "../session/format/content.js";
import { attempt, type StreamEnd } from "./attempt.js";
import type { Price } from "./catalogue.js";
import type { Call, Dialect } from "./dialect.js";
import { classify, isGuardrail, type Origin, reachedServer } from "./failure.js";
import { outcomeOf } from "./finish.js";
import type { Model, ModelOutcome, ModelRequest } from "./model.js";
import { ReplyBuilder } from "./reply-builder.js";
import { NO_TOOL, ToolOffer } from "./tool-offer.js";
import type { ModelWindow } from "./window.js";

interface Spec {
  id: string;
  model: LanguageModelV3;
  dialect: Dialect;
  window: ModelWindow;
  compactAt: number | undefined;
  price: Price | undefined;
  /** Whether each reply says what it cost. */
  reportsCost?: boolean;
  origin: Origin;
  settings: Settings;
}

/** A request that is refused for its form costs nothing, so it goes again at once in the form that the server names. */
const RESENDS = 2;
const LONGEST_REPLY = 32_000;

const IMAGES = new Set(["image/png", "image/jpeg", "image/gif", "image/webp"]);

/** The smallest request that shows whether a server takes a list of tools. */
const TRIAL: Pick<ModelRequest, "prompt" | "sampling" | "cache"> = {
  prompt: [{ role: "user", content: [{ type: "text", text: "Reply with OK." }] }],
  sampling: { maxOutputTokens: 16 },
  cache: "none",
};

function amount(value: unknown): number | undefined {
  return typeof value === "number" && Number.isFinite(value) && value >= 0 ? value : undefined;
}

function usageOf(
  reported: LanguageModelV3Usage | undefined,
  { price, id, settings }: Spec,
  request: ModelRequest,
): Usage {
  const prompt = reported?.inputTokens;
  const cacheRead = amount(prompt?.cacheRead) ?? 0;
  const cacheWrite = amount(prompt?.cacheWrite) ?? 0;
  const input = Math.max(amount(prompt?.total) ?? 0, (amount(prompt?.noCache) ?? 0) + cacheRead + cacheWrite);
  const tokens = { input, output: amount(reported?.outputTokens?.total) ?? 0, cacheRead, cacheWrite };
  const billed = id in settings.prices ? undefined : amount(reported?.raw?.cost);
  return merged(tokens, { cost: billed ?? price?.(tokens, request.cache === "long") ?? 0 });
}

function holdsMedia(prompt: LanguageModelV3Prompt): boolean {
  return prompt.some(
    ({ content }) =>
      typeof content !== "string" &&
      content.some((part) => part.type === "file" || (part.type === "tool-result" && part.output.type === "content")),
  );
}

/** It leans high, and leaves out the bytes of files. */
function roughTokens({ prompt, tools }: ModelRequest): number {
  return textTokens(JSON.stringify([prompt, tools], (key, value) => (key === "data" ? undefined : value)));
}

/** A stream that breaks reports no usage, but the provider may bill all that it read and wrote. */
function lostUsage(ending: StreamEnd, request: ModelRequest, parts: ReplyPart[], { price }: Spec): Usage | undefined {
  if (ending.kind !== "cut" && ending.kind !== "stalled" && parts.length === 0) return undefined;
  const written = parts.map((part) => (part.type === "call" ? JSON.stringify(part.args) : part.text)).join("");
  const tokens = { input: roughTokens(request), output: textTokens(written), cacheRead: 0, cacheWrite: 0 };
  return { ...tokens, cost: price?.(tokens, false) ?? 0 };
}

/** A `Model` over an AI SDK language model. */
export function streamingModel(spec: Spec): Model {
  const { id, model, dialect, window, settings } = spec;
  const offer = new ToolOffer(dialect.schemas);
  let wasReached = false;

  function callOf(request: ModelRequest): Call {
    const { prompt, tools, sampling } = request;
    const left = dialect.fillsWindow ? Math.min(window.size - roughTokens(request), LONGEST_REPLY) : 0;
    const most = Math.max(window.maxOutput, left);
    const call: Call = merged(sampling, { prompt, maxOutputTokens: Math.min(sampling?.maxOutputTokens ?? most, most) });
    if (tools.length > 0) return merged(call, { tools: tools.map((tool) => offer.fit(tool)) });
    const holdsCalls = prompt.some((message) => message.role === "tool");
    return holdsCalls ? { ...call, tools: [offer.fit(NO_TOOL)], toolChoice: { type: "none" } } : call;
  }

  function failureOf(ending: StreamEnd, request: ModelRequest): ModelFailure {
    if (ending.kind === "error") {
      const failure = classify(ending.error, spec.origin, holdsMedia(request.prompt));
      const isOwn = failure.kind === "transient" && spec.origin.server === undefined && !ending.opened;
      if (isOwn && isGuardrail(ending.error)) return { kind: "refused", guardrail: true, message: failure.message };
      return wasReached || failure.kind !== "transient" ? failure : { ...failure, unreachable: true };
    }
    const what =
      ending.kind === "stalled"
        ? `sent nothing for ${settings.stallMs / 1000} s`
        : "stopped before its reply was complete";
    return { kind: "transient", message: `The model ${id} ${what}.` };
  }

  async function send(request: ModelRequest): Promise<ModelOutcome> {
    try {
      const reply = new ReplyBuilder(request, settings.limits.jsonDepth, dialect.thinkTags === true);
      const ending = await attempt(model, dialect.shape(callOf(request), request), reply, request, settings.stallMs);
      if (ending.kind === "aborted") return { kind: "aborted", text: reply.text() };
      wasReached ||= ending.kind !== "error" || ending.opened || reachedServer(ending.error);
      if (ending.kind !== "finished") {
        const usage = lostUsage(ending, request, reply.parts(), spec);
        return { kind: "failure", failure: failureOf(ending, request), usage };
      }
      const { usage, providerMetadata } = ending.finish;
      const streamed = reply.parts();
      const parts = dialect.complete?.(streamed, providerMetadata) ?? streamed;
      return outcomeOf(id, ending.finish, parts, usageOf(usage, spec, request));
    } catch (error) {
      return { kind: "failure", failure: { ...classify(error, spec.origin, false), kind: "rejected" } };
    }
  }

  function withoutRefusedTools(request: ModelRequest): ModelRequest {
    const tools = request.tools.filter((tool) => {
      const refusal = offer.refusalOf(tool);
      if (refusal) request.onWarning?.(`The tool ${tool.name} is left out, because its schema was refused. ${refusal}`);
      return refusal === undefined;
    });
    return { ...request, tools };
  }

  async function refuses(tools: readonly ToolSpec[], signal: AbortSignal): Promise<boolean> {
    const outcome = await send({ ...TRIAL, tools, signal });
    return outcome.kind === "failure" && outcome.failure.kind === "rejected";
  }

  async function generate(given: ModelRequest, resendsLeft: number): Promise<ModelOutcome> {
    const request = withoutRefusedTools(given);
    const outcome = await send(request);
    if (outcome.kind !== "failure") return outcome;
    const { kind, message } = outcome.failure;
    // Each round leaves out at least one tool, so this ends.
    if (kind === "rejected" && (await offer.learn(message, request.tools, (tools) => refuses(tools, request.signal)))) {
      return generate(given, resendsLeft);
    }
    // The room asked for the reply counts toward a limit, and may be all that was too much.
    const fitsNow =
      kind === "overflow" && window.learn(message) && roughTokens(request) + window.maxOutput < window.size;
    return resendsLeft > 0 && (fitsNow || dialect.learn?.(message)) ? generate(given, resendsLeft - 1) : outcome;
  }

  /** The request was sized while the server was down, and Ollama cuts one that is too long without a word. */
  async function generateOnceMeasured(request: ModelRequest): Promise<ModelOutcome> {
    await window.measure(true, request.signal);
    const warning = window.warning(id);
    if (warning) request.onWarning?.(warning);
    if (roughTokens(request) <= window.size) {
      const outcome = await generate(request, RESENDS);
      if (outcome.kind === "reply") await window.settle(request.signal);
      return outcome;
    }
    const message = `The request is longer than the window of ${id}, which is ${window.size} tokens.`;
    return { kind: "failure", failure: { kind: "overflow", message } };
  }

  return {
    id,
    get window(): number {
      return window.size;
    },
    get maxOutput(): number {
      return window.maxOutput;
    },
    compactAt: spec.compactAt,
    mediaLimits: dialect.mediaLimits,
    priced: spec.price !== undefined || spec.reportsCost === true,
    accepts: (mediaType) => IMAGES.has(mediaType) || (mediaType === "application/pdf" && !dialect.refusesPdf),
    async measure(mayLoad, signal): Promise<string | undefined> {
      await window.measure(mayLoad, signal);
      return window.warning(id);
    },
    generate: (request) => (window.isPending ? generateOnceMeasured(request) : generate(request, RESENDS)),
  };
}
