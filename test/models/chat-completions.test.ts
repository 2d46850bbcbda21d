import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import type { LanguageModelV3, LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { expect, it, onTestFinished } from "vitest";
import { outgoing } from "../../src/base/network/outgoing.js";
import { attempt } from "../../src/model/attempt.js";
import { chatModel } from "../../src/model/providers/chat-model.js";
import { ReplyBuilder } from "../../src/model/reply-builder.js";

const HELLO: LanguageModelV3CallOptions = { prompt: [{ role: "user", content: [{ type: "text", text: "Hello" }] }] };
const streamOf = (deltas: object[]) =>
  [...deltas.map((delta) => ({ delta })), { delta: {}, finish_reason: "stop" }]
    .map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`)
    .join("");
const ANSWER = streamOf([{ content: "é42" }]);

async function serve(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  const endpoint = { family: "compatible", modelId: "m", baseUrl, key: undefined, headers: {} } as const;
  return {
    ours: chatModel(endpoint, outgoing({ env: {} }).post),
    theirs: createOpenAICompatible({
      name: "x",
      baseURL: baseUrl,
      includeUsage: true,
      supportsStructuredOutputs: true,
    })("m"),
  };
}

async function ask(model: LanguageModelV3, call = HELLO) {
  const request = { prompt: call.prompt, tools: [], signal: new AbortController().signal };
  const reply = new ReplyBuilder(request, 10, false);
  const { kind } = await attempt(model, call, reply, request, 60_000);
  return { kind, parts: reply.parts().map((part) => (part.type === "call" ? [part.name, part.args] : part)) };
}

it("writes the request that the AI SDK's package writes, also from what it has written before", async () => {
  const bodies: unknown[] = [];
  const { ours, theirs } = await serve(async (request, response) => {
    bodies.push(await json(request));
    response.end(ANSWER);
  });
  const ids = { toolCallId: "a", toolName: "add" };
  const call: LanguageModelV3CallOptions = {
    ...{ maxOutputTokens: 9, temperature: 0, topP: 1, seed: 3, presencePenalty: 1, frequencyPenalty: 2 },
    stopSequences: ["."],
    responseFormat: { type: "json", schema: { type: "object" } },
    toolChoice: { type: "tool", toolName: "add" },
    tools: [{ type: "function", name: "add", description: "Adds.", inputSchema: { type: "object" } }],
    prompt: [
      { role: "system", content: 'Say "é".' },
      {
        role: "user",
        content: [
          { type: "text", text: "Look" },
          { type: "file", mediaType: "image/png", data: "AAAA" },
          { type: "file", mediaType: "application/pdf", data: new Uint8Array(3), filename: "a.pdf" },
        ],
      },
      {
        role: "assistant",
        content: [
          { type: "reasoning", text: "Hm." },
          { type: "tool-call", ...ids, input: { a: 1 }, providerOptions: { google: { thoughtSignature: "s" } } },
        ],
      },
      { role: "tool", content: [{ type: "tool-result", ...ids, output: { type: "json", value: { sum: 2 } } }] },
      { role: "assistant", content: [{ type: "text", text: "Two." }] },
    ],
  };
  for (const model of [theirs, ours, ours]) await ask(model, call);
  expect(bodies.slice(1)).toEqual([bodies[0], bodies[0]]);
});

const piece = (index?: number, id?: string, name?: string, input?: string) => ({
  tool_calls: [{ index, id, function: { name, arguments: input } }],
});
const _ = undefined;
const [ONE, TWO] = ['{"n":1}', '{"n":2}'];

it.each<[string, object[], number]>([
  ["interleaved", [piece(1, "b", "f", '{"n"'), piece(0, "a", "f", ""), piece(1, _, _, ":2}"), piece(0, _, _, ONE)], 2],
  ["with no index", [piece(_, "a", "f", ONE), piece(_, "b", "f", ""), piece(_, "b", _, TWO)], 2],
  ["with neither index nor id", [piece(_, _, "f", ONE), piece(_, _, "f", TWO)], 2],
  ["all at one index", [piece(0, "a", "f", ONE), piece(0, "b", "f", TWO)], 2],
  ["with one index and one id", [piece(0, "a", "f", ONE), piece(0, "a", "f", TWO)], 2],
  ["with one id at two indexes", [piece(0, "a", "f", ONE), piece(1, "a", "f", TWO)], 2],
  ["with the name in each piece", [piece(0, "a", "f", '{"n"'), piece(0, "a", "f", ":1}"), piece(0, "a", "f", "")], 1],
  ["with a new id in each piece", [piece(0, "a", "f", '{"n"'), piece(0, "b", "", ":1}")], 1],
  ["with the name last", [piece(0, "a", _, '{"n"'), piece(0, _, "f", ":1}")], 1],
  ["beside an empty one", [piece(0, "a", "f", ONE), piece(1, "b", "", "")], 1],
])("puts together calls that come %s, as that package does", async (_how, deltas, count) => {
  const { ours, theirs } = await serve((_request, response) => void response.end(streamOf(deltas)));
  const expected = { kind: "finished", parts: [1, 2].slice(0, count).map((n) => ["f", { n }]) };
  expect([await ask(ours), await ask(theirs)]).toEqual([expected, expected]);
});

it.each<[string, object]>([
  ["arguments for no tool", piece(0, "a", _, ONE)],
  ["a number for text", { content: 42 }],
])("fails a reply with %s", async (_what, delta) => {
  const { ours } = await serve((_request, response) => void response.end(streamOf([delta])));
  expect(await ask(ours)).toMatchObject({ kind: "error" });
});

it.each<[string, RequestListener]>([
  ["redirects", ({ url }, to) => (url === "/moved" ? to.end(ANSWER) : to.writeHead(307, { location: "/moved" }).end())],
  ["compresses unasked", (_request, to) => to.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(ANSWER))],
  ["begins with a byte order mark", (_request, to) => to.end(`\uFEFF${ANSWER}`)],
  [
    "sends a byte at a time",
    (_request, to) => {
      for (const byte of Buffer.from(ANSWER)) to.write(Buffer.of(byte));
      to.end();
    },
  ],
])("reads a server that %s", async (_what, listener) => {
  const { ours } = await serve(listener);
  const expected = { kind: "finished", parts: [{ type: "text", text: "é42" }] };
  expect([await ask(ours), await ask(ours)]).toEqual([expected, expected]);
});
