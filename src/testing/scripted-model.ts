import {
  APICallError,
  type LanguageModelV3,
  type LanguageModelV3CallOptions,
  type LanguageModelV3Content,
  type LanguageModelV3GenerateResult,
  type LanguageModelV3Prompt,
  type LanguageModelV3StreamPart,
} from "@ai-sdk/provider";
import { z } from "zod";
import { messageOf } from "../base/errors.js";
import { validate } from "../base/validate.js";

export interface ScriptedRequest {
  prompt: LanguageModelV3Prompt;
  /** The names of the tools on offer. */
  tools: string[];
  /** The outputs of the last reply's calls. */
  results: string[];
}

type Reply = string | { text?: string; calls?: readonly { name: string; args?: Record<string, unknown> }[] };
export type ScriptedReply = Reply | ((request: ScriptedRequest) => Reply | Promise<Reply>);

export interface ScriptedModel extends LanguageModelV3 {
  readonly requests: ScriptedRequest[];
}

const Call = z.strictObject({ name: z.string(), args: z.record(z.string(), z.unknown()).default({}) });
const Reply = z.strictObject({ text: z.string().optional(), calls: z.array(Call).default([]) });

function checked(reply: Reply): z.infer<typeof Reply> {
  return validate(Reply, typeof reply === "string" ? { text: reply } : reply, "scripted reply");
}

function requestOf({ prompt, tools = [] }: LanguageModelV3CallOptions): ScriptedRequest {
  const results = prompt
    .slice(prompt.findLastIndex(({ role }) => role === "assistant") + 1)
    .flatMap((message) => (message.role === "tool" ? message.content : []))
    .flatMap((part) => (part.type === "tool-result" && "value" in part.output ? [part.output.value] : []))
    .map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
  return { prompt, tools: tools.map(({ name }) => name), results };
}

function resultOf({ text, calls }: z.infer<typeof Reply>, position: number): LanguageModelV3GenerateResult {
  const made = calls.map(
    ({ name, args }, at): LanguageModelV3Content => ({
      type: "tool-call",
      toolCallId: `call_${position}_${at}`,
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

function streamOf({
  content,
  finishReason,
  usage,
}: LanguageModelV3GenerateResult): ReadableStream<LanguageModelV3StreamPart> {
  return new ReadableStream({
    start(stream): void {
      for (const part of content) {
        if (part.type === "tool-call") stream.enqueue(part);
        if (part.type !== "text") continue;
        stream.enqueue({ type: "text-start", id: "0" });
        stream.enqueue({ type: "text-delta", id: "0", delta: part.text });
        stream.enqueue({ type: "text-end", id: "0" });
      }
      stream.enqueue({ type: "finish", finishReason, usage });
      stream.close();
    },
  });
}

/**
 * A model for tests. A conversation that holds n replies gets the one at index n, so a request that is repeated after a
 * crash gets the same answer, and each session starts from the top.
 */
export function scriptedModel(replies: readonly ScriptedReply[]): ScriptedModel {
  validate(z.array(z.unknown()), replies, "script");
  for (const reply of replies) if (typeof reply !== "function") checked(reply);
  const requests: ScriptedRequest[] = [];

  async function doGenerate(options: LanguageModelV3CallOptions): Promise<LanguageModelV3GenerateResult> {
    const request = requestOf(options);
    requests.push(request);
    const position = options.prompt.filter(({ role }) => role === "assistant").length;
    try {
      const reply = replies[position];
      if (reply === undefined) throw new Error(`The script has no reply number ${position + 1}.`);
      return resultOf(checked(typeof reply === "function" ? await reply(request) : reply), position);
    } catch (cause) {
      // As a refusal it fails the run at once, where another error would be tried again.
      const refusal = { url: "scripted:", requestBodyValues: {}, statusCode: 400 };
      throw new APICallError({ ...refusal, message: messageOf(cause), cause });
    }
  }

  return {
    specificationVersion: "v3",
    provider: "scripted",
    modelId: "model",
    supportedUrls: {},
    requests,
    doGenerate,
    doStream: async (options) => ({ stream: streamOf(await doGenerate(options)) }),
  };
}
