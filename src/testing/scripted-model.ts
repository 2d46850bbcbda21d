import {
  APICallError,
  type LanguageModelV3,
  type LanguageModelV3CallOptions,
  type LanguageModelV3Prompt,
} from "@ai-sdk/provider";
import { z } from "zod";
import { messageOf } from "../base/errors.js";
import { validate } from "../base/validate.js";
import { functionModel, type PlainReply } from "../model/function-model.js";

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

/**
 * A model for tests. A conversation that holds n replies gets the one at index n, so a request that is repeated after a
 * crash gets the same answer, and each session starts from the top.
 */
export function scriptedModel(replies: readonly ScriptedReply[]): ScriptedModel {
  validate(z.array(z.unknown()), replies, "script");
  for (const reply of replies) if (typeof reply !== "function") checked(reply);
  const requests: ScriptedRequest[] = [];

  async function replyTo(options: LanguageModelV3CallOptions): Promise<PlainReply> {
    const request = requestOf(options);
    requests.push(request);
    const position = options.prompt.filter(({ role }) => role === "assistant").length;
    try {
      const reply = replies[position];
      if (reply === undefined) throw new Error(`The script has no reply number ${position + 1}.`);
      const { text, calls } = checked(typeof reply === "function" ? await reply(request) : reply);
      return { text, calls: calls.map((call, at) => ({ ...call, id: `call_${position}_${at}` })) };
    } catch (cause) {
      // As a refusal it fails the run at once, where another error would be tried again.
      const refusal = { url: "scripted:", requestBodyValues: {}, statusCode: 400 };
      throw new APICallError({ ...refusal, message: messageOf(cause), cause });
    }
  }

  return { ...functionModel("scripted", "model", replyTo), requests };
}
