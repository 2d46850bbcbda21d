import type { LanguageModelV3Prompt } from "@ai-sdk/provider";
import type { ModelCatalog, ModelOutcome, Sampling } from "../api/completion.js";
import type { MediaLimits } from "../session/context/media.js";
import type { Delta, ToolSpec } from "../session/format/content.js";
import type { Reasoning } from "../session/format/state.js";

export type { ModelOutcome };

export interface Caching {
  /** Requests that share a prefix share this key. */
  cacheKey?: string;
  /** How long to keep the prompt, where keeping it costs extra. The default is `short`. */
  cache?: "none" | "short" | "long";
}

export interface ModelRequest extends Caching {
  /** Read only: its messages are shared with later requests. Cache marks go on copies. */
  prompt: LanguageModelV3Prompt;
  tools: readonly ToolSpec[];
  sampling?: Sampling;
  signal: AbortSignal;
  onDelta?: (delta: Delta) => void;
  /** Gets what a person should know, such as a tool that was left out. It may get the same text again. */
  onWarning?: (text: string) => void;
  /** Gets each of the `sampling` settings that the provider's package left out of the request. */
  onDropped?: (setting: keyof Sampling) => void;
}

export interface Model {
  /** Such as `anthropic/claude-sonnet-4-5`. Sessions record it. */
  readonly id: string;
  /** It changes when the server says what it really is. */
  readonly window: number;
  /** The room that a request leaves for the reply, and the most that it asks for. Well under `window`. */
  readonly maxOutput: number;
  /** The size at which to compact, where the window would allow more. */
  readonly compactAt?: number;
  readonly mediaLimits?: MediaLimits;
  readonly priced: boolean;
  /** Asks a local server for its window, and gives a warning if that is too small. With `mayLoad`, it can take minutes. */
  measure?(mayLoad: boolean, signal: AbortSignal): Promise<string | undefined>;
  accepts(mediaType: string): boolean;
  /** One attempt, which never throws. Retries are counted in the log, so they belong to the caller. */
  generate(request: ModelRequest): Promise<ModelOutcome>;
}

export interface Models extends ModelCatalog {
  /** Loads the provider's package on first use. Throws the `problem`, if there is one. */
  get(id: string, reasoning?: Reasoning): Promise<Model>;
}
