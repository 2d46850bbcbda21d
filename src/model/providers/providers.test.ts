import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import type { LanguageModelV3Message, LanguageModelV3Prompt, SharedV3ProviderOptions } from "@ai-sdk/provider";
import { describe, expect, it, onTestFinished } from "vitest";
import { FAMILY_MODELS, providerEnv, startAimock } from "../../../test/support/aimock.js";
import { defaultSettings } from "../../config/defaults.js";
import type { Settings } from "../../config/settings.js";
import { textOf } from "../../session/format/calls.js";
import type { ReplyPart } from "../../session/format/content.js";
import type { ModelOutcome, ModelRequest } from "../model.js";
import { createModels } from "../models.js";

const [ANTHROPIC, OPENAI, GOOGLE, OPENROUTER, , COMPATIBLE] = FAMILY_MODELS as [
  string,
  string,
  string,
  string,
  string,
  string,
];
const tools = [
  { name: "add", description: "Adds.", parameters: { type: "object", properties: { a: { type: "number" } } } },
];
const user = (text: string): LanguageModelV3Message => ({ role: "user", content: [{ type: "text", text }] });
const OPENING: LanguageModelV3Prompt = [{ role: "system", content: "Be brief." }, user("Add one.")];
const CALL: ReplyPart = { type: "call", nativeId: "abc123xyz", name: "add", args: { a: 1 } };

/** The opening, a reply, and a result for each of its calls. */
function after(parts: ReplyPart[], value: object = { type: "text", value: "two" }): LanguageModelV3Prompt {
  const content = parts.map((part) => ({
    ...(part.type === "call"
      ? { type: "tool-call", toolCallId: part.nativeId, toolName: part.name, input: part.args }
      : { type: part.type, text: part.text }),
    providerOptions: part.provider as SharedV3ProviderOptions,
  }));
  const results = content.flatMap((part) =>
    "input" in part ? [{ ...part, type: "tool-result", output: value, providerOptions: undefined }] : [],
  );
  return [...OPENING, { role: "assistant", content }, { role: "tool", content: results }] as LanguageModelV3Prompt;
}

async function modelAt(url: string, id: string, more: Partial<Settings> = {}) {
  const settings = { ...defaultSettings("/nowhere", providerEnv(url)), compatibleBaseUrl: `${url}/v1`, ...more };
  const model = await createModels(settings).get(id);
  return (prompt = OPENING, request: Partial<ModelRequest> = {}) =>
    model.generate({ prompt, tools, signal: new AbortController().signal, ...request });
}

function partsOf(outcome: ModelOutcome): ReplyPart[] {
  if (outcome.kind !== "reply") throw new Error(JSON.stringify(outcome));
  return outcome.parts;
}

/** Records each body as it was sent. It answers with events, refuses with a text, or with neither stays silent. */
async function wire(...answers: (object[] | string)[]) {
  const bodies: ReturnType<typeof JSON.parse>[] = [];
  const server = createServer(async (request, response) => {
    bodies.push(JSON.parse(await readText(request)));
    const answer = answers[bodies.length - 1] ?? answers.at(-1);
    if (typeof answer === "string") return response.writeHead(400).end(JSON.stringify({ error: { message: answer } }));
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    return answer && response.end(answer.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, bodies };
}

const chunk = (delta: object, finish_reason?: string, usage?: object) => ({
  choices: [{ delta, finish_reason }],
  usage,
});

describe.each(FAMILY_MODELS)("%s", (id) => {
  it("calls a tool, takes its result, and streams the answer", async () => {
    const mock = await startAimock();
    mock.on({ toolResultContains: "two" }, { content: "One and one are two." }, { chunkSize: 5 });
    mock.on({ toolName: "add" }, { toolCalls: [{ name: "add", arguments: { a: 1 } }] });
    const generate = await modelAt(mock.url, id);
    const first = await generate();
    expect(partsOf(first).at(-1)).toMatchObject({ name: "add", args: { a: 1 } });
    const deltas: string[] = [];
    const second = await generate(after(partsOf(first)), { onDelta: ({ text }) => deltas.push(text) });
    expect(textOf(partsOf(second))).toBe("One and one are two.");
    expect(deltas).toEqual(["One a", "nd on", "e are", " two."]);
  });

  it("reports a 429 with its Retry-After, an overflow, and a dropped connection", async () => {
    const mock = await startAimock();
    mock.onMessage("busy", { error: { message: "Slow down" }, status: 429, retryAfter: 7 });
    mock.onMessage("long", { error: { message: "prompt is too long" }, status: 400 });
    mock.onMessage("cut", { content: "x".repeat(50) }, { chunkSize: 5, truncateAfterChunks: 5, latency: 1 });
    const generate = await modelAt(mock.url, id);
    expect(await generate([user("busy")])).toMatchObject({ failure: { kind: "transient", retryAfterMs: 7000 } });
    expect(await generate([user("long")])).toMatchObject({ failure: { kind: "overflow" } });
    expect(await generate([user("cut")])).toMatchObject({ failure: { kind: "transient" } });
  });

  it("fails for a retry when the stream closes cleanly with no finish, or stays silent", async () => {
    expect(await (await modelAt((await wire([])).url, id))()).toMatchObject({ failure: { kind: "transient" } });
    expect(await (await modelAt((await wire()).url, id, { stallMs: 30 }))()).toMatchObject({
      failure: { kind: "transient", message: expect.stringContaining("sent nothing") },
    });
  });
});

describe("Anthropic", () => {
  const events = [
    {
      type: "message_start",
      message: { usage: { input_tokens: 100, cache_read_input_tokens: 1000, cache_creation_input_tokens: 200 } },
    },
    { type: "content_block_start", index: 0, content_block: { type: "thinking", thinking: "" } },
    { type: "content_block_delta", index: 0, delta: { type: "signature_delta", signature: "SIG" } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 10 } },
    { type: "message_stop" },
  ];

  it("counts cached tokens once and prices each kind", async () => {
    const cost = expect.closeTo((100 * 3 + 1000 * 0.3 + 200 * 3.75 + 10 * 15) / 1e6, 9);
    expect(await (await modelAt((await wire(events)).url, ANTHROPIC))()).toMatchObject({
      usage: { input: 1300, cacheRead: 1000, cacheWrite: 200, output: 10, cost },
    });
  });

  it("gets back an empty thought's signature, and three cache marks that leave the prompt alone", async () => {
    const { url, bodies } = await wire(events);
    const generate = await modelAt(url, ANTHROPIC, { reasoning: "high" });
    const prompt = after([...partsOf(await generate()), CALL]);
    const before = structuredClone(prompt);
    await generate(prompt);
    const marked = { cache_control: { type: "ephemeral" } };
    expect(bodies[1]).toMatchObject({
      max_tokens: 25_000,
      thinking: { type: "enabled" },
      system: [marked],
      messages: [
        { content: [marked] },
        { content: [{ type: "thinking", signature: "SIG" }, {}] },
        { content: [marked] },
      ],
    });
    expect(prompt).toEqual(before);
    await generate(after([CALL]));
    expect(bodies[2].thinking).toBeUndefined();
  });

  it("names a setting that it lacks, and answers in one request", async () => {
    const { url, bodies } = await wire(events);
    const generate = await modelAt(url, ANTHROPIC);
    const dropped: string[] = [];
    const outcome = await generate(OPENING, { sampling: { seed: 1 }, onDropped: (setting) => dropped.push(setting) });
    expect([outcome.kind, dropped, bodies.length]).toEqual(["reply", ["seed"], 1]);
  });
});

it("OpenAI stores nothing, and gets a cache key and its encrypted reasoning", async () => {
  const { url, bodies } = await wire([
    {
      type: "error",
      sequence_number: 1,
      error: { type: "invalid_request_error", code: "context_length_exceeded", message: "No." },
    },
  ]);
  const thought: ReplyPart = {
    type: "reasoning",
    text: "",
    provider: { openai: { itemId: "rs_1", reasoningEncryptedContent: "ENC" } },
  };
  const outcome = await (await modelAt(url, OPENAI))(after([thought, CALL]), { cacheKey: "session-1" });
  expect(outcome).toMatchObject({ failure: { kind: "overflow" } });
  expect(bodies[0]).toMatchObject({
    store: false,
    prompt_cache_key: "session-1",
    include: ["reasoning.encrypted_content"],
  });
  expect(bodies[0].input[2]).toMatchObject({ type: "reasoning", encrypted_content: "ENC" });
});

it("Gemini gets each signature back on its own part, and a waiver for another model's call", async () => {
  const parts = [{ functionCall: { name: "add", args: { a: 1 } }, thoughtSignature: "SIG" }];
  const { url, bodies } = await wire([{ candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }] }]);
  const generate = await modelAt(url, GOOGLE.replace("2.5", "3.8"));
  await generate(after(partsOf(await generate())));
  await generate(after([CALL]));
  const signatures = bodies.slice(1).map((body) => body.contents[1].parts[0].thoughtSignature);
  expect(signatures).toEqual(["SIG", "skip_thought_signature_validator"]);
});

it("OpenRouter states the cost, and gets back its reasoning details with cache marks", async () => {
  const detail = { type: "reasoning.text", format: "anthropic-claude-v1", index: 0 };
  const { url, bodies } = await wire([
    chunk({ reasoning: "a", reasoning_details: [{ ...detail, text: "a" }] }),
    chunk({ reasoning: "b", reasoning_details: [{ ...detail, text: "b", signature: "SIG" }] }),
    chunk({}, "stop", { prompt_tokens: 9, completion_tokens: 2, cost: 0.25 }),
  ]);
  const generate = await modelAt(url, OPENROUTER);
  const first = await generate();
  expect(first).toMatchObject({ usage: { input: 9, output: 2, cost: 0.25 } });
  await generate(after([...partsOf(first), CALL]));
  const marked = { content: [{ cache_control: { type: "ephemeral" } }] };
  const replayed = { reasoning_details: [{ ...detail, text: "ab", signature: "SIG" }] };
  expect(bodies[1].messages).toMatchObject([marked, marked, replayed, marked]);
});

describe("a Chat Completions server", () => {
  const done = [chunk({ content: "ok" }, "stop")];

  it("gets a result's image in a user message, and a tools field whenever the history holds calls", async () => {
    const { url, bodies } = await wire(done);
    const image = { type: "content", value: [{ type: "image-data", mediaType: "image/png", data: "AAAA" }] };
    await (await modelAt(url, COMPATIBLE))(after([CALL], image), { tools: [] });
    expect(bodies[0]).toMatchObject({ tools: [{}], tool_choice: "none" });
    expect(bodies[0].messages.at(-1)).toMatchObject({
      role: "user",
      content: [{}, { image_url: { url: "data:image/png;base64,AAAA" } }],
    });
  });

  it("gets the form that its refusals name, from then on", async () => {
    const { url, bodies } = await wire(
      "Unexpected role 'user' after role 'tool'",
      "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
      done,
    );
    const generate = await modelAt(url, COMPATIBLE);
    const prompt = [...after([CALL]), user("And?")];
    expect([(await generate(prompt)).kind, (await generate(prompt)).kind]).toEqual(["reply", "reply"]);
    expect(bodies).toHaveLength(4);
    expect(bodies[3].messages.slice(-3)).toMatchObject([{ role: "tool" }, { role: "assistant" }, { role: "user" }]);
    expect([bodies[3].max_tokens, bodies[3].max_completion_tokens]).toEqual([undefined, 4096]);
  });
});
