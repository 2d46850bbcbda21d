import type { LanguageModelV3CallOptions, LanguageModelV3Prompt } from "@ai-sdk/provider";
import type { Delta, Finish, ModelFailure, ReplyPart, ToolSpec, Usage } from "../session/format/content.js";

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

export type ModelOutcome =
  | { kind: "reply"; parts: ReplyPart[]; finish: Finish; usage: Usage }
  | { kind: "failure"; failure: ModelFailure }
  /** `text` is what had been written when the signal fired. */
  | { kind: "aborted"; text: string };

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

export interface Models {
  /** The configured model, or one chosen from the keys that are set. Undefined with neither. */
  readonly defaultId: string | undefined;
  /** Why this process can't call the model, with what to do about it. Undefined when it can. Loads nothing. */
  problem(id: string): string | undefined;
  /** Loads the provider's package on first use. Throws the `problem`, if there is one. */
  get(id: string): Promise<Model>;
  /** The ids worth offering in a picker, the default first. */
  list(): string[];
}
