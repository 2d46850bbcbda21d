import { jsonSchema, tool as sdkTool } from "ai";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { codingAgent, defineAgent } from "../../src/index.js";
import { open } from "../support/library.js";
import { call, obedient, tool } from "../support/runtime.js";
import { type ScriptReply, scriptedModel } from "../support/scripted-model.js";
import { tempDir } from "../support/temp.js";

const lookup = tool("lookup", () => "found");
const refund = tool("refund", () => "refunded", { needsApproval: true });

test("a session records its agent, and the first is the default", async () => {
  const [first, second] = [scriptedModel(() => "first"), scriptedModel(() => "second")];
  const sales = defineAgent({ name: "sales", description: "Sells.", model: second });
  const runtime = await open({ agents: [defineAgent({ name: "support", model: first, tools: [lookup] }), sales] });
  expect((await runtime.session("a", { owner: "auth0|123" }).ask("Hi")).text).toBe("first");
  expect((await runtime.session("b", { agent: sales }).ask("Hi")).text).toBe("second");
  expect((await runtime.session("b").ask("Still you?")).text).toBe("second");
  expect((await runtime.session("b", { agent: "support" }).ask("Handed over")).text).toBe("first");

  const sessions = runtime.sessions("auth0|123");
  expect(await sessions.get("a")).toMatchObject({ agent: "support", owner: "auth0|123" });
  expect(await sessions.agents()).toEqual([
    { name: "support", description: "" },
    { name: "sales", description: "Sells." },
  ]);
  await expect(sessions.create({ agent: "coding" })).rejects.toThrow("The agents are: support, sales.");
  await expect(sessions.update("a", { tools: ["shell"] })).rejects.toThrow("sets its own tools");
  await expect(sessions.update("a", { model: "offline" })).rejects.toThrow("sets its own model");
});

test("the coding agent can be extended", async () => {
  const model = scriptedModel(obedient);
  const instructions = (builtIn: string) => `${builtIn}\nUse lookup for tickets.`;
  const mine = defineAgent({ ...codingAgent, name: "mine", instructions, tools: [...codingAgent.tools, lookup] });
  const runtime = await open({ agents: [mine], model, approve: "auto", sandbox: "none" });
  expect((await runtime.session("s").ask('shell {"command":"echo hi"}\nlookup {}')).text).toMatch(/hi\s+found/);
  expect(model.requests[0]!.system).toMatch(/running in Perdure.*Use lookup for tickets/s);
});

test("a waiting run goes on after a deploy that drops a tool, renames the model and changes the instructions", async () => {
  const home = tempDir();
  const old = defineAgent({ name: "support", instructions: "Old.", tools: [lookup, refund] });
  const before = await open({ home, agents: [old], model: scriptedModel(obedient) });
  const { pending, session } = await before.session("s").ask("refund {}");
  await before.close();

  const model = scriptedModel(obedient, { modelId: "renamed" });
  const agents = [defineAgent({ name: "support", instructions: "New.", tools: [refund] })];
  const sessions = (await open({ home, agents, model, serve: true })).sessions();
  await sessions.settle(session, pending[0]!.id, { allow: true });
  expect((await sessions.wait(session)).text).toBe("refunded");
  expect(model.requests[0]).toMatchObject({ system: "New.", tools: ["refund"] });
  expect(JSON.stringify(model.requests[0]!.messages)).not.toContain("New.");
});

test("a session whose agent is gone says so, and goes on with the agent that it is given", async () => {
  const [home, model] = [tempDir(), scriptedModel(obedient)];
  const before = await open({ home, model, agents: [defineAgent({ name: "support", tools: [refund] })] });
  const { pending, session } = await before.session("s").ask("refund {}");
  await before.close();
  const after = await open({ home, model, agents: [defineAgent({ name: "help", tools: [refund] })] });
  const stuck = await after.sessions().settle(session, pending[0]!.id, { allow: true });
  expect(stuck.error).toContain("agent, support, is not in this program");
  expect((await after.session("s", { agent: "help" }).resume()).text).toBe("refunded");
});

test.each([
  [[{ name: "a b" }], "letters, digits"],
  [[{ name: "a", beforeTools: () => {} }], '"beforeTools"'],
  [[{ name: "a", output: {} }], "Standard Schema"],
  [[{ name: "a", model: {} }], "AI SDK language model"],
  [[{ name: "a" }, { name: "b", tools: [{ name: "a" }] }], "Two agents are named a"],
  [[{ name: "a", tools: [lookup, { name: "lookup" }] }], "Two tools are named lookup"],
  [[{ name: "a", tools: [tool("result", () => "")] }], "kept for its output"],
  [[{ name: "a", tools: [{ inputSchema: {} }] }], "{ name: tool }"],
  [{ name: "a" }, "must be an array"],
])("the agents %j are refused", async (agents, message) => {
  await expect(open({ agents: agents as never })).rejects.toThrow(message);
});

describe("an agent with an output", () => {
  const resolved = z.object({ resolved: z.boolean() });
  const result = (args: Record<string, unknown>, text?: string) => ({ text, calls: [{ name: "result", args }] });
  const good = result({ resolved: true }, "Done.");

  async function ask(replies: (ScriptReply | string)[], output: z.ZodType = resolved) {
    const model = scriptedModel(({ index }) => replies[index]!);
    const runtime = await open({ agents: [defineAgent({ name: "a", model, output, tools: [lookup] })] });
    const reply = await runtime.session("s").ask("Go");
    expect([model.requests.length, model.violations]).toEqual([replies.length, []]);
    return { ...reply, last: JSON.stringify(model.requests.at(-1)!.messages.at(-1)), runtime };
  }

  test.each([
    ["at once", [good], "Go"],
    ["after one that does not fit", [result({ resolved: "perhaps" }), good], "expected boolean"],
    ["after a reminder", ["Done.", result({ resolved: true })], "Call result now"],
    ["only by itself", [{ calls: [{ name: "lookup" }, ...good.calls] }, good], "by itself"],
  ])("gives its result %s", async (_, replies, told) => {
    const { output, text, last, runtime } = await ask(replies);
    expect([output, text, last]).toEqual([{ resolved: true }, "Done.", expect.stringContaining(told)]);
    await runtime.sessions().sleep("s");
    expect(await runtime.session("s").resume()).toMatchObject({ output, text });
  });

  test("may give one that is no object", async () => {
    expect((await ask([result({ value: ["a"] })], z.array(z.string()))).output).toEqual(["a"]);
  });

  test("fails when the model gives none", async () => {
    await expect(ask(["One", "Two", "Three"])).rejects.toThrow("did not call result");
  });

  test("is a sub-agent whose parent reads the result, and counts its usage with the run's", async () => {
    const usage = { input: 10, output: 1 };
    const inner = defineAgent({ name: "inner", output: resolved, model: scriptedModel(() => ({ ...good, usage })) });
    const model = scriptedModel(({ results: [text] }) => ({
      ...(text ? { text } : call("inner", { prompt: "Go" })),
      usage,
    }));
    const session = (await open({ agents: [defineAgent({ name: "outer", model, tools: [inner] })] })).session("s");
    await session.ask("First");
    expect(await session.ask("Second")).toMatchObject({ text: '{"resolved":true}', usage: { input: 30, output: 3 } });
  });
});

test("tools take any Standard Schema, and the AI SDK's tools are taken", async () => {
  const validate = async (value: unknown) =>
    Object(value).city ? { value } : { issues: [{ message: "is needed", path: [{ key: "city" }] }] };
  const input = { "~standard": { version: 1, vendor: "other", validate } } as never;
  const sdk = {
    double: sdkTool({ inputSchema: z.object({ n: z.number() }), execute: ({ n }) => ({ n: n * 2 }) }),
    count: sdkTool({
      inputSchema: jsonSchema({ type: "object" }),
      needsApproval: true,
      async *execute() {
        yield* ["half", "all"];
      },
    }),
  };
  const warnings: string[] = [];
  const agent = defineAgent({ name: "a", tools: [tool("city", ({ city }) => city, { input }), sdk] });
  const runtime = await open({
    agents: [agent],
    model: scriptedModel(obedient),
    onWarning: (text) => warnings.push(text),
  });
  const session = runtime.session("s");
  const { pending } = await session.ask('city {"city":"Oslo"}\ncity {}\ndouble {"n":2}\ncount {}');
  const { text } = await session.settle(pending[0]!.id, { allow: true });
  expect(text.split("\n")).toEqual(["Oslo", expect.stringContaining("city: is needed"), '{"n":4}', "all"]);
  expect(warnings).toEqual([expect.stringContaining("city gives no JSON Schema")]);
});

test("an AI SDK 7 model is taken, and gets files in its own form", async () => {
  const inner = scriptedModel(() => "Seen.");
  const prompts: unknown[] = [];
  const doStream = ({ prompt }: { prompt: unknown }) => {
    prompts.push(prompt);
    return inner.doStream({ prompt: [{ role: "user", content: [{ type: "text", text: "Hi" }] }] });
  };
  const runtime = await open({ model: { specificationVersion: "v4", provider: "seven", modelId: "m", doStream } });
  const data = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  expect((await runtime.session("s").ask("Look", { attachments: [{ mediaType: "image/png", data }] })).text).toBe(
    "Seen.",
  );
  expect(JSON.stringify(prompts)).toContain(JSON.stringify({ type: "data", data }));
});

test("a schedule that is due, and that this program can't run, shows why", async () => {
  const [home, model] = [tempDir(), scriptedModel(obedient)];
  const before = await open({ home, model, tools: [lookup] });
  const { id } = await before.session("s").get();
  await before.sessions().schedule(id, { prompt: "Wake up", at: "1s" });
  await before.close();
  const sessions = (await open({ home, model, serve: true })).sessions();
  await expect.poll(async () => (await sessions.get(id)).error).toContain("lookup");
});
