import { describe, expect, test } from "vitest";
import { FAMILY_MODELS } from "../support/aimock.js";
import { testGateway } from "../support/gateway.js";
import { strictProvider } from "../support/strict-provider.js";
import { all, IMAGE_URL, openAi, WEATHER } from "./support.js";

const messages = [{ role: "user", content: "Hello" }];
const tools = [{ type: "function", function: WEATHER }];
const CLAUDE = "anthropic/claude-sonnet-5-5";

async function start(answer?) {
  const provider = await strictProvider(answer);
  const gateway = await testGateway({ settings: provider.settings });
  const openai = openAi(gateway.url, gateway.token);
  return {
    provider,
    openai,
    ask: (request) => openai.chat.completions.create({ model: CLAUDE, messages, ...request }),
  };
}

const NEUTRAL = { temperature: 1, top_p: 1, presence_penalty: 0, frequency_penalty: 0 };
const WITH_HISTORY = [
  { role: "system", name: "instructions", content: "Be kind." },
  {
    role: "user",
    content: [
      { type: "text", text: "What is it?" },
      { type: "image_url", image_url: { url: IMAGE_URL, detail: "auto" } },
    ],
  },
  {
    role: "assistant",
    content: "",
    tool_calls: [{ index: 0, id: "a", type: "function", function: { name: "now", arguments: "" } }],
  },
  { role: "tool", tool_call_id: "a", name: "now", content: "noon" },
];

describe.each([...FAMILY_MODELS, CLAUDE, "openai/gpt-6.1-sol", "google/gemini-3.8-flash"])(
  "with %s behind",
  (model) => {
    test("front ends' defaults are applied in full, and their sliders never fail a request", async () => {
      const { ask, provider } = await start();
      const bare = [{ type: "function", function: { name: "now", parameters: {} } }];
      const defaults = [
        { ...NEUTRAL, user: "u1", stream: true },
        {
          stream: true,
          stream_options: { include_usage: true },
          messages: WITH_HISTORY,
          tools: bare,
          tool_choice: "auto",
        },
        { stream: false, max_tokens: 1000, stop: [], tools: [] },
      ];
      for (const request of defaults) {
        const answer = await ask({ model, ...request });
        const said = JSON.stringify(request.stream ? await all(answer) : answer);
        expect(said).toMatch(/^(?!.*not_applied).*Done\./);
      }

      const sliders = {
        temperature: 0,
        top_p: 0.9,
        seed: 7,
        stop: "END",
        presence_penalty: 0.5,
        frequency_penalty: 0.25,
      };
      const { choices, not_applied } = await ask({ model, ...sliders, reasoning_effort: "low", top_k: 40 });
      expect(provider.requests).toHaveLength(defaults.length + 1);
      expect(choices[0].message.content).toBe("Done.");
      const { body } = provider.requests.at(-1);
      const sent = Object.keys({ ...body, ...body.generationConfig }).map((key) =>
        key.replace(/_|sequences/gi, "").toLowerCase(),
      );
      const absent = Object.keys(sliders).filter((name) => !sent.includes(name.replace("_", "")));
      expect(not_applied).toEqual([...absent, "reasoning_effort", "top_k"].sort());
    });
  },
);

test("temperature 0 on a Claude that takes none is answered, says so on both routes, and is tried only once", async () => {
  const { ask, openai, provider } = await start();
  expect(await ask({ temperature: 0 })).toMatchObject({ not_applied: ["temperature"] });
  provider.requests.length = 0;
  expect((await all(await ask({ temperature: 0, stream: true }))).at(-1)).toMatchObject({
    not_applied: ["temperature"],
  });
  const response = await openai.responses.create({ model: CLAUDE, input: "Hello", store: false, temperature: 0 });
  expect(response).toMatchObject({ output_text: "Done.", not_applied: ["temperature"] });
  expect(provider.requests).toHaveLength(2);
});

test("a tool whose schema is refused is left out, and each form of answer says so", async () => {
  const { ask, openai } = await start();
  const odd = { name: "odd", parameters: { type: "object", properties: { $cursed: { type: "string" } } } };
  const request = { tools: [...tools, { type: "function", function: odd }] };
  const warned = { warnings: [expect.stringContaining("The tool odd is left out")] };
  expect(await ask(request)).toMatchObject(warned);
  expect((await all(await ask({ ...request, stream: true }))).at(-1)).toMatchObject(warned);
  const unstored = { model: CLAUDE, input: "Hello", store: false, tools: [{ type: "function", ...odd }] };
  expect(await openai.responses.create(unstored)).toMatchObject(warned);
  expect(await ask({ tools })).not.toHaveProperty("warnings");
});

test("a server's own refusal drops that setting, but never a schema", async () => {
  const refusal = { status: 400, error: { message: "'response_format.type' must be 'text'" } };
  const { ask } = await start(({ body }) => (body.response_format ? refusal : { text: '{"a":1}' }));
  const model = "compatible/local";
  const answer = await ask({ model, response_format: { type: "json_object" } });
  expect([answer.choices[0].message.content, answer.not_applied]).toEqual(['{"a":1}', undefined]);
  const response_format = { type: "json_schema", json_schema: { name: "a", schema: WEATHER.parameters } };
  await expect(ask({ model, response_format })).rejects.toMatchObject({ code: "model_refused" });
});

test.each([
  ['{"a":1}', '{"a":1}', undefined],
  ['```json\n{"a":1}\n```', '{"a":1}', undefined],
  ["Sure!", "Sure!", ["response_format"]],
])("json_object is asked of Claude in words, and its reply %j is checked", async (text, content, not_applied) => {
  const { ask, provider } = await start(() => ({ text }));
  const request = { response_format: { type: "json_object" } };
  const whole = await ask(request);
  const chunks = await all(await ask({ ...request, stream: true }));
  expect([whole.choices[0].message.content, whole.not_applied]).toEqual([content, not_applied]);
  expect([chunks.map(({ choices }) => choices[0].delta.content).join(""), chunks.at(-1).not_applied]).toEqual([
    content,
    not_applied,
  ]);
  expect(JSON.stringify(provider.requests[0].body.system)).toContain("one JSON object");
});

test.each(["required", { type: "function", function: { name: "weather" } }])(
  "tool_choice %j is asked in words of a Claude that can't be forced, and its reply is checked",
  async (tool_choice) => {
    const replies = [{ call: { id: "toolu_1", name: "weather", args: { city: "Oslo" } } }, { text: "No." }];
    const { ask, provider } = await start(() => replies.shift());
    const obeyed = await ask({ tools, tool_choice });
    expect([obeyed.choices[0].finish_reason, obeyed.not_applied]).toEqual(["tool_calls", undefined]);
    expect((await ask({ tools, tool_choice })).not_applied).toEqual(["tool_choice"]);
    expect(JSON.stringify(provider.requests[0].body.system)).toContain("must call");
  },
);
