// A reply as each provider's own protocol streams it.

/**
 * @typedef {"anthropic" | "openai" | "google" | "chat"} Protocol
 * @typedef {{ input: number, output: number, cacheRead?: number, cacheWrite?: number }} WireUsage
 * @typedef {{ text?: string, thought?: string, call?: { id: string, name: string, args: object }, usage?: WireUsage }} WireReply
 */

const NO_USAGE = { input: 0, output: 0 };

/** @param {WireReply} reply */
function anthropic({ text, thought, call, usage = NO_USAGE }) {
  const { input, output, cacheRead = 0, cacheWrite = 0 } = /** @type {WireUsage} */ (usage);
  const blocks = [];
  if (thought !== undefined) {
    const signature = { type: "signature_delta", signature: "SIG" };
    blocks.push([{ type: "thinking", thinking: "" }, { type: "thinking_delta", thinking: thought }, signature]);
  }
  if (text)
    blocks.push([
      { type: "text", text: "" },
      { type: "text_delta", text },
    ]);
  if (call) {
    const delta = { type: "input_json_delta", partial_json: JSON.stringify(call.args) };
    blocks.push([{ type: "tool_use", id: call.id, name: call.name, input: {} }, delta]);
  }
  const counts = { cache_read_input_tokens: cacheRead, cache_creation_input_tokens: cacheWrite };
  return [
    { type: "message_start", message: { usage: { input_tokens: input - cacheRead - cacheWrite, ...counts } } },
    ...blocks.flatMap(([content_block, ...deltas], index) => [
      { type: "content_block_start", index, content_block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage: { output_tokens: output } },
    { type: "message_stop" },
  ];
}

/** @param {WireReply} reply */
function openai({ text, call, usage = NO_USAGE }) {
  const { input, output, cacheRead = 0, cacheWrite = 0 } = /** @type {WireUsage} */ (usage);
  /** @type {(item: object, output_index: number, ...between: object[]) => object[]} */
  const streamed = (item, output_index, ...between) => [
    { type: "response.output_item.added", output_index, item },
    ...between,
    { type: "response.output_item.done", output_index, item: { ...item, status: "completed" } },
  ];
  const delta = { type: "response.output_text.delta", item_id: "msg_1", output_index: 0, delta: text };
  const made = call && { id: `fc_${call.id}`, call_id: call.id, name: call.name, arguments: JSON.stringify(call.args) };
  const input_tokens_details = { cached_tokens: cacheRead, cache_write_tokens: cacheWrite };
  return [
    ...(text ? streamed({ type: "message", id: "msg_1" }, 0, delta) : []),
    ...(made ? streamed({ type: "function_call", ...made }, 1) : []),
    {
      type: "response.completed",
      response: { usage: { input_tokens: input, output_tokens: output, input_tokens_details } },
    },
  ];
}

/** @param {WireReply} reply */
function google({ text, call, usage = NO_USAGE }) {
  const { input, output, cacheRead } = /** @type {WireUsage} */ (usage);
  const made = call && { functionCall: { name: call.name, args: call.args }, thoughtSignature: "SIG" };
  const content = { role: "model", parts: [text && { text }, made].filter(Boolean) };
  const usageMetadata = { promptTokenCount: input, candidatesTokenCount: output, cachedContentTokenCount: cacheRead };
  return [{ candidates: [{ content, finishReason: "STOP" }], usageMetadata }];
}

/** @param {WireReply} reply */
function chat({ text, thought, call, usage = NO_USAGE }) {
  const { input, output, cacheRead } = /** @type {WireUsage} */ (usage);
  const made = call && { index: 0, id: call.id, function: { name: call.name, arguments: JSON.stringify(call.args) } };
  return [
    { choices: [{ delta: { reasoning: thought, content: text, tool_calls: made && [made] } }] },
    {
      choices: [{ delta: {}, finish_reason: call ? "tool_calls" : "stop" }],
      usage: { prompt_tokens: input, completion_tokens: output, prompt_tokens_details: { cached_tokens: cacheRead } },
    },
  ];
}

/**
 * @param {string} path
 * @returns {Protocol | undefined}
 */
export function protocolAt(path) {
  if (path.endsWith("/messages")) return "anthropic";
  if (path.endsWith("/responses")) return "openai";
  if (path.includes(":streamGenerateContent")) return "google";
  return path.endsWith("/chat/completions") ? "chat" : undefined;
}

/**
 * @param {Protocol} protocol
 * @param {WireReply} reply
 */
export function eventStream(protocol, reply) {
  return { anthropic, openai, google, chat }
    [protocol](reply)
    .map((event) => `data: ${JSON.stringify(event)}\n\n`)
    .join("");
}
