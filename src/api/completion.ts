import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { z } from "zod";
import { PerdureError } from "../base/errors.js";
import { JsonObject, type ReplyPart, type ToolSpec } from "../session/format/content.js";
import type { ModelOutcome } from "../session/policy/reply.js";
import { NewAttachment } from "./requests.js";

// Conversations that the caller holds: each request carries the whole transcript, and nothing is stored.

const TranscriptCall = z.strictObject({ id: z.string().min(1), name: z.string().min(1), args: JsonObject });

/** One message of a conversation that the caller holds. A `tool` message names the `call` that it answers. */
export const TranscriptMessage = z.discriminatedUnion("role", [
  z.strictObject({ role: z.literal("system"), text: z.string() }),
  z.strictObject({ role: z.literal("user"), text: z.string(), attachments: z.array(NewAttachment).optional() }),
  z.strictObject({ role: z.literal("assistant"), text: z.string(), calls: z.array(TranscriptCall).optional() }),
  z.strictObject({ role: z.literal("tool"), call: z.string(), text: z.string() }),
]);
export type TranscriptMessage = z.infer<typeof TranscriptMessage>;
export type MessageOf<Role> = Extract<TranscriptMessage, { role: Role }>;

type SizeLimit = "messageBytes" | "attachmentBytes" | "outputBytes";

export function checkSizes(messages: readonly TranscriptMessage[], limits: Record<SizeLimit, number>): void {
  function check(what: string, bytes: number, limit: SizeLimit): void {
    if (bytes <= limits[limit]) return;
    throw new PerdureError(
      "limit",
      `${what} of ${bytes} bytes is past the limit of ${limits[limit]} (limits.${limit}).`,
    );
  }
  for (const message of messages) {
    if (message.role === "tool") check("A tool's output", Buffer.byteLength(message.text), "outputBytes");
    else check("A message", Buffer.byteLength(message.text), "messageBytes");
    for (const { data } of (message.role === "user" && message.attachments) || []) {
      check("An attachment", Buffer.byteLength(data, "base64"), "attachmentBytes");
    }
  }
}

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

/** A reply's text, exactly as it was streamed. */
export function streamedText(parts: readonly ReplyPart[]): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

export type Sampling = Pick<
  LanguageModelV3CallOptions,
  | "temperature"
  | "topP"
  | "maxOutputTokens"
  | "stopSequences"
  | "seed"
  | "presencePenalty"
  | "frequencyPenalty"
  | "responseFormat"
  | "toolChoice"
>;

export type { ModelOutcome };

export interface ModelCatalog {
  /** The configured model, or one chosen from the keys that are set. Undefined with neither. */
  readonly defaultId: string | undefined;
  /** The model that the default agent brings, if it does. */
  readonly agentModel?: string | undefined;
  /** Why this process can't call the model, with what to do about it. Undefined when it can. Loads nothing. */
  problem(id: string): string | undefined;
  /** The ids worth offering in a picker, the default first. */
  list(): string[];
}

export interface CompletionRequest extends CallerHeldRequest {
  model: string;
  sampling?: Sampling;
  cacheKey?: string;
  /** Gets each of the `sampling` settings that the model lacks, and that was left out. It may get one again. */
  onDropped?: (setting: keyof Sampling) => void;
  /** Gets what the caller should know, such as a tool that was left out. It may get the same text again. */
  onWarning?: (text: string) => void;
}

/** The part of a runtime that needs no store, and so all that a stateless gateway has. */
export interface Completions {
  readonly catalog: ModelCatalog;
  /** One attempt at the next reply. It runs no tool, and counts against the owner's limits. */
  complete(request: CompletionRequest): Promise<ModelOutcome>;
}
