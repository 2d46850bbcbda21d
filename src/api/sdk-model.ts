import type { LanguageModelV3 } from "@ai-sdk/provider";

/** A language model of AI SDK 7. It is described by its shape, since that SDK's packages need a newer Node. */
export interface LanguageModelV4 {
  readonly specificationVersion: "v4";
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<unknown>;
}

/** A language model of AI SDK 6 or 7. */
export type SdkModel = LanguageModelV3 | LanguageModelV4;
