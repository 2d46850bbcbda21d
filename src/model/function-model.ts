import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3Content,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart,
} from "@ai-sdk/provider";

export interface PlainReply {
  text?: string;
  calls?: readonly { id: string; name: string; args: object }[];
}

function resultOf({ text, calls = [] }: PlainReply): LanguageModelV3GenerateResult {
  const made = calls.map(
    ({ id, name, args }): LanguageModelV3Content => ({
      type: "tool-call",
      toolCallId: id,
      toolName: name,
      input: JSON.stringify(args),
    }),
  );
  return {
    content: text ? [{ type: "text", text }, ...made] : made,
    finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop", raw: undefined },
    usage: {
      inputTokens: { total: undefined, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
      outputTokens: { total: undefined, text: undefined, reasoning: undefined },
    },
    warnings: [],
  };
}

function* partsOf({
  content,
  finishReason,
  usage,
}: LanguageModelV3GenerateResult): Iterable<LanguageModelV3StreamPart> {
  for (const part of content) {
    if (part.type === "tool-call") yield part;
    if (part.type !== "text") continue;
    yield { type: "text-start", id: "0" };
    yield { type: "text-delta", id: "0", delta: part.text };
    yield { type: "text-end", id: "0" };
  }
  yield { type: "finish", finishReason, usage };
}

/** An AI SDK model whose replies come from a function. */
export function functionModel(
  provider: string,
  modelId: string,
  reply: (call: LanguageModelV3CallOptions) => PlainReply | Promise<PlainReply>,
): LanguageModelV3 {
  const doGenerate: LanguageModelV3["doGenerate"] = async (call) => resultOf(await reply(call));
  return {
    specificationVersion: "v3",
    provider,
    modelId,
    supportedUrls: {},
    doGenerate,
    doStream: async (call) => ({ stream: ReadableStream.from(partsOf(await doGenerate(call))) }),
  };
}
