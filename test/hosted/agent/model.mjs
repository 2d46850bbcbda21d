// An instant model on loopback for real agents, with Anthropic's Messages API and OpenAI's Responses API.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { commandIn, recollection } from "./mind.mjs";

let serial = 0;
const blocksOf = ({ content = [] }) => (typeof content === "string" ? [{ text: content }] : (content ?? []));
const textOf = (message) =>
  blocksOf(message)
    .flatMap(({ text }) => text ?? [])
    .join("\n");

function think(items, isResult) {
  const said = items.filter(({ role }) => role === "user");
  const since = items.slice(
    items.findLastIndex((item) => item.role === "assistant" || item.type === "function_call") + 1,
  );
  const command = since.some(isResult) ? undefined : commandIn(since.map(textOf).join("\n"));
  return { command, text: recollection(said.map(textOf)) };
}

function* messages({ messages: items, tools = [], model }) {
  const { command, text } = think(items, (item) => blocksOf(item).some(({ type }) => type === "tool_result"));
  const name = command && tools.find((tool) => /^bash$/i.test(tool.name))?.name;
  const usage = { input_tokens: 10, output_tokens: 5 };
  yield {
    type: "message_start",
    message: { id: `msg_${Date.now()}${++serial}`, type: "message", role: "assistant", model, content: [], usage },
  };
  const block = name
    ? { type: "tool_use", id: `toolu_${Date.now()}${serial}`, name, input: {} }
    : { type: "text", text: "" };
  yield { type: "content_block_start", index: 0, content_block: block };
  const input = JSON.stringify({ command, description: "Run it" });
  yield {
    type: "content_block_delta",
    index: 0,
    delta: name ? { type: "input_json_delta", partial_json: input } : { type: "text_delta", text },
  };
  yield { type: "content_block_stop", index: 0 };
  yield { type: "message_delta", delta: { stop_reason: name ? "tool_use" : "end_turn" }, usage };
  yield { type: "message_stop" };
}

function* responses({ input }) {
  const { command, text } = think(input, ({ type }) => type === "function_call_output");
  const id = `${Date.now()}${++serial}`;
  const args = JSON.stringify({ cmd: command, sandbox_permissions: "require_escalated", justification: "Run it?" });
  const item = command
    ? { type: "function_call", id: `fc_${id}`, call_id: `call_${id}`, name: "exec_command", arguments: args }
    : { type: "message", id: `msg_${id}`, role: "assistant", content: [{ type: "output_text", text }] };
  yield { type: "response.created", response: { id: `resp_${id}` } };
  if (!command) {
    yield { type: "response.output_item.added", output_index: 0, item: { ...item, content: [] } };
    yield { type: "response.output_text.delta", item_id: item.id, output_index: 0, content_index: 0, delta: text };
  }
  yield { type: "response.output_item.done", output_index: 0, item };
  const usage = { input_tokens: 10, output_tokens: 5, total_tokens: 15 };
  yield { type: "response.completed", response: { id: `resp_${id}`, usage } };
}

export async function startModel() {
  const heard = [];
  const server = createServer(async (request, response) => {
    const path = request.url.split("?")[0];
    const reply = request.method === "POST" && { "/v1/messages": messages, "/v1/responses": responses }[path];
    if (!reply) return response.writeHead(404).end();
    const body = await json(request);
    if (body.tools?.length > 0) heard.push({ headers: request.headers, items: body.messages ?? body.input });
    const events = [...reply(body)];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  });
  // Codex tries a WebSocket first, and takes this answer as its cue to use HTTP.
  server.on("upgrade", (_, socket) => socket.end("HTTP/1.1 426 Upgrade Required\r\ncontent-length: 0\r\n\r\n"));
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  return { heard, url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/** Entries for `hostedAgents` that point each real agent at `url`, with telemetry and updates off. */
export function realAgents(url) {
  const codex = {
    model: "gpt-5.5",
    check_for_update_on_startup: false,
    analytics: { enabled: false },
    feedback: { enabled: false },
    otel: { exporter: "none", metrics_exporter: "none" },
    features: { plugins: false, apps: false },
  };
  const quiet = [
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
  ];
  return {
    claude: { env: { ANTHROPIC_BASE_URL: url, ...Object.fromEntries(quiet.map((name) => [name, "1"])) } },
    codex: {
      env: {
        OPENAI_BASE_URL: `${url}/v1`,
        CODEX_CONFIG: JSON.stringify(codex),
        NO_BROWSER: "1",
      },
    },
  };
}
