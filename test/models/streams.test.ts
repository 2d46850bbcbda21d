import type { ServerResponse } from "node:http";
import fc from "fast-check";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { deferred } from "../../src/base/wait.js";
import { ThinkTags } from "../../src/model/think-tags.js";
import { FAMILY_MODELS } from "../support/aimock.js";
import { eventStream } from "../support/provider-wire.js";
import { strictProvider } from "../support/strict-provider.js";

const data = (value: unknown) => `data: ${JSON.stringify(value)}\n\n`;
const delta = (value: object, finish_reason?: string) => data({ choices: [{ delta: value, finish_reason }] });
const said = (...pieces: string[]) => pieces.map((content) => delta({ content })).join("") + delta({}, "stop");
const called = (name: string, args: unknown) =>
  delta({ tool_calls: [{ function: { name, arguments: args } }] }, "stop");
const DONE = "data: [DONE]\n\n";
const text = (value: string) => ({ type: "text", text: value });
const thought = (value: string) => ({ type: "reasoning", text: value });
const ADD = [{ type: "call", name: "add", args: { a: 1 } }];
const tools = [{ name: "add", description: "Adds.", parameters: { type: "object" } }];

async function outcomeOf(body: string, id = "compatible/local", onDelta?: (delta: object) => void) {
  const { connect } = await strictProvider(() => (response) => response.end(body));
  return (await connect(id)).ask({ tools, onDelta });
}

describe("reasoning in the text", () => {
  it.each(["compatible/local", "ollama/qwen3", "openrouter/qwen/qwen3"])(
    "is streamed and kept as reasoning by %s",
    async (id) => {
      const deltas: object[] = [];
      const outcome = await outcomeOf(said("<th", "ink>6 x 7</thi", "nk>\n\n42"), id, (each) => deltas.push(each));
      expect(outcome).toMatchObject({ parts: [thought("6 x 7"), text("42")] });
      expect(deltas).toEqual([
        { kind: "reasoning", text: "6 x 7" },
        { kind: "text", text: "42" },
      ]);
    },
  );

  it.each([
    ["<think>never closed </th", [thought("never closed </th")]],
    ["6 x 7\n</think>\n\n42", [thought("6 x 7\n"), text("42")]],
    ["Write <think>so</think>.", [text("Write <think>so</think>.")]],
    ["It ends so:\n```\n</think>\n```", [text("It ends so:\n```\n</think>\n```")]],
    ["<thi", [text("<thi")]],
  ])("reads %j", async (content, parts) => {
    expect(await outcomeOf(said(content))).toMatchObject({ parts });
  });

  it("splits alike wherever the stream is cut into deltas", () => {
    const pieces = fc.array(fc.constantFrom("<think>", "</think>", "<", "</", "think>", "a", " ", "\n"));
    const read = (deltas: string[]) => {
      const tags = new ThinkTags();
      const all = [...deltas.flatMap((each) => tags.push(each)), tags.flush()];
      return ["reasoning", "text"].map((kind) => all.map((each) => (each.kind === kind ? each.text : "")).join(""));
    };
    fc.assert(
      fc.property(pieces, (each) => void expect(read([...each.join("")])).toEqual(read([each.join("")]))),
      { seed: 1 },
    );
  });
});

describe("a loose Chat Completions stream", () => {
  const whole = { choices: [{ message: { role: "assistant", content: "42" }, finish_reason: "stop" }] };

  it.each([
    ["[DONE] with no finish reason", delta({ content: "42" }) + DONE, [text("42")]],
    ["an empty finish reason", delta({ content: "42" }, "") + DONE, [text("42")]],
    ["another word for stop", delta({ content: "42" }, "eos"), [text("42")]],
    ["no blank line at the end", delta({ content: "42" }, "stop").trim(), [text("42")]],
    ["no blank lines at all", said("4", "2").replaceAll("\n\n", "\n"), [text("42")]],
    ["chunks with no choices", data({ usage: {} }) + data({ choices: null, error: null }) + said("42"), [text("42")]],
    ["pings as data", `data: ping\n\ndata:\n\n${said("42")}`, [text("42")]],
    [
      "odd roles and ids",
      data({ id: 7, created: "now", choices: [{ delta: { role: "model" } }] }) + said("42"),
      [text("42")],
    ],
    ["one JSON object", JSON.stringify(whole, null, 1), [text("42")]],
    ["a last chunk that repeats the message", delta({ content: "42" }) + data(whole), [text("42")]],
    ["arguments as an object, and no id", called("add", { a: 1 }), ADD],
    ["the older function_call", delta({ function_call: { name: "add", arguments: '{"a":1}' } }) + DONE, ADD],
    ["arguments encoded twice", called("add", '"{\\"a\\":1}"'), ADD],
    ["fenced arguments with a last comma", called("add", '```json\n{"a":1,}\n```'), ADD],
    ["a decorated name", called("functions.Add<|channel|>commentary", '{"a":1}'), ADD],
  ])("is taken with %s", async (_, body, parts) => {
    expect(await outcomeOf(body)).toMatchObject({ parts, finish: parts === ADD ? "calls" : "stop" });
  });

  it.each([
    ["is cut", delta({ content: "4" }), "transient"],
    ["is cut within a chunk", `${delta({ content: "4" })}data: {"choi`, "transient"],
    ["has a damaged chunk", `data: {"choi\n\n${said("2")}${DONE}`, "transient"],
    ["has an error as text", data({ error: "model crashed" }) + DONE, "transient"],
    [
      "has an error field",
      `error: {"message":"the request exceeds the available context size"}\n\n${DONE}`,
      "overflow",
    ],
  ])("still fails when it %s", async (_, body, kind) => {
    expect(await outcomeOf(body)).toMatchObject({ failure: { kind } });
  });

  it("never completes arguments that were cut off", async () => {
    expect(await outcomeOf(called("add", '{"a":1'))).toMatchObject({ parts: [{ args: {}, unparsed: '{"a":1' }] });
  });
});

it.each(FAMILY_MODELS)("%s lives for as long as any bytes come", async (id) => {
  const { promise, resolve } = deferred<[ServerResponse, string]>();
  const { connect } = await strictProvider(
    ({ protocol }) =>
      (response) =>
        resolve([response, eventStream(protocol, { text: "42" })]),
  );
  const { ask } = await connect(id, { stallMs: 60_000 });
  // Each ping must start the stall timer again. Counting that needs no real wait.
  const timers = vi.spyOn(globalThis, "setTimeout");
  onTestFinished(() => timers.mockRestore());
  const outcome = ask();
  const [response, rest] = await promise;
  const refresh = vi.spyOn(
    timers.mock.results[timers.mock.calls.findIndex(([, ms]) => ms === 60_000)]!.value,
    "refresh",
  );
  for (const ping of [": keep-alive\n\n", "\n", ": OPENROUTER PROCESSING\n\n", ": ping\n\n"]) {
    refresh.mockClear();
    response.write(ping);
    await expect.poll(() => refresh.mock.calls.length).toBeGreaterThan(0);
  }
  response.end(rest);
  expect(await outcome).toMatchObject({ parts: [text("42")] });
});

it("asks the newest Claude models for their progress notes, and streams them", async () => {
  const { connect, requests } = await strictProvider(({ body }) => ({
    thought: body.thinking?.display ? "Reading the tests." : "",
    call: { id: "a", name: "add", args: {} },
  }));
  const deltas: object[] = [];
  await (await connect("anthropic/claude-sonnet-5-5")).ask({ onDelta: (each) => deltas.push(each) });
  expect(deltas).toEqual([{ kind: "reasoning", text: "Reading the tests." }]);
  await (await connect("anthropic/claude-sonnet-4-6")).ask();
  expect(requests[1]!.body.thinking).toBeUndefined();
});
