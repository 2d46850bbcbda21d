import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { LanguageModelV3 } from "@ai-sdk/provider";
import { z } from "zod";
import { PerdureError } from "../../base/errors.js";
import { validate } from "../../base/validate.js";
import { loadSettings } from "../../config/load.js";
import type { Settings } from "../../config/settings.js";
import { CONNECT_ADVICE } from "../../model/advice.js";
import type { Model, ModelOutcome, Sampling } from "../../model/model.js";
import { createModels } from "../../model/models.js";
import { callsOf } from "../../session/format/calls.js";
import { type Finish, JsonObject, type ReplyPart, type ToolSpec, type Usage } from "../../session/format/content.js";
import { backoffMs } from "../../session/policy/status.js";
import { checkSizes, type MessageOf, promptOf, TranscriptMessage } from "./transcript.js";

export type { TranscriptMessage };

export const ToolName = z.string().regex(/^[\w-]{1,64}$/, "must be 1 to 64 letters, digits, _ or -");

export function hasUniqueNames(tools: readonly { name: string }[]): boolean {
  return new Set(tools.map(({ name }) => name)).size === tools.length;
}

export interface CallerHeldRequest {
  messages: readonly TranscriptMessage[];
  /** The caller's own. Their calls come back in the reply. */
  tools?: readonly ToolSpec[];
  signal?: AbortSignal;
  /** Gets the reply's text as it is written. */
  onText?: (text: string) => void;
}

/** A reply's text exactly as its deltas spelt it. */
export function streamedText(parts: readonly ReplyPart[]): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

/** One attempt at the next reply. It stores nothing and runs no tool. Calls get new ids, since providers' repeat. */
export async function answer(
  model: Model,
  settings: Settings,
  request: CallerHeldRequest & { sampling?: Sampling; cacheKey?: string },
): Promise<ModelOutcome> {
  const { messages, tools = [], signal = new AbortController().signal, onText, sampling, cacheKey } = request;
  checkSizes(messages, settings.limits);
  const outcome = await model.generate({
    prompt: promptOf(settings.instructions, messages, model),
    tools,
    signal,
    sampling,
    cacheKey,
    onDelta: onText && (({ kind, text }) => kind === "text" && onText(text)),
  });
  if (outcome.kind !== "reply") return outcome;
  const parts = outcome.parts.map((part) =>
    part.type === "call" ? { ...part, nativeId: `call_${randomBytes(12).toString("hex")}` } : part,
  );
  return { ...outcome, parts };
}

export interface CompleteOptions extends CallerHeldRequest {
  /** Such as `anthropic/claude-sonnet-4-5`, or an AI SDK language model. The default is the configured one. */
  model?: string | LanguageModelV3;
  /** They go in front of the messages. The default is the configured ones. */
  instructions?: string;
}

export interface Completion {
  /** Append it to the messages, then a `tool` message for each of its calls. */
  message: MessageOf<"assistant">;
  finish: Finish;
  usage: Usage;
}

const Options = z.strictObject({
  messages: z.array(TranscriptMessage),
  tools: z
    .array(z.strictObject({ name: ToolName, description: z.string(), parameters: JsonObject }))
    .refine(hasUniqueNames, "must have different names")
    .optional(),
  signal: z.instanceof(AbortSignal).optional(),
  onText: z.custom((value) => typeof value === "function", "must be a function").optional(),
  model: z.unknown().optional(),
  instructions: z.string().optional(),
});

function completionOf({ parts, finish, usage }: Extract<ModelOutcome, { kind: "reply" }>): Completion {
  const calls = callsOf(parts).map(({ nativeId, name, args }) => ({ id: nativeId, name, args }));
  return {
    message: { role: "assistant", text: streamedText(parts), ...(calls.length > 0 && { calls }) },
    finish,
    usage,
  };
}

/**
 * The next reply in a conversation that the caller holds. No store is opened and no tool is run. A passing failure is
 * retried, unless `onText` has already had a part of the reply.
 */
export async function complete(options: CompleteOptions): Promise<Completion> {
  validate(Options, options, "options");
  const { model: given, instructions, signal, onText } = options;
  const settings = loadSettings({ instructions, model: typeof given === "string" ? given : undefined }, process.env);
  const models = createModels(settings, given === undefined || typeof given === "string" ? [] : [given]);
  if (models.defaultId === undefined) throw new PerdureError("invalid", `No model is configured. ${CONNECT_ADVICE}`);
  const model = await models.get(models.defaultId);
  let begun = false;
  function pass(text: string): void {
    begun = true;
    onText?.(text);
  }
  for (let failures = 1; ; failures++) {
    const outcome = await answer(model, settings, { ...options, onText: onText && pass });
    if (outcome.kind === "reply") return completionOf(outcome);
    if (outcome.kind === "aborted") throw signal?.reason;
    const { kind, message, retryAfterMs } = outcome.failure;
    if (kind !== "transient") throw new PerdureError(kind === "overflow" ? "limit" : "failed", message);
    if (begun || failures > settings.limits.modelRetries) throw new PerdureError("unavailable", message);
    await sleep(retryAfterMs ?? backoffMs(failures), undefined, { signal });
  }
}
