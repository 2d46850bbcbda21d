import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as delay } from "node:timers/promises";
import { wrapLanguageModel } from "ai";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { defineAgent, defineTool } from "../../src/index.js";
import { open } from "../support/library.js";
import { deferred } from "../support/mortal-host.js";
import { obedient, tool } from "../support/runtime.js";
import { scriptedModel } from "../support/scripted-model.js";
import { tempDir } from "../support/temp.js";

async function shop(hooks: object, options: object = {}) {
  const ran: unknown[] = [];
  const refund = tool("refund", (input) => `refunded ${ran.push(input)}`, { needsApproval: true });
  const model = scriptedModel(obedient);
  const agent = defineAgent({ name: "support", model, tools: [refund, "shell", "task"], ...hooks });
  const runtime = await open({ agents: [agent], approve: "auto", sandbox: "none", ...options });
  return { runtime, model, ran, session: runtime.session("ticket", { owner: "auth0|123" }) };
}

const FAULTS = [
  ["throws", () => JSON.parse("{"), "failed: "],
  ["rejects", () => Promise.reject(new Error("Offline")), "failed: Offline"],
  ["hangs", () => new Promise(() => {}), "did not answer in 20 ms"],
  ["gives false", () => false, "must give nothing, or"],
  ["gives allow: false", () => ({ allow: false }), "must give nothing, or"],
  ["gives two answers", () => ({ allow: true, deny: "No", output: "" }), "must give nothing, or"],
] as const;

describe.each(FAULTS)("a hook that %s refuses", (_, hook, said) => {
  test("beforeTool", async () => {
    const { session, ran } = await shop({ beforeTool: hook, hookTimeoutMs: 20 });
    expect((await session.ask("refund {}")).text).toContain(said);
    expect(ran).toEqual([]);
  });

  test("beforeModel", async () => {
    const { session, model } = await shop({ beforeModel: hook, hookTimeoutMs: 20 });
    await expect(session.ask("Hello")).rejects.toThrow(said);
    expect(model.requests).toEqual([]);
  });

  test("afterTool", async () => {
    const { session } = await shop({ afterTool: hook, hookTimeoutMs: 20 });
    expect((await session.ask("refund {}")).text).toContain(said);
    expect(JSON.stringify(await session.messages())).not.toContain("refunded");
  });
});

test.each(FAULTS.slice(0, 3))("a context that %s fails the run", async (_, context, said) => {
  const { session } = await shop({ context, hookTimeoutMs: 20 });
  await expect(session.ask("Hello")).rejects.toThrow(said);
});

test.each([
  [undefined, "auto", "idle"],
  [undefined, "ask", "waiting"],
  [{ allow: true }, "ask", "idle"],
  [{ ask: "owner" }, "auto", "waiting"],
])("the verdict %j under %s leaves the session %s", async (verdict, approve, status) => {
  const { session, ran } = await shop({ beforeTool: () => verdict }, { approve });
  expect((await session.ask("refund {}")).status).toBe(status);
  expect(ran).toHaveLength(status === "idle" ? 1 : 0);
});

test.each([
  ["no opinion", undefined, 0],
  ["an opinion", { allow: true }, 1],
])("a prompt review with %s leaves as many entries as it needs", async (_, verdict, entries) => {
  let asked = 0;
  const { runtime, session, ran } = await shop({ beforeTool: async () => (asked++ ? { deny: "Twice." } : verdict) });
  await session.ask("refund {}");
  let reviews = 0;
  for await (const item of runtime.sessions("auth0|123").follow((await session.get()).id)) {
    if (item.type === "caught_up") break;
    if (JSON.stringify(item).includes('"call_reviewed"')) reviews++;
  }
  expect([reviews, asked, ran.length]).toEqual([entries, 1, 1]);
});

test("beforeTool sees built-in tools and a task's calls, each once and in its turn", async () => {
  const seen: string[] = [];
  const { session, ran } = await shop({
    async beforeTool({ tool }: { tool: string }) {
      seen.push(`${tool} after ${ran.length}`);
      await delay(20);
      return tool === "shell" ? { deny: "No shell." } : undefined;
    },
  });
  const task = JSON.stringify({ mode: "fork", prompt: 'shell {"command":"echo ran"}' });
  expect((await session.ask(`refund {}\nrefund {}\ntask ${task}`)).text).toContain("did not run. No shell.");
  expect(seen).toEqual(["refund after 0", "refund after 1", "task after 2", "shell after 2"]);
});

test("a verdict is stored, so a later deploy does not change it", async () => {
  const home = tempDir();
  const before = await shop({ beforeTool: () => ({ ask: "owner" }) }, { home });
  const { pending } = await before.session.ask("refund {}");
  await before.runtime.close();
  const { session } = await shop({ beforeTool: () => ({ deny: "Asked twice." }) }, { home });
  expect((await session.settle(pending[0]!.id, { allow: true })).text).toBe("refunded 1");
});

test("a cancel does not wait for a hook", async () => {
  const called = deferred();
  const beforeTool = () => new Promise(() => called.resolve());
  const { session, ran } = await shop({ beforeTool, hookTimeoutMs: 3_600_000 });
  await session.send("refund {}");
  await called.promise;
  expect((await session.cancel()).status).toBe("idle");
  expect(ran).toEqual([]);
});

test("afterTool replaces what is stored: results, errors and sub-agents' conclusions", async () => {
  const model = scriptedModel(obedient);
  const broken = tool("broken", () => Promise.reject(new Error("card 4111")));
  const tools = [
    broken,
    tool("card", () => "card 4111"),
    defineAgent({ name: "vault", model: scriptedModel(() => "4111") }),
  ];
  const agent = defineAgent({
    name: "a",
    model,
    tools,
    afterTool: ({ output }) => ({ output: { safe: output.length } }),
  });
  const session = (await open({ agents: [agent] })).session("s");
  expect((await session.ask('broken {}\ncard {}\nvault {"prompt":"Go"}')).text).toBe(
    '{"safe":9}\n{"safe":9}\n{"safe":4}',
  );
});

test("output that afterTool has not yet seen is not shown as progress", async () => {
  const { runtime } = await shop({ afterTool: () => ({ output: "Hidden" }) });
  const session = runtime.session("own");
  await session.send('shell {"command": "echo 4111; sleep 600"}');
  let progress: unknown;
  for await (const item of session.follow({ progress: true })) {
    progress = item;
    if (item.type === "progress") break;
  }
  expect(progress).toEqual({ type: "progress", call: expect.any(String), elapsedMs: expect.any(Number) });
  await session.cancel();
});

describe("what a guardrail refuses ends the run at once, and stays out of later requests", () => {
  const isBad = (prompt: unknown) => JSON.stringify(prompt).includes("forbidden");

  test.each(["A forbidden word", "leak {}"])("in beforeModel: %s", async (text) => {
    const tools = [tool("leak", () => "forbidden")];
    const beforeModel = ({ messages }: { messages: unknown }) => (isBad(messages) ? { deny: "Not that." } : undefined);
    const { session, model } = await shop({ beforeModel, tools });
    await expect(session.ask(text)).rejects.toMatchObject({ message: "Not that." });
    await session.ask("Hello");
    expect([model.requests.at(-1)!.lastUser, isBad(model.requests), model.violations]).toEqual(["Hello", false, []]);
  });

  test("in a model's middleware", async () => {
    let tries = 0;
    const transformParams = async ({ params }: { params: never }) => {
      tries++;
      if (isBad(params)) throw new Error("Blocked by policy");
      return params;
    };
    const middleware = { specificationVersion: "v3", transformParams } as never;
    const session = (await open({ model: wrapLanguageModel({ model: scriptedModel(obedient), middleware }) })).session(
      "s",
    );
    await expect(session.ask("A forbidden word")).rejects.toThrow("Blocked by policy");
    expect([(await session.ask("Hello")).text, tries]).toEqual(["You said: Hello", 2]);
  });
});

test("context is loaded for each run, reaches hooks, tools and sub-agents, and is never stored", async () => {
  let loads = 0;
  const seen: unknown[] = [];
  const note = tool("note", (_, { context }) => void seen.push(context));
  const { session, runtime } = await shop({
    tools: [note, defineAgent({ name: "billing", tools: [note] })],
    context: ({ owner }: { owner: string }) => `private ${owner} ${++loads}`,
    beforeModel: ({ context, text }: { context: string; text: string }) => void (text && seen.push(context)),
  });
  await session.ask("note {}");
  await session.ask('billing {"prompt":"note {}"}');
  expect(seen).toEqual([1, 1, 2, 3].map((load) => `private auth0|123 ${load}`));
  expect(await runtime.sessions("auth0|123").search("private")).toEqual([]);
});

test("each run has its caller's AsyncLocalStorage, as have its sub-agents, and a schedule has none", async () => {
  const storage = new AsyncLocalStorage<string>();
  const who = defineTool({
    name: "who",
    description: "Who asks.",
    input: z.object({}),
    afterCrash: "rerun",
    run: () => storage.getStore() ?? "nobody",
  });
  const tools = [who, defineAgent({ name: "inner", tools: [who] })];
  const { session, runtime } = await shop({ tools }, { serve: true });
  const asks = { ana: "who {}", ben: 'inner {"prompt":"who {}"}', cy: "who {}" };
  const results = await Promise.all(
    Object.entries(asks).map(([name, text]) => storage.run(name, () => session.ask(text))),
  );
  expect(results.map(({ text }) => text)).toEqual(["ana", "ben", "cy"]);
  await storage.run("dee", () => runtime.sessions("auth0|123").schedule("ticket", { prompt: "who {}", at: "1s" }));
  await expect.poll(async () => (await session.messages()).at(-1)?.text).toBe("nobody");
});
