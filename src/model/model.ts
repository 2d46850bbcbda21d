import type { LanguageModelV3Prompt } from "@ai-sdk/provider";
import type { ModelCatalog, ModelOutcome, Sampling } from "../api/completion.js";
import type { Delta, ToolSpec } from "../session/format/content.js";

export type { ModelOutcome };

export interface ModelRequest {
  /** Read only: its messages are shared with later requests. Cache marks go on copies. */
  prompt: LanguageModelV3Prompt;
  tools: readonly ToolSpec[];
  /** Requests that share a prefix share this key. */
  cacheKey?: string;
  sampling?: Sampling;
  signal: AbortSignal;
  onDelta?: (delta: Delta) => void;
}

export interface Model {
  /** Such as `anthropic/claude-sonnet-4-5`. Sessions record it. */
  readonly id: string;
  readonly window: number;
  /** The room that a request leaves for the reply, and the most that it asks for. Well under `window`. */
  readonly maxOutput: number;
  readonly priced: boolean;
  accepts(mediaType: string): boolean;
  /** One attempt, which never throws. Retries are counted in the log, so they belong to the caller. */
  generate(request: ModelRequest): Promise<ModelOutcome>;
}

export interface Models extends ModelCatalog {
  /** Loads the provider's package on first use. Throws the `problem`, if there is one. */
  get(id: string): Promise<Model>;
}
