import { createParser } from "eventsource-parser";
import { isObject, tryParseJson } from "../../base/json.js";
import type { JsonObject } from "../../session/format/content.js";
import type { Fetch } from "../transport.js";

// Servers that copy Chat Completions stray from it, and the package fails the whole reply for one odd field.

export type ReasoningField = "reasoning" | "reasoning_content";

const FINISH_SYNONYMS = new Map([
  ...["eos", "eos_token", "end_turn", "stop_sequence"].map((word) => [word, "stop"] as const),
  ...["max_tokens", "model_length"].map((word) => [word, "length"] as const),
  ["tool_use", "tool_calls"],
]);

function strictCall(call: JsonObject): JsonObject {
  const { name, arguments: args } = isObject(call.function) ? call.function : call;
  return {
    ...call,
    id: typeof call.id === "number" ? String(call.id) : call.id,
    function: { name, arguments: isObject(args) ? JSON.stringify(args) : args },
  };
}

function strictChoice({ delta, message, finish_reason: finish }: JsonObject, isFirst: boolean): JsonObject {
  // After deltas, a whole message only repeats them.
  const given = delta ?? (isFirst ? message : undefined);
  const { role: _role, tool_calls, function_call, ...rest } = isObject(given) ? given : ({} as JsonObject);
  const calls = tool_calls ?? (isObject(function_call) ? { index: 0, function: function_call } : []);
  return {
    delta: { ...rest, tool_calls: [calls].flat().filter(isObject).map(strictCall) },
    finish_reason: typeof finish === "string" && finish !== "" ? (FINISH_SYNONYMS.get(finish) ?? finish) : undefined,
  };
}

function strictChunk({ choices, error, usage }: JsonObject, isFirst: boolean): JsonObject & { choices?: JsonObject[] } {
  if (error) return { error: typeof error === "string" ? { message: error } : error };
  const listed = Array.isArray(choices) ? choices.filter(isObject) : [];
  return { choices: listed.map((choice) => strictChoice(choice, isFirst)), usage };
}

function strictEvents(onReasoning: (field: ReasoningField) => void): TransformStream<Uint8Array, Uint8Array> {
  const [decoder, encoder] = [new TextDecoder(), new TextEncoder()];
  let output = "";
  let begun = false;
  let finished = false;
  /** The body so far, while it may be one JSON object: some servers ignore `stream`. */
  let whole: string | undefined = "";

  function take(data: string): void {
    const value = tryParseJson(data);
    if (data.trim() === "[DONE]") {
      if (!finished) take('{"choices":[{"finish_reason":"stop"}]}');
    } else if (isObject(value)) {
      const chunk = strictChunk(value, !begun);
      const [choice] = chunk.choices ?? [];
      const { reasoning, reasoning_content } = (choice?.delta ?? {}) as JsonObject;
      if (reasoning_content || reasoning) onReasoning(reasoning_content ? "reasoning_content" : "reasoning");
      begun ||= choice !== undefined;
      finished ||= choice?.finish_reason !== undefined;
      output += `data: ${JSON.stringify(chunk)}\n\n`;
    } else if (data.trimStart().startsWith("{")) {
      // A damaged chunk may have held a part of the reply, so the package must fail on it.
      output += `data: ${data.replaceAll("\n", " ")}\n\n`;
    }
  }

  const parser = createParser({
    // Without blank lines between them, several chunks arrive as the lines of one event.
    onEvent: ({ data }) => (data.includes("\n") && !tryParseJson(data) ? data.split("\n") : [data]).forEach(take),
    // Older llama.cpp reports a failure in a field of its own.
    onError: ({ field, value = "" }) =>
      field === "error" && take(JSON.stringify({ error: tryParseJson(value) ?? value })),
  });

  function pass(next: TransformStreamDefaultController<Uint8Array>): void {
    if (output !== "") next.enqueue(encoder.encode(output));
    output = "";
  }

  return new TransformStream({
    transform(bytes, next): void {
      const text = decoder.decode(bytes, { stream: true });
      if (whole !== undefined) whole = /^\s*(\{|$)/.test(whole + text) ? whole + text : undefined;
      parser.feed(text);
      pass(next);
    },
    flush(next): void {
      if (whole && isObject(tryParseJson(whole))) [whole, "[DONE]"].forEach(take);
      parser.feed("\n\n");
      pass(next);
    },
  });
}

/** Rewrites each reply as a strict stream, wherever the loose one has one meaning. A stream that is cut stays cut. */
export function withStrictStreams(send: Fetch, onReasoning: (field: ReasoningField) => void): Fetch {
  return async (url, init) => {
    const response = await send(url, init);
    return response.ok && response.body
      ? new Response(response.body.pipeThrough(strictEvents(onReasoning)), response)
      : response;
  };
}
