import { describe, expect, it, onTestFinished, vi } from "vitest";
import type { Settings } from "../../src/config/settings.js";
import { FAMILY_MODELS } from "../support/aimock.js";
import { testRuntime } from "../support/runtime.js";
import { type Seen, strictProvider } from "../support/strict-provider.js";

type Provider = Awaited<ReturnType<typeof strictProvider>>;

async function sessionWith(provider: Provider, model: string, settings: Partial<Settings> = {}) {
  const runtime = await testRuntime(undefined, { settings: { ...provider.settings, ...settings } });
  const id = await runtime.create({ model });
  const said = async (role: string) =>
    (await runtime.messages(id)).flatMap((each) => (each.role === role ? each.text : []));
  return {
    runtime,
    id,
    said,
    ask: (text: string) => runtime.ask(id, text),
    context: () => runtime.sessions.context(id),
  };
}

const isSummary = ({ tools }: Seen) => tools.length === 0;
const words = (tokens: number) => "abcdef ".repeat(tokens / 2);

describe("a local server", () => {
  type Routes = (path: string, body?: { model?: string }) => object | undefined;

  /** As Ollama and LM Studio do, it says a model's window only once a request has loaded it. */
  function onDemand(load: string, list: string, listing: (loaded: boolean) => object, other?: object): Routes {
    let loaded = false;
    return (path, body) => {
      if (path !== load) return path === list ? listing(loaded) : other;
      loaded = body?.model === "qwen3";
      return loaded ? {} : undefined;
    };
  }
  const ollama = (context_length: number) =>
    onDemand("/api/generate", "/api/ps", (loaded) => ({
      models: loaded ? [{ name: "qwen3:latest", context_length }] : [],
    }));
  const instance = { id: "qwen3", config: { context_length: 20_000 } };
  const lmStudio = onDemand(
    "/v1/chat/completions",
    "/api/v1/models",
    (loaded) => ({
      models: [{ key: "qwen3", max_context_length: 262_144, loaded_instances: loaded ? [instance] : [] }],
    }),
    { error: "Unexpected endpoint or method." },
  );
  const at =
    (route: string, answer: object): Routes =>
    (path) =>
      path === route ? answer : undefined;

  it.each([
    ["Ollama", "ollama/qwen3", ollama(20_000), 20_000],
    ["Ollama as any server", "compatible/qwen3", ollama(20_000), 20_000],
    [
      "Ollama's cloud",
      "ollama/qwen3:cloud",
      at("/api/show", { model_info: { "qwen3.context_length": 20_000 } }),
      20_000,
    ],
    [
      "vLLM",
      "compatible/qwen3",
      at("/v1/models", {
        data: [
          { id: "a", max_model_len: 9000 },
          { id: "qwen3", max_model_len: 20_000 },
        ],
      }),
      20_000,
    ],
    ["LM Studio", "compatible/qwen3", lmStudio, 20_000],
    ["one that can't say", "compatible/qwen3", undefined, 32_768],
    ["one behind a proxy that fails other paths", "compatible/qwen3", () => 502, 32_768],
  ])("is asked for its window: %s", async (_, model, routes, window) => {
    const { ask, context, runtime } = await sessionWith(await strictProvider(undefined, routes), model);
    expect([(await ask("Hello")).text, (await context()).window, runtime.warnings]).toEqual(["Done.", window, []]);
  });

  it("Ollama with its defaults gets the task, the rest of the window and its reasoning, and the person a warning", async () => {
    const provider = await strictProvider(() => ({ thought: "Hm.", text: "Done." }), ollama(4096));
    const { ask, runtime } = await sessionWith(provider, "ollama/qwen3");
    await ask("The task");
    await ask("More");
    const { body, raw } = provider.requests[1]!;
    expect(runtime.warnings).toEqual([expect.stringMatching(/only 4096 tokens.*OLLAMA_CONTEXT_LENGTH=64000/)]);
    expect(body.messages.slice(1, 3)).toEqual([
      { role: "user", content: expect.stringContaining("The task") },
      { role: "assistant", content: "Done.", reasoning: "Hm." },
    ]);
    expect(body.max_tokens).toBeGreaterThan(1024);
    expect(raw.length / 4 + body.max_tokens).toBeLessThan(4096);
  });

  it("is not asked when the window is set", async () => {
    const routes = vi.fn();
    await (await sessionWith(await strictProvider(undefined, routes), "ollama/qwen3", { contextWindow: 9000 })).ask(
      "Hello",
    );
    expect(routes).not.toHaveBeenCalled();
  });

  it.each([
    [64_000, 0],
    [16_000, 1],
  ])("that is still starting is asked again, and with %i tokens costs %i summaries", async (window, summaries) => {
    let unready = 0;
    let routes = ollama(64_000);
    const provider = await strictProvider(undefined, (path, body) => (unready-- > 0 ? 503 : routes(path, body)));
    const { ask, runtime, said } = await sessionWith(provider, "ollama/qwen3");
    await ask(words(30_000));
    await runtime.restart();
    [unready, routes] = [1, ollama(window)];
    expect((await ask("More")).text).toBe("Done.");
    expect(await said("summary")).toHaveLength(summaries);
  });
});

describe("compaction", () => {
  it("comes at 100,000 tokens of a million, and spares a longer document", async () => {
    const provider = await strictProvider();
    const { ask, said } = await sessionWith(provider, "anthropic/claude-sonnet-5-5");
    for (let message = 0; message < 3; message++) await ask(words(30_000));
    expect(await said("summary")).toEqual([]);
    await ask(words(30_000));
    expect(await said("summary")).toHaveLength(1);
    const document = `The contract: ${words(150_000)}`;
    await ask(document);
    await ask("And?");
    expect(provider.requests.at(-1)!.raw.includes(document)).toBe(true);
    const caches = provider.requests.map(({ raw }) =>
      raw.includes('"ttl":"1h"') ? "long" : raw.includes("cache_control") ? "short" : "none",
    );
    expect(caches.slice(0, 5)).toEqual(["short", "long", "long", "none", "long"]);
  });

  it("follows a 429 that says one request is too large", async () => {
    const message =
      "Request too large for gpt-6.1-sol on tokens per min (TPM): Limit 30000, Requested 34000. The input or output tokens must be reduced";
    const isOver = ({ raw }: Seen) => raw.length / 4 > 30_000;
    const provider = await strictProvider((seen) =>
      isOver(seen) ? { status: 429, error: { message } } : { text: "Done." },
    );
    const { ask } = await sessionWith(provider, "openai/gpt-6.1-sol");
    for (let count = 0; count < 8; count++) expect((await ask(words(9000))).text).toBe("Done.");
    expect([provider.requests.filter(isOver).length, provider.requests.some(isSummary)]).toEqual([1, true]);
  });
});

describe("photos", () => {
  const PNG = Buffer.from("89504e470d0a1a0a0000000d49484452000000100000001008020000", "hex");
  const photos = (count: number, bytes: number) =>
    Array.from({ length: count }, (_, at) => ({
      name: `${at + 1}.png`,
      mediaType: "image/png",
      data: Buffer.concat([PNG, Buffer.of(at)], bytes).toString("base64"),
    }));
  const shownIn = ({ raw }: Seen) => raw.split(PNG.toString("base64").slice(0, 12)).length - 1;

  async function send(provider: Provider, model: string, attachments: ReturnType<typeof photos>) {
    const { runtime, id, said, ask } = await sessionWith(provider, model);
    const { seq } = await runtime.sessions.send(id, { text: "Look", attachments });
    expect((await runtime.sessions.wait(id, { input: seq })).text).toBe("Done.");
    await ask("Again");
    return { shown: provider.requests.map(shownIn), notices: await said("notice"), summaries: await said("summary") };
  }

  it.each([
    ["anthropic/claude-sonnet-5-5", 7, "8.png, 9.png: one request takes at most 20 files and 22 MB."],
    ["google/gemini-3.8-flash", 4, "5.png, 6.png, 7.png, 8.png, 9.png: one request takes at most 20 files and 14 MB."],
  ])("of nine at 3 MB, %s sees %i, and the person is told of the rest", async (model, count, rest) => {
    expect(await send(await strictProvider(), model, photos(9, 3_000_000))).toEqual({
      shown: [count, count],
      notices: [`The model was not shown ${rest}`],
      summaries: [],
    });
  });

  it("that a proxy refuses with a 413 are named, and cost no summary", async () => {
    const provider = await strictProvider((seen) =>
      shownIn(seen) ? { status: 413, error: { message: "Too Large" } } : { text: "Done." },
    );
    const { notices, summaries } = await send(provider, "openai/gpt-6.1-sol", photos(2, 100));
    expect([notices.at(-1), summaries]).toEqual([expect.stringContaining("not shown 1.png, 2.png"), []]);
  });
});

it.each([
  ["Pacific/Auckland", 'at="Friday 2027-01-01T09:30:00+13:00" zone="Pacific/Auckland"'],
  ["America/St_Johns", 'at="Thursday 2026-12-31T17:00:00-03:30" zone="America/St_Johns"'],
  ["UTC", 'at="Thursday 2026-12-31T20:30:00Z"/>'],
])("with TZ=%s the model is told %s", async (zone, told) => {
  vi.stubEnv("TZ", zone);
  vi.useFakeTimers({ toFake: ["Date"], now: new Date("2026-12-31T20:30:00Z") });
  onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
  const provider = await strictProvider();
  await (await sessionWith(provider, "compatible/local")).ask("Remind me tomorrow at nine");
  expect(provider.requests[0]!.body.messages.at(-1).content).toContain(told);
});

it.each(FAMILY_MODELS)(
  "a call from %s with loose arguments runs, and a person approves what will run",
  async (model) => {
    const calls = [
      { id: "a", name: "shell", args: { command: "seq 3 > n.txt", timeout_ms: "9000", description: "Count" } },
      { id: "b", name: "read", args: { path: "n.txt", offset: "2", limit: "1" } },
      { id: "c", name: "todo", args: { todos: '[{"text": "Count", "status": "Done"}]' } },
      { id: "d", name: "shell", args: { command: "rm n.txt", cwd: "elsewhere" } },
    ];
    const provider = await strictProvider(() => (calls.length > 0 ? { call: calls.shift() } : { text: "Done." }));
    const { runtime, id, ask } = await sessionWith(provider, model, { approve: "ask", contextWindow: 50_000 });
    const [pending] = (await ask("Count")).pending;
    expect(pending!.args).toEqual({ command: "seq 3 > n.txt", timeoutMs: 9000 });
    await runtime.sessions.settle(id, pending!.id, { allow: true });
    await runtime.sessions.wait(id);
    expect(await runtime.calls(id)).toMatchObject([
      { status: "ok" },
      { status: "ok", output: expect.stringMatching(/^\D*2\D+2\b/) },
      { status: "ok" },
      { status: "error", output: expect.stringContaining("cwd") },
    ]);
  },
);
