import { expect, test } from "vitest";
import { codingAgent, defineAgent } from "../../src/index.js";
import { open } from "../support/library.js";
import { obedient, tool } from "../support/runtime.js";
import { scriptedModel } from "../support/scripted-model.js";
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
