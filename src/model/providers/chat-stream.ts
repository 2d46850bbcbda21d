import { StringDecoder } from "node:string_decoder";
import type {
  JSONObject,
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
  LanguageModelV3Usage,
} from "@ai-sdk/provider";
import { createParser } from "eventsource-parser";
import { isObject, tryParseJson } from "../../base/json.js";
import { oneLine } from "../../base/text.js";
import type { JsonObject } from "../../session/format/content.js";
import { ChatCalls } from "./chat-calls.js";
import type { ReasoningField } from "./chat-request.js";

// Servers that copy Chat Completions stray from it. A loose stream is taken wherever it has one meaning.

const FINISH_SYNONYMS = new Map([
  ...["eos", "eos_token", "end_turn", "stop_sequence"].map((word) => [word, "stop"] as const),
  ...["max_tokens", "model_length"].map((word) => [word, "length"] as const),
  ["tool_use", "tool_calls"],
]);

const FINISHES = new Map<string, LanguageModelV3FinishReason["unified"]>([
  ["stop", "stop"],
  ["length", "length"],
  ["content_filter", "content-filter"],
  ["tool_calls", "tool-calls"],
  ["function_call", "tool-calls"],
]);

function objectsIn(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.filter(isObject) : isObject(value) ? [value] : [];
}

function usageOf(usage: JsonObject | undefined): LanguageModelV3Usage {
  const count = (value: unknown): number | undefined => (typeof value === "number" ? value : undefined);
  const cacheRead = count(Object(usage?.prompt_tokens_details).cached_tokens);
  return {
    inputTokens: { total: count(usage?.prompt_tokens), noCache: undefined, cacheRead, cacheWrite: undefined },
    outputTokens: { total: count(usage?.completion_tokens), text: undefined, reasoning: undefined },
    raw: usage as JSONObject | undefined,
  };
}

/** Reads one reply's bytes into stream parts. A stream that is cut gets no finish, and one that fails throws. */
export class ChatStream {
  readonly #decoder = new StringDecoder();
  readonly #calls = new ChatCalls();
  /** OpenRouter's `reasoning_details`, in their pieces. */
  readonly #details: JsonObject[] = [];
  #block: "text" | "reasoning" | undefined;
  #begun = false;
  #refused = false;
  #finish: string | undefined;
  #usage: JsonObject | undefined;
  /** The body so far, while it may be one JSON object: some servers ignore `stream`. */
  #whole: string | undefined = "";

  readonly #parser = createParser({
    onEvent: ({ data }) => {
      // Without blank lines between them, several chunks arrive as the lines of one event.
      for (const each of data.includes("\n") && !tryParseJson(data) ? data.split("\n") : [data]) this.#take(each);
    },
    onError: ({ field, value = "" }) => {
      // Older llama.cpp reports a failure in a field of its own.
      if (field === "error") this.#chunk({ error: tryParseJson(value) ?? value } as JsonObject);
    },
  });

  constructor(
    private readonly emit: (part: LanguageModelV3StreamPart) => void,
    private readonly onReasoning: (field: ReasoningField) => void,
  ) {}

  write(bytes: Uint8Array): void {
    const decoded = this.#decoder.write(bytes);
    const text = this.#whole === "" ? decoded.replace(/^\uFEFF/, "") : decoded;
    if (this.#whole !== undefined) this.#whole = /^\s*(\{|$)/.test(this.#whole + text) ? this.#whole + text : undefined;
    this.#parser.feed(text);
  }

  end(): void {
    if (this.#whole && isObject(tryParseJson(this.#whole)))
      for (const data of [this.#whole, "[DONE]"]) this.#take(data);
    this.#parser.feed("\n\n");
    for (const call of this.#calls.finish()) this.emit(call);
    const raw = this.#finish;
    if (raw === undefined) return;
    // OpenAI ends a refusal as it ends an answer.
    const unified = raw === "stop" && this.#refused ? "content-filter" : (FINISHES.get(raw) ?? "other");
    const providerMetadata = { chat: { details: this.#details as JSONObject[] } };
    this.emit({ type: "finish", finishReason: { unified, raw }, usage: usageOf(this.#usage), providerMetadata });
  }

  #take(data: string): void {
    // Parsing is tried only on what may be a chunk, since a failure costs more than a whole reply.
    if (!data.trimStart().startsWith("{")) {
      if (data.trim() === "[DONE]") this.#finish ??= "stop";
      return;
    }
    const chunk = tryParseJson(data);
    // It may have held a part of the reply.
    if (!isObject(chunk)) throw new Error("a chunk of its reply is not JSON");
    this.#chunk(chunk);
  }

  #chunk({ choices, error, usage }: JsonObject): void {
    if (error) {
      this.emit({ type: "error", error });
      return;
    }
    if (isObject(usage)) this.#usage = usage;
    const choice = Array.isArray(choices) ? choices.find(isObject) : undefined;
    if (!choice) return;
    const { delta, message, finish_reason: finish } = choice;
    // After deltas, a whole message only repeats them.
    const given = delta ?? (this.#begun ? undefined : message);
    this.#begun = true;
    if (isObject(given)) this.#delta(given);
    if (typeof finish === "string" && finish !== "") this.#finish = FINISH_SYNONYMS.get(finish) ?? finish;
  }

  #delta(delta: JsonObject): void {
    const { content, refusal, function_call } = delta;
    const field = delta.reasoning_content ? "reasoning_content" : "reasoning";
    if (delta[field]) this.onReasoning(field);
    this.#say("reasoning", delta[field]);
    if (!Array.isArray(content)) this.#say("text", content);
    // Mistral gives a list of parts, with its thinking as a list inside one.
    else
      for (const part of objectsIn(content)) {
        if (part.type === "text") this.#say("text", part.text);
        for (const { type, text } of objectsIn(part.thinking)) if (type === "text") this.#say("reasoning", text);
      }
    if (typeof refusal === "string" && refusal !== "") {
      this.#refused = true;
      this.#say("text", refusal);
    }
    const calls = objectsIn(delta.tool_calls ?? (isObject(function_call) && { index: 0, function: function_call }));
    for (const call of calls) this.#calls.add(call);
    if (calls.length > 0 && this.#block === "reasoning") this.#block = undefined;
    this.#details.push(...objectsIn(delta.reasoning_details));
  }

  #say(block: "text" | "reasoning", delta: unknown): void {
    if (delta == null || delta === "") return;
    if (typeof delta !== "string") throw new Error(`its reply has ${oneLine(JSON.stringify(delta), 20)} for text`);
    if (block !== this.#block) this.emit({ type: `${block}-start`, id: block });
    this.#block = block;
    this.emit({ type: `${block}-delta`, id: block, delta });
  }
}
