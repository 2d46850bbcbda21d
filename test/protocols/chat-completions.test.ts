import { readdirSync } from "node:fs";
import type OpenAI from "openai";
import { expect, test } from "vitest";
import { complete, type TranscriptMessage } from "../../src/index.js";
import { scriptedCli } from "../cli/support.js";
import { type Script, scriptedModel } from "../support/scripted-model.js";
import { all, IMAGE_URL, openAi, openAiGateway, WEATHER } from "./support.js";

const model = "perdure";
const hello = [{ role: "user" as const, content: "Hello" }];

const forecaster: Script = ({ results }) =>
  results.length > 0
    ? `It is ${results.join(" and ")}.`
    : { text: "Looking.", calls: ["Oslo", "Lima"].map((city) => ({ name: "weather", args: { city } })) };

test("it answers with the configured instructions in front, sees images, and stores nothing", async () => {
  const { openai, sessions, ...seen } = await openAiGateway({
    settings: { instructions: "Be brief." },
    script: () => ({ text: "A dot.", usage: { input: 30, output: 4, cacheRead: 10 } }),
  });
  const content = [
    { type: "text" as const, text: "What is it?" },
    { type: "image_url" as const, image_url: { url: IMAGE_URL } },
  ];
  const messages = [
    { role: "system" as const, content: "Be kind." },
    { role: "user" as const, content },
  ];
  const usage = {
    prompt_tokens: 30,
    completion_tokens: 4,
    total_tokens: 34,
    prompt_tokens_details: { cached_tokens: 10 },
  };
  const expected = { choices: [{ message: { role: "assistant", content: "A dot." }, finish_reason: "stop" }], usage };
  expect(await openai.chat.completions.create({ model, messages })).toMatchObject(expected);
  expect(seen.model.requests[0]).toMatchObject({
    system: "Be brief.\n\nBe kind.",
    tools: [],
    messages: [{ images: 1 }],
  });

  const deltas: string[] = [];
  const stream = openai.chat.completions.stream({ model, messages, stream_options: { include_usage: true } });
  expect(await stream.on("content", (delta) => deltas.push(delta)).finalChatCompletion()).toMatchObject(expected);
  expect(deltas).toEqual(["A ", "do", "t."]);
  expect(await sessions()).toEqual([]);
});

test.each([false, true])("the client's own tool loop runs the caller's tools (stream: %s)", async (stream) => {
  const { openai } = await openAiGateway({ script: forecaster });
  const run = ({ city }: { city: string }) => (city === "Oslo" ? "cold" : "warm");
  const tools = [{ type: "function" as const, function: { ...WEATHER, parse: JSON.parse, function: run } }];
  const runner = stream
    ? openai.chat.completions.runTools({ model, messages: hello, tools, stream })
    : openai.chat.completions.runTools({ model, messages: hello, tools });
  expect(await runner.finalContent()).toBe("It is cold and warm.");
});

test("a call of a server's tool goes back to the caller, and parallel_tool_calls: false keeps one", async () => {
  const shell = { name: "shell", args: { command: "true" } };
  const { openai, ...seen } = await openAiGateway({ script: () => ({ calls: [shell, shell] }) });
  const { choices } = await openai.chat.completions.create({ model, messages: hello, parallel_tool_calls: false });
  const message = { content: null, tool_calls: [{ function: { name: "shell", arguments: '{"command":"true"}' } }] };
  expect(choices).toMatchObject([{ finish_reason: "tool_calls", message }]);
  expect(seen.model.requests).toHaveLength(1);
});

test("what can't be honoured is refused by name, before the model is called", async () => {
  const { openai, gateway, ...seen } = await openAiGateway({ settings: { limits: { messageBytes: 100 } } });
  const user = (content: unknown) => ({ messages: [{ role: "user", content }] });
  const image = { type: "image_url", image_url: { url: `${gateway.url}/picture.png` } };
  const call = { id: "a", type: "function", function: { name: "weather", arguments: "{}" } };
  const refusals: [object, object][] = [
    [{ n: 2 }, { status: 400, code: "unsupported_parameter", param: "n", type: "invalid_request_error" }],
    [{ store: true }, { param: "store" }],
    [{ audio: { voice: "alloy" } }, { param: "audio" }],
    [{ temperature: 9 }, { param: "temperature" }],
    [{ tool_choice: "required" }, { param: "tool_choice" }],
    [{ model: "gpt-4o" }, { status: 404, code: "model_not_found" }],
    [user([image]), { param: "messages[0].content[0].image_url.url" }],
    [user(" "), { status: 400 }],
    [user("x".repeat(101)), { status: 413, message: expect.stringContaining("limits.messageBytes") }],
    [{ messages: [...hello, { role: "tool", tool_call_id: "a", content: "?" }] }, { status: 400 }],
    [{ messages: [...hello, { role: "assistant", tool_calls: [call] }, ...hello] }, { status: 400 }],
  ];
  for (const [change, error] of refusals) {
    for (const stream of [false, true]) {
      const asking = openai.chat.completions.create({ model, messages: hello, stream, ...change });
      await expect(asking, JSON.stringify(change)).rejects.toMatchObject(error);
    }
  }
  await expect(openAi(gateway.url, "wrong").models.list()).rejects.toMatchObject({ type: "authentication_error" });
  for (const path of ["/v1/chat/completions", "/v1/responses", "/v1/conversations"]) {
    for (const body of ["{", "null", "[]"]) {
      const { json } = await gateway.request("POST", path, { body });
      expect(json.error.type, `${path} ${body}`).toBe("invalid_request_error");
    }
  }
  expect(seen.model.requests).toEqual([]);
});

test("a model's failure is an error in OpenAI's shape, also in mid-stream, and leaving stops the model", async () => {
  const replies = [
    { error: { status: 429, retryAfter: 7 } },
    { error: { status: 400, message: "prompt is too long" } },
    { text: "Hal", cut: true },
    { text: "Hal", hang: true },
  ];
  const { openai, ...seen } = await openAiGateway({ script: ({ index }) => replies[index]! });
  const ask = () => openai.chat.completions.create({ model, messages: hello, stream: true });
  const busy = await ask().catch((error) => error);
  expect([busy.status, busy.headers.get("retry-after")]).toEqual([503, "7"]);
  await expect(ask()).rejects.toMatchObject({ code: "context_length_exceeded" });
  await expect(all(await ask())).rejects.toThrow("stopped before its reply was complete");
  for await (const _ of await ask()) break;
  await expect.poll(() => seen.model.requests[3]!.signal.aborted).toBe(true);
});

test("/v1/models lists what is configured, and each can be retrieved", async () => {
  const { openai } = await openAiGateway();
  const ids = (await all(openai.models.list())).map(({ id }) => id);
  expect(ids).toEqual(["perdure", "custom/scripted/model", "offline"]);
  for (const id of ids) expect((await openai.models.retrieve(id)).id).toBe(id);
  expect(await openai.get("/models/custom/scripted/model")).toMatchObject({ id: "custom/scripted/model" });
});

test("a parameter that is null asks for nothing, even one that can't be honoured", async () => {
  const { openai } = await openAiGateway({ script: () => "Fine." });
  const messages = [{ role: "user" as const, content: "hi" }];
  const reply = await openai.chat.completions.create({
    model: "perdure",
    messages,
    reasoning_effort: null,
    audio: null,
  });
  expect(reply.choices[0]!.message.content).toBe("Fine.");
});

test("a conversation alternates between two stateless instances, and neither writes a file", async () => {
  const script: Script = (request) =>
    request.messages.length > 4 ? `${request.messages.length} so far` : forecaster(request);
  const cli = await scriptedCli(script, { PERDURE_TOKEN: "shared-by-both" });
  const options = { env: { TMPDIR: cli.root } };
  const instances = await Promise.all([cli.serve(["--stateless"], options), cli.serve(["--stateless"], options)]);
  const clients = instances.map(({ url }) => openAi(url, "shared-by-both"));
  const messages: OpenAI.ChatCompletionMessageParam[] = [...hello];
  const said = [];
  for (let turn = 0; turn < 4; turn++) {
    const request = { model, messages, tools: [{ type: "function" as const, function: WEATHER }] };
    const { message } = (await clients[turn % 2]!.chat.completions.create(request)).choices[0]!;
    const results = message.tool_calls?.map(({ id }) => ({ role: "tool" as const, tool_call_id: id, content: "dry" }));
    messages.push(message, ...(results ?? hello));
    said.push(message.content);
  }
  expect(said).toEqual(["Looking.", "It is dry and dry.", "6 so far", "8 so far"]);
  await expect(clients[0]!.responses.create({ model, input: "Hello" })).rejects.toMatchObject({
    status: 404,
    message: expect.stringContaining("is stateless"),
  });
  for (const instance of instances) expect((await instance.kill("SIGTERM")).code).toBe(0);
  expect(readdirSync(cli.root, { recursive: true }).sort()).toEqual(["project", "user"]);
});

test("the library's complete retries a passing failure, and hands calls back", async () => {
  const scripted = scriptedModel((request) =>
    request.index === 0 ? { error: { status: 503, retryAfter: 0 } } : forecaster(request),
  );
  const messages: TranscriptMessage[] = [{ role: "user", text: "Hello" }];
  const ask = () => complete({ model: scripted, instructions: "Be brief.", messages, tools: [WEATHER] });
  const { message, finish } = await ask();
  expect(finish).toBe("calls");
  messages.push(
    message,
    ...message.calls!.map(({ id, args }) => ({ role: "tool" as const, call: id, text: `${args.city}` })),
  );
  expect((await ask()).message).toEqual({ role: "assistant", text: "It is Oslo and Lima." });
  expect(scripted.requests.at(-1)!.system).toBe("Be brief.");
  expect(scripted.violations).toEqual([]);
});

test("a completion passes the interceptors", async () => {
  const headers: unknown[] = [];
  const { openai } = await openAiGateway({
    interceptors: [
      {
        model(call, next) {
          headers.push(call.header);
          return next(call);
        },
      },
    ],
  });
  await openai.chat.completions.create({ model: "perdure", messages: [{ role: "user", content: "hi" }] });
  expect(headers).toEqual([undefined]);
});

test("an empty reply is an error, and a refused one holds no call", async () => {
  const replies = ["", { calls: [{ name: "act" }], finish: "content_filter" as const }];
  const { openai } = await openAiGateway({ script: ({ index }) => replies[index]! });
  const ask = () => openai.chat.completions.create({ model, messages: hello });
  await expect(ask()).rejects.toMatchObject({ status: 503, message: expect.stringContaining("empty reply") });
  const [choice] = (await ask()).choices;
  expect([choice!.finish_reason, choice!.message.tool_calls]).toEqual(["content_filter", undefined]);
});
