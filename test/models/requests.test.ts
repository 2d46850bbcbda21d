import { describe, expect, it } from "vitest";
import { defaultSettings } from "../../src/config/defaults.js";
import { loadSettings } from "../../src/config/load.js";
import { secretValues } from "../../src/config/secrets.js";
import { createModels } from "../../src/model/models.js";
import { fitSchema } from "../../src/model/tool-schema.js";
import { FAMILY_MODELS } from "../support/aimock.js";
import { strictProvider } from "../support/strict-provider.js";
import { tempDir } from "../support/temp.js";

const STRING = { type: "string" };
const object = (properties: object, more = {}) => ({ type: "object", properties, ...more });
const spec = (name: string, parameters: Record<string, unknown>) => ({ name, description: name, parameters });
const settingsFrom = (env: Record<string, string>) => loadSettings({}, { PERDURE_HOME: tempDir(), ...env });

const EITHER = {
  oneOf: [
    object({ by: { const: "id" }, id: STRING }, { required: ["by", "id"] }),
    object({ by: { const: "url" }, url: STRING }, { required: ["by", "url"] }),
  ],
};

const AWKWARD = Object.entries({
  either: EITHER,
  both: { allOf: [{ $ref: "#/$defs/base" }, object({ b: STRING })], $defs: { base: object({ a: STRING }) } },
  empty: {},
  bare_array: object({ a: { type: "array" }, b: { type: ["array", "string", "null"] } }),
  tuple: object({ a: { type: "array", items: [STRING, { type: "number" }] } }),
  old_draft: object({ a: { type: "int", required: true, exclusiveMinimum: true, nullable: true } }),
  anything: object({ a: {}, b: true }, { required: ["a", "gone"] }),
  pattern: object({ a: { type: "string", pattern: "\\p{L}+" } }),
  tree: object(
    { children: { type: "array", items: { $ref: "#/$defs/node" } } },
    { $defs: { node: object({ next: { $ref: "#/$defs/node" } }) } },
  ),
}).map(([name, parameters]) => spec(name, parameters));

describe.each(FAMILY_MODELS)("%s", (id) => {
  it("takes awkward schemas at the first try", async () => {
    const { connect, requests } = await strictProvider();
    expect(await (await connect(id)).ask({ tools: AWKWARD })).toMatchObject({ kind: "reply" });
    expect(requests.map(({ tools }) => tools.length)).toEqual([AWKWARD.length]);
  });

  it("loses only the tools that it still refuses, by name, until they are mended", async () => {
    const { connect, requests } = await strictProvider();
    const { ask } = await connect(id);
    const cursed = object({ $cursed: STRING, image: STRING });
    const tools = [spec("a", object({})), spec("b", cursed), spec("c", EITHER), spec("d", cursed), spec("e", {})];
    const warnings = new Set<string>();
    expect(await ask({ tools, onWarning: (text) => warnings.add(text.split(",")[0]!) })).toMatchObject({
      kind: "reply",
    });
    expect([...warnings]).toEqual(["The tool b is left out", "The tool d is left out"]);
    requests.length = 0;
    await ask({ tools: structuredClone(tools).with(1, spec("b", {})) });
    expect(requests.map((each) => each.tools.map(({ name }) => name).join(""))).toEqual(["abce"]);
  });

  it("gets its own extra headers, and no other provider's", async () => {
    const { connect, requests } = await strictProvider();
    const family = id.split("/")[0]!;
    const given = {
      [family === "openai" ? "google" : "openai"]: { "X-Other": "no" },
      [family]: { "X-Team": "search" },
    };
    const { modelHeaders } = settingsFrom({ PERDURE_MODEL_HEADERS: JSON.stringify(given) });
    await (await connect(id, { modelHeaders })).ask();
    expect([requests[0]!.headers["x-team"], requests[0]!.headers["x-other"]]).toEqual(["search", undefined]);
  });

  it("costs what the settings say", async () => {
    const { connect } = await strictProvider(() => ({
      text: "a",
      usage: { input: 3000, cacheRead: 1000, output: 100 },
    }));
    const { prices } = settingsFrom({
      PERDURE_PRICES: JSON.stringify({ [id]: { input: 7, output: 30, cacheRead: 1 } }),
    });
    const { model, ask } = await connect(id, { prices });
    expect([model.priced, await ask()]).toMatchObject([true, { usage: { cost: expect.closeTo(0.018, 9) } }]);
  });
});

it("keeps what a schema means, and leaves a plain one as it is", () => {
  expect(fitSchema(EITHER, {})).toEqual({
    ...object({ by: { anyOf: [{ const: "id" }, { const: "url" }] }, id: STRING, url: STRING }, { required: ["by"] }),
    description: "Give one of these sets: {by, id} or {by, url}.",
  });
  const plain = object(
    { pattern: STRING, type: { enum: ["a"], default: "a" } },
    { required: ["type"], additionalProperties: false },
  );
  expect(fitSchema(plain, { inWords: ["pattern"] })).toEqual(plain);
  expect(fitSchema({ $ref: "#" }, {})).toEqual(object({}));
});

it("drops no tool when the server refuses every one", async () => {
  const { connect, requests } = await strictProvider(() => ({
    status: 400,
    error: { message: "Unable to generate parser" },
  }));
  const outcome = await (await connect("compatible/local")).ask({ tools: AWKWARD, onWarning: () => expect.fail() });
  expect([outcome, requests.length]).toMatchObject([{ failure: { kind: "rejected" } }, 2]);
});

describe("refusals", () => {
  const monthly = { type: "rate_limit_error", message: "No.", details: { error_code: "enforced_spend_limit_reached" } };
  const tooLarge = (limit: number) =>
    `Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit ${limit}, Requested 41000. The input or output tokens must be reduced in order to run successfully.`;

  it.each([
    ["openai/gpt-4o", 429, { message: tooLarge(900) }, "overflow"],
    [
      "openai/gpt-4o",
      429,
      { message: "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 4000." },
      "transient",
    ],
    [
      "compatible/groq",
      413,
      {
        message:
          "Request too large for model `a` on tokens per minute (TPM): Limit 600, Requested 9000, please reduce your message size",
      },
      "overflow",
    ],
    ["ollama/qwen3", 400, { message: "input is longer than the context length" }, "overflow"],
    ["ollama/qwen3", 400, { message: "prompt too long; exceeded max context length by 12 tokens" }, "overflow"],
    [
      "compatible/vllm",
      400,
      { message: "You passed 9 input tokens. However, the model's context length is only 8 tokens" },
      "overflow",
    ],
    [
      "compatible/together",
      400,
      { message: "The input (9 tokens) is longer than the model's context length (8 tokens)." },
      "overflow",
    ],
    [
      "compatible/kimi",
      400,
      { message: "Invalid request: Your request exceeded model token limit: 262144" },
      "overflow",
    ],
    ["anthropic/claude-sonnet-5-5", 429, monthly, "auth"],
    [
      "anthropic/claude-sonnet-5-5",
      400,
      { message: "You have reached your specified workspace API usage limits." },
      "auth",
    ],
    ["anthropic/claude-sonnet-5-5", 400, { message: "The block is bound to a different conversation." }, "reasoning"],
  ])("from %s: %i %j is %s", async (id, status, error, kind) => {
    const { connect } = await strictProvider(() => ({ status, error }));
    expect(await (await connect(id)).ask()).toMatchObject({ failure: { kind } });
  });

  it("that state a limit set the window, and a reply's room that alone exceeds it shrinks at once", async () => {
    const { connect } = await strictProvider(({ body }) =>
      body.max_output_tokens > 30_000 ? { status: 429, error: { message: tooLarge(30_000) } } : { text: "a" },
    );
    const { model, ask } = await connect("openai/gpt-6.1-sol");
    expect([(await ask()).kind, model.window]).toEqual(["reply", 30_000]);
  });
});

describe("Anthropic's own variables for headers", () => {
  it("reach it, and a refusal names the one to set", async () => {
    const { connect, requests } = await strictProvider(({ headers }) =>
      headers["anthropic-workspace-id"]
        ? { text: "a" }
        : { status: 400, error: { message: "anthropic-workspace-id is required" } },
    );
    const id = "anthropic/claude-sonnet-5-5";
    expect(await (await connect(id)).ask()).toMatchObject({
      failure: { message: expect.stringContaining("ANTHROPIC_WORKSPACE_ID") },
    });
    const env = { ANTHROPIC_WORKSPACE_ID: "wrkspc_1", ANTHROPIC_CUSTOM_HEADERS: "X-Route: a:b\r\nX-Team: search\n" };
    expect(await (await connect(id, { env })).ask()).toMatchObject({ kind: "reply" });
    expect(requests[1]!.headers).toMatchObject({
      "anthropic-workspace-id": "wrkspc_1",
      "x-route": "a:b",
      "x-team": "search",
    });
  });

  it("are checked, and credentials in any header are secrets", () => {
    const bad = defaultSettings("/nowhere", { ANTHROPIC_API_KEY: "k", ANTHROPIC_CUSTOM_HEADERS: "no colon" });
    expect(createModels(bad).problem("anthropic/x")).toContain("ANTHROPIC_CUSTOM_HEADERS");
    const secrets = secretValues(
      settingsFrom({
        ANTHROPIC_CUSTOM_HEADERS: "X-Api-Key: first-secret\nX-Team: production",
        PERDURE_MODEL_HEADERS: '{"openai": {"Helicone-Auth": "Bearer second-secret"}}',
      }),
    );
    expect(["first-secret", "second-secret", "production"].map((each) => secrets.includes(each))).toEqual([
      true,
      true,
      false,
    ]);
  });
});

it.each([
  ["PERDURE_MODEL_HEADERS", '{"X-Team": "a"}'],
  ["PERDURE_MODEL_HEADERS", '{"openai": {"X-Team": "a\\r\\nHost: b"}}'],
  ["PERDURE_PRICES", '{"compatible/a": {"input": 1}}'],
  ["PERDURE_PRICES", '{"compatible/a": {"input": -1, "output": 1}}'],
  ["PERDURE_PRICES", '{"qwen": {"input": 1, "output": 1}}'],
])("%s=%s is refused by name", (name, value) => {
  expect(() => settingsFrom({ [name]: value })).toThrow(name);
});

describe("what a long session costs", () => {
  it.each([
    ["anthropic/claude-sonnet-5-5", {}, 100_000],
    ["anthropic/claude-haiku-5-5", {}, 90_000],
    ["openai/gpt-6.1-sol", { compactAt: 300_000 }, 300_000],
    ["openai/gpt-6.1-sol", { contextWindow: 500_000 }, undefined],
  ])("%s with %j compacts at %s", async (id, settings, compactAt) => {
    expect(await (await (await strictProvider()).connect(id, settings)).model.compactAt).toBe(compactAt);
  });

  it.each([
    ["none", 2.5, undefined],
    ["short", 2.5, '{"type":"ephemeral"}'],
    ["long", 4, '{"type":"ephemeral","ttl":"1h"}'],
  ] as const)("a %s cache is asked for, and its writes cost $%s", async (cache, cost, mark) => {
    const { connect, requests } = await strictProvider(() => ({
      text: "a",
      usage: { input: 1e6, cacheWrite: 1e6, output: 0 },
    }));
    expect(await (await connect("anthropic/claude-sonnet-5-5")).ask({ cache })).toMatchObject({ usage: { cost } });
    await (await connect("openrouter/anthropic/claude-sonnet-5.5")).ask({ cache });
    expect(requests.map(({ raw }) => /"cache_control":(\{.*?\})/.exec(raw)?.[1])).toEqual([mark, mark]);
  });
});
