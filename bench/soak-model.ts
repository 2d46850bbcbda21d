import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text as bodyOf } from "node:stream/consumers";
import type { Script } from "./contender.js";

/** A message that is this makes the model run a command. Any other makes it read the file. */
export const RUN_A_COMMAND = "Run a command.";
export const FILE = "records.txt";
const CHUNK = /[\s\S]{1,50}/g;

interface Prompt {
  messages: { role: string; content: unknown }[];
  tools?: unknown[];
}

function chunksFor(script: Script, command: string, body: string): object[] {
  const { messages, tools }: Prompt = JSON.parse(body);
  const last = messages.at(-1);
  const kind = !tools ? "summary" : last?.role === "tool" ? "answer" : "call";
  const { text, callId, inputTokens } = script.reply({ kind, characters: body.length });
  const called = JSON.stringify(last?.content).includes(RUN_A_COMMAND)
    ? { name: "shell", arguments: JSON.stringify({ command }) }
    : { name: "read", arguments: JSON.stringify({ path: FILE }) };
  const call = { tool_calls: [{ index: 0, id: callId, type: "function", function: called }] };
  const deltas = text.match(CHUNK)?.map((content) => ({ content })) ?? [call];
  const end = { index: 0, delta: {}, finish_reason: text ? "stop" : "tool_calls" };
  return [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })),
    { choices: [end], usage: { prompt_tokens: inputTokens } },
  ];
}

/** The workload's model, as an OpenAI-compatible server on loopback. */
export async function startModel(
  script: Script,
  command = `date >> log.txt; cat ${FILE}`,
): Promise<{ env(window: number): NodeJS.ProcessEnv; close(): void }> {
  const server = createServer(async (request, response) => {
    const chunks = chunksFor(script, command, await bodyOf(request));
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const chunk of chunks) response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    env: (window) => ({
      PERDURE_MODEL: "compatible/instant",
      PERDURE_COMPATIBLE_BASE_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
      PERDURE_CONTEXT_WINDOW: String(window),
    }),
    close: () => void server.close(),
  };
}
