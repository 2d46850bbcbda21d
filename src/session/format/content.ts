import { z } from "zod";

export const Seq = z.number().int().nonnegative();
/** Milliseconds since 1970. */
export const Time = z.number();

export const JsonObject = z.record(z.string(), z.unknown());
export type JsonObject = z.infer<typeof JsonObject>;

/** The SHA-256 of a blob's bytes, in hex. */
export const BlobId = z.string().regex(/^[0-9a-f]{64}$/);

export const Attachment = z.object({
  blob: BlobId,
  name: z.string(),
  mediaType: z.string(),
  bytes: z.number(),
  width: z.number().optional(),
  height: z.number().optional(),
  /** What the model is shown in place of the bytes: for a text file, its content or its head and tail. */
  text: z.string().optional(),
});
export type Attachment = z.infer<typeof Attachment>;

/** Signatures and item ids, by provider. They go back only to the model that made them. */
const ProviderData = z.record(z.string(), JsonObject);

export const CallPart = z.object({
  type: z.literal("call"),
  nativeId: z.string(),
  name: z.string(),
  args: JsonObject,
  /** What the model sent when it was no JSON object. `args` is then empty. */
  unparsed: z.string().optional(),
  provider: ProviderData.optional(),
});
export type CallPart = z.infer<typeof CallPart>;

export const ReplyPart = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string(), provider: ProviderData.optional() }),
  z.object({ type: z.literal("reasoning"), text: z.string(), provider: ProviderData.optional() }),
  CallPart,
]);
export type ReplyPart = z.infer<typeof ReplyPart>;

/** `input` counts every prompt token once, cached ones included. `cost` is in dollars, and 0 with no known price. */
export const Usage = z.object({
  input: z.number(),
  output: z.number(),
  cacheRead: z.number(),
  cacheWrite: z.number(),
  cost: z.number(),
});
export type Usage = z.infer<typeof Usage>;

export const NO_USAGE: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 };

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    input: a.input + b.input,
    output: a.output + b.output,
    cacheRead: a.cacheRead + b.cacheRead,
    cacheWrite: a.cacheWrite + b.cacheWrite,
    cost: a.cost + b.cost,
  };
}

export const Finish = z.enum(["stop", "calls", "length", "filtered", "other"]);
export type Finish = z.infer<typeof Finish>;

export const ModelFailure = z.object({
  /**
   * transient: worth another try (429, 5xx, network, a stalled or cut stream). overflow: the prompt is too long.
   * media, reasoning: the provider refused such a block. auth: a bad key or no credit. rejected: any other bad request.
   * unusable: the reply was empty, only reasoning, or malformed. refused: the model or a filter declined the content.
   */
  kind: z.enum(["transient", "overflow", "media", "reasoning", "auth", "rejected", "unusable", "refused"]),
  message: z.string(),
  retryAfterMs: z.number().optional(),
  /** The program refused, in a hook or in a model's middleware, and the provider was not asked. */
  guardrail: z.boolean().optional(),
  /** No model server at the address has ever answered this process. */
  unreachable: z.boolean().optional(),
});
export type ModelFailure = z.infer<typeof ModelFailure>;

/** A piece of a reply that is still being written. Deltas are never stored. */
export const Delta = z.object({ kind: z.enum(["text", "reasoning"]), text: z.string() });
export type Delta = z.infer<typeof Delta>;

export const ToolSpec = z.object({ name: z.string(), description: z.string(), parameters: JsonObject });
export type ToolSpec = z.infer<typeof ToolSpec>;

export const Todo = z.object({ text: z.string(), status: z.enum(["pending", "in_progress", "done"]) });
export type Todo = z.infer<typeof Todo>;
