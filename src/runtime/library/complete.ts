import { setTimeout as sleep } from "node:timers/promises";
import type { LanguageModelV3 } from "@ai-sdk/provider";
import { z } from "zod";
import {
  type CallerHeldRequest,
  hasUniqueNames,
  type MessageOf,
  streamedText,
  ToolName,
  TranscriptMessage,
} from "../../api/completion.js";
import { PerdureError } from "../../base/errors.js";
import { validate } from "../../base/validate.js";
import { loadSettings } from "../../config/load.js";
import { CONNECT_ADVICE } from "../../model/advice.js";
import type { ModelOutcome } from "../../model/model.js";
import { createModels } from "../../model/models.js";
import { callsOf } from "../../session/format/calls.js";
import { type Finish, JsonObject, type Usage } from "../../session/format/content.js";
import { backoffMs } from "../../session/policy/outage.js";
import { MOST_UNUSABLE } from "../../session/policy/progress.js";
import { statelessCompletions } from "../completion/complete.js";

/** With no log there is nothing to sleep in, so a call does not wait out an outage. */
const DEFAULT_RETRIES = 6;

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
  const model = models.defaultId;
  if (model === undefined) throw new PerdureError("invalid", `No model is configured. ${CONNECT_ADVICE}`);
  const completions = statelessCompletions(settings, models);
  const retries = Number.isFinite(settings.limits.modelRetries) ? settings.limits.modelRetries : DEFAULT_RETRIES;
  let begun = false;
  function pass(text: string): void {
    begun = true;
    onText?.(text);
  }
  for (let failures = 1; ; failures++) {
    const outcome = await completions.complete({ ...options, model, onText: onText && pass });
    if (outcome.kind === "reply") return completionOf(outcome);
    if (outcome.kind === "aborted") throw signal?.reason;
    const { kind, message, retryAfterMs } = outcome.failure;
    const isPassing = kind === "transient" || (kind === "unusable" && failures < MOST_UNUSABLE);
    if (!isPassing) throw new PerdureError(kind === "overflow" ? "limit" : "failed", message);
    if (begun || failures > retries) throw new PerdureError("unavailable", message);
    await sleep(retryAfterMs ?? backoffMs(failures), undefined, { signal });
  }
}
