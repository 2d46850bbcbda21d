import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { deferred } from "../support/mortal-host.js";
import { call, obedient, type TestRuntime, testRuntime, tool } from "../support/runtime.js";
import type { Script, ScriptRequest } from "../support/scripted-model.js";
import { CHAOS } from "../support/sizes.js";

const SMALL = { window: 8000 };
const isSummariser = ({ system }: ScriptRequest) => system.startsWith("You write the summary");
const words = (count: number) => "word ".repeat(count);

function withSummariser(summariser: Script, agent: Script = obedient): Script {
  return (request) => (isSummariser(request) ? summariser(request) : agent(request));
}

async function summariesOf(runtime: TestRuntime, session: string) {
  return (await runtime.store.read(session)).filter((entry) => entry.type === "compacted");
}

/** History that no model has read yet, as after an import or a switch to a smaller model. */
function addHistory(runtime: TestRuntime, session: string, messages: number) {
  const said = (at: number) => ({ type: "said", text: `fact${at} ${words(800)}`, source: { kind: "person" } }) as const;
  const reply = {
    type: "reply",
    model: "other",
    parts: [{ type: "text", text: "Noted." }],
    finish: "stop",
    usage: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 },
  } as const;
  return runtime.host.record(session, Array.from({ length: messages }, (_, at) => [said(at), reply as never]).flat());
}

test("history five times the window is summarised in pieces by a model with that window", async () => {
  const runtime = await testRuntime(
    withSummariser(() => "A summary."),
    SMALL,
  );
  const session = await runtime.create();
  await addHistory(runtime, session, 40);
  expect((await runtime.ask(session, "Hello")).text).toBe("You said: Hello");
  const read = JSON.stringify(runtime.model.requests.map(({ messages }) => messages));
  for (let at = 0; at < 40; at++) expect(read).toContain(`fact${at} `);
  expect(await summariesOf(runtime, session)).toMatchObject([{ by: "model" }]);
});

test.each<[string, Script]>([
  ["fails", () => ({ error: { status: 500, retryAfter: 0 } })],
  ["returns more than it was given", ({ lastUser }) => lastUser + lastUser],
  ["returns nothing", () => " "],
])("when the summariser %s, a summary is made without a model", async (_, summariser) => {
  const runtime = await testRuntime(withSummariser(summariser), SMALL);
  const session = await runtime.create();
  await addHistory(runtime, session, 10);
  expect((await runtime.ask(session, "Hello")).text).toBe("You said: Hello");
  expect(runtime.model.requests.filter(isSummariser).length).toBeLessThanOrEqual(2);
  expect(await summariesOf(runtime, session)).toMatchObject([
    { by: "extract", summary: expect.stringContaining("fact0") },
  ]);
  expect(JSON.stringify(await runtime.messages(session))).toContain("made without a model, because the summariser");
});

async function slowSummariser(hangs: number) {
  let asked = 0;
  const runtime = await testRuntime(
    withSummariser(() => (++asked > hangs ? "A summary." : { hang: true })),
    SMALL,
  );
  const session = await runtime.create();
  await addHistory(runtime, session, 10);
  return { runtime, session, asked: () => asked };
}

test.each(["cancel", "interrupt"])("a %s during an automatic compaction is no failed try", async (how) => {
  const { runtime, session, asked } = await slowSummariser(3);
  for (let stops = 1; stops <= 3; stops++) {
    await runtime.sessions.send(session, { text: "Hello", delivery: "interrupt" });
    await expect.poll(asked).toBe(stops);
    if (how === "cancel") await runtime.sessions.cancel(session);
  }
  await runtime.sessions.send(session, { text: "Hello", delivery: "interrupt" });
  await runtime.sessions.wait(session);
  expect(await summariesOf(runtime, session)).toMatchObject([{ by: "model" }]);
});

test("a cancel from another process stops a manual compaction, whose caller is told", async () => {
  const { runtime, session, asked } = await slowSummariser(1);
  const compacting = runtime.sessions.compact(session).catch((error) => error.message);
  await expect.poll(asked).toBe(1);
  expect(await (await runtime.second()).cancel(session)).toMatchObject({ status: "idle" });
  expect(await compacting).toBe("The compaction was cancelled. The context is as before.");
  // The command gets its turn only when the summariser has let go.
  await runtime.sessions.exec(session, { command: "true" });
  expect([asked(), await summariesOf(runtime, session)]).toEqual([1, []]);
});

test("the summariser's tries are bounded across crashes", async () => {
  let asked = deferred();
  const runtime = await testRuntime(
    withSummariser(() => Promise.resolve(asked.resolve()).then(() => ({ hang: true }))),
    { ...SMALL, serve: true },
  );
  const session = await runtime.create();
  await addHistory(runtime, session, 10);
  await runtime.sessions.send(session, { text: "Hello" });
  for (let death = 0; death < 2; death++) {
    await asked.promise;
    asked = deferred();
    await runtime.crash();
  }
  expect((await runtime.sessions.wait(session)).text).toBe("You said: Hello");
  expect(runtime.model.requests.filter(isSummariser)).toHaveLength(2);
});

test("through ten compactions conventions, pins and todos stay verbatim, and no message is skipped", async () => {
  const runtime = await testRuntime(
    withSummariser(() => "A summary."),
    SMALL,
  );
  writeFileSync(join(runtime.cwd, "AGENTS.md"), "Never touch <prod> & keep  two spaces.");
  const session = await runtime.create();
  await runtime.ask(session, "The port is 4711.");
  await runtime.sessions.pin(session, 2, true);
  await runtime.use(session, "todo", { todos: [{ text: "Ship the parser", status: "pending" }] });
  const from = runtime.model.requests.length;
  let turns = 0;
  while ((await summariesOf(runtime, session)).length < 10) await runtime.ask(session, `turn${turns++} ${words(300)}`);

  const requests = runtime.model.requests.slice(from);
  const textOf = ({ system, messages }: ScriptRequest) => system + JSON.stringify(messages);
  for (const request of requests.filter((each) => !isSummariser(each))) {
    for (const kept of ["Never touch <prod> & keep  two spaces.", "The port is 4711.", "Ship the parser"])
      expect(textOf(request)).toContain(kept);
  }
  const seen = [...requests.filter(isSummariser), requests.at(-1)!].map(textOf).join();
  for (let turn = 0; turn < turns; turn++) expect(seen).toContain(`turn${turn} `);
  const messages = await runtime.messages(session);
  expect(messages.filter(({ role }) => role === "user")).toHaveLength(turns + 2);
  expect(messages[0]).toMatchObject({ pinned: true });
  expect((await runtime.sessions.context(session)).saved).toBeGreaterThan(10_000);
});

test("a result, several results or a message larger than the window still complete their turn", async () => {
  const runtime = await testRuntime(
    withSummariser(
      () => "A summary.",
      ({ results, lastUser }) =>
        results.length > 0 || lastUser !== "Go" ? "Done." : { calls: Array(12).fill({ name: "big" }) },
    ),
    { ...SMALL, tools: [tool("big", () => "漢字".repeat(50_000))] },
  );
  const session = await runtime.create();
  for (const text of ["Go", words(100_000), "Go"]) expect((await runtime.ask(session, text)).text).toBe("Done.");
});

test("a long result carries a handle that reads the rest, and old results are pruned before any summary", async () => {
  const big = tool("big", ({ n }) => `${words(1000)}needle${n} ${words(1000)}`);
  const runtime = await testRuntime(
    withSummariser(
      () => "A summary.",
      (request) => (request.results.length > 0 ? "Done." : obedient(request)),
    ),
    { window: 16_000, tools: [big] },
  );
  const session = await runtime.create();
  await runtime.ask(session, 'big {"n":0}');
  const handle = /recall (\{"seq":\d+\})/.exec(runtime.model.requests.at(-1)!.results[0]!);
  await runtime.use(session, "recall", { ...JSON.parse(handle![1]!), query: "needle0" });
  expect(runtime.model.requests.at(-1)!.results[0]).toContain("needle0");
  for (let n = 1; n < 6; n++) await runtime.use(session, "big", { n });
  const types = (await runtime.store.read(session)).map(({ type }) => type);
  expect([types.includes("pruned"), types.includes("compacted")]).toEqual([true, false]);
});

test("an overflow from a provider with a smaller window than we thought compacts and retries", async () => {
  const overflow = { error: { status: 400, message: "prompt is too long: 9000 tokens > 4000 maximum" } };
  const runtime = await testRuntime(
    withSummariser(
      () => "A summary.",
      (request) => (request.tokens > 4000 ? overflow : obedient(request)),
    ),
  );
  const session = await runtime.create();
  await addHistory(runtime, session, 10);
  expect((await runtime.ask(session, "Hello")).text).toBe("You said: Hello");
});

test("compact takes a focus and offers facts to memory; clear keeps memory, conventions and files", async () => {
  const runtime = await testRuntime(withSummariser(() => "A summary.\n<memory>\n- Prefers metric units\n</memory>"));
  const session = await runtime.create();
  await runtime.use(session, "write", { path: "AGENTS.md", content: "Use tabs." });
  await runtime.sessions.compact(session, { focus: "the parser" });
  expect(runtime.model.requests.at(-1)!.system).toContain("focus on: the parser");
  expect((await runtime.messages(session)).at(-1)).toMatchObject({ role: "summary", text: "A summary." });
  expect((await runtime.messages(session)).at(-2)!.text).toMatch(/^Added to memory.*\n- Prefers metric units$/);
  expect(readFileSync(join(runtime.settings.home, "memory/admin.md"), "utf8")).toContain("Prefers metric units");

  await runtime.sessions.clear(session);
  await runtime.ask(session, "Hello");
  const { system, messages } = runtime.model.requests.at(-1)!;
  expect(messages).toHaveLength(1);
  expect(system).toMatch(/Use tabs\..*Prefers metric units/s);
  const { parts } = await runtime.sessions.context(session);
  expect(parts.map(({ name }) => name)).toEqual([
    "instructions",
    "environment",
    "conventions",
    "memory",
    "tools",
    "conversation",
  ]);
});

const TURNS = CHAOS ? 10_000 : 600;

test(`${TURNS} turns on an 8,000-token window never send an oversized request, and recall finds turn 3`, async () => {
  const runtime = await testRuntime(
    withSummariser(
      () => "A summary.",
      ({ lastUser, results }) =>
        results[0] ?? (lastUser === "Recall" ? call("recall", { query: "ERR_X_42" }) : "Noted."),
    ),
    SMALL,
  );
  const session = await runtime.create({ tools: ["recall"] });
  for (let batch = 0; batch < TURNS / 100; batch++) {
    const texts = Array.from({ length: 100 }, (_, at) =>
      batch === 0 && at === 2 ? "ERR_X_42 means that the 東京 cache is cold" : `Turn ${batch * 100 + at} ${words(30)}`,
    );
    await Promise.all(texts.map((text) => runtime.sessions.send(session, { text })));
    await runtime.sessions.wait(session);
    expect(runtime.model.requests.splice(0).filter((request) => !isSummariser(request))).toHaveLength(100);
  }
  expect((await summariesOf(runtime, session)).length).toBeGreaterThanOrEqual(TURNS / 200);
  await runtime.restart();
  expect((await runtime.ask(session, "Recall")).text).toContain("the 東京 cache is cold");
  expect(await runtime.sessions.search("東京")).toContainEqual(expect.objectContaining({ session, seq: 4 }));
});
