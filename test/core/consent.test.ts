import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { approvalOf } from "../../src/acp/updates.js";
import { pendingLines } from "../../src/cli/chat/calls.js";
import { describePending } from "../../src/cli/pending.js";
import { openRuntime } from "../../src/index.js";
import { answerTo } from "../../src/session/policy/answers.js";
import { allowedBy, patternsFor } from "../../src/tools/rules.js";
import { call, obedient, testRuntime, tool } from "../support/runtime.js";
import { scriptedModel } from "../support/scripted-model.js";

test("only a clear yes is a yes at a limit", () => {
  const allows = (answer: string) =>
    answerTo({ id: "p", kind: "question", tool: "continue", args: {} }, { answer }).allow;
  expect(
    ["y", " Yes. ", "YES!", "ok", "go on", "Yes, please", "please continue"].filter((word) => !allows(word)),
  ).toEqual([]);
  const others = [
    "No thanks",
    "don't",
    "nein",
    "",
    "yes?",
    "yes, but stop soon",
    "don't continue",
    "not ok",
    "yesterday",
  ];
  expect(others.filter(allows)).toEqual([]);
});

test.each(["message", "answer"])("any other %s stops the run, spends nothing and is kept", async (way) => {
  const runtime = await testRuntime(({ index }) => (index === 0 ? { ...call("noop"), usage: { cost: 1 } } : "Done"), {
    settings: { maxCost: 0.5 },
    tools: [tool("noop", () => "")],
  });
  const session = await runtime.create();
  const { pending } = await runtime.ask(session, "Loop");
  const text = "No thanks, use the small fixture";
  if (way === "message") await runtime.sessions.send(session, { text });
  else await runtime.sessions.settle(session, pending[0]!.id, { answer: text });
  expect(await runtime.sessions.wait(session)).toMatchObject({ status: "idle", outcome: "cancelled" });
  expect(runtime.model.requests).toHaveLength(1);
  expect((await runtime.messages(session)).map((message) => message.text)).toEqual(
    expect.arrayContaining([text, expect.stringContaining("not a clear yes")]),
  );
  await runtime.ask(session, "Well?");
  expect(JSON.stringify(runtime.model.requests[1])).toContain(text);
});

async function askedToWrite(old: string | Buffer | undefined, content: string) {
  const runtime = await testRuntime(obedient, { settings: { approve: "ask" } });
  const file = join(runtime.cwd, "a.js");
  if (old !== undefined) writeFileSync(file, old);
  const session = await runtime.create();
  const pending = (await runtime.ask(session, `write ${JSON.stringify({ path: "a.js", content })}`)).pending[0]!;
  const allow = async () => {
    await runtime.sessions.settle(session, pending.id, { allow: true });
    return (await runtime.sessions.wait(session)).text;
  };
  return { runtime, file, pending, allow };
}

test("the approval of a write over a file shows what it removes, and holds across a restart", async () => {
  const lines = Array.from({ length: 900 }, (_, at) => `line ${at}\n`).join("");
  const { runtime, file, pending, allow } = await askedToWrite(`${lines}by hand\n`, `${lines}new\n`);
  expect(describePending("s", pending)).toContain("| -by hand\n  | +new");
  expect(pendingLines(pending, 80).join("\n")).toMatch(/Allow write a.js\?.*- by hand.*\+ new/s);
  expect(approvalOf("1.0", pending, "/").content![0]).toEqual({
    type: "diff",
    path: "/a.js",
    oldText: `${lines}by hand\n`,
    newText: `${lines}new\n`,
  });
  await runtime.restart();
  await allow();
  expect(readFileSync(file, "utf8")).toBe(`${lines}new\n`);
});

test("an editor is shown the whole of a long command", () => {
  const command = `echo ${"a".repeat(200)}\nrm -r build`;
  const { content } = approvalOf("1.0", { id: "p", kind: "approval", tool: "shell", args: { command } }, "/");
  expect(content).toMatchObject([{ content: { text: expect.stringContaining(command) } }]);
});

test.each([
  ["made", undefined, undefined],
  ["changed", "old\n", "This replaces the file."],
  ["changed, if binary,", Buffer.alloc(9), "This replaces a file of 9 bytes, which is not text."],
])("a file that is %s while the approval waits is not overwritten", async (_name, old, note) => {
  const { file, pending, allow } = await askedToWrite(old, "new\n");
  expect(pending.preview?.note).toBe(note);
  writeFileSync(file, "by hand\n");
  expect(await allow()).toContain("changed while it waited for approval");
  expect(readFileSync(file, "utf8")).toBe("by hand\n");
});

test("the approval of a merge shows the sub-agent's diff", async () => {
  const runtime = await testRuntime();
  const session = await runtime.create();
  const report = await runtime.use(session, "task", {
    mode: "fork",
    prompt: 'write {"path":"b","content":"from the fork"}',
  });
  await runtime.sessions.update(session, { approve: "ask" });
  const { pending } = await runtime.ask(session, `task ${/\{"apply".*?\}/.exec(report)![0]}`);
  expect(describePending("s", pending[0]!)).toMatch(/added b.*\+from the fork/s);
  await runtime.sessions.settle(session, pending[0]!.id, { allow: true });
  expect((await runtime.sessions.wait(session)).text).toContain("Applied changes to 1 file");
});

test("a program's own shell and the built-in one never stand in for each other", async () => {
  const gateway = await testRuntime(obedient, { serve: true, settings: { approve: "ask" } });
  const ran: unknown[] = [];
  const own = tool("shell", ({ command }) => ran.push(command));
  const program = await openRuntime({ home: gateway.settings.home, model: scriptedModel(obedient), tools: [own] });
  onTestFinished(() => program.close());
  const text = 'shell {"command":"touch ran"}';

  const { id } = await program.session("own", { cwd: gateway.cwd }).get();
  const { seq } = await gateway.sessions.send(id, { text });
  await expect.poll(async () => (await gateway.sessions.get(id)).error).toContain("a program's own shell");
  await program.sessions().wait(id, { input: seq });
  expect(ran).toEqual(["touch ran"]);

  const builtIn = await gateway.create();
  const { pending } = await gateway.ask(builtIn, text);
  await program.sessions().update(builtIn, { tools: ["shell"] });
  await gateway.sessions.sleep(builtIn);
  await program.sessions().settle(builtIn, pending[0]!.id, { allow: true });
  expect((await program.sessions().wait(builtIn)).text).toContain("changed while it waited for approval");
  expect([ran.length, existsSync(join(gateway.cwd, "ran"))]).toEqual([1, false]);
});

test("a rule for a program's own tool does not cover the built-in one of its name, nor the reverse", () => {
  for (const custom of [true, false]) {
    const rules = patternsFor("write", {}, custom);
    expect([allowedBy(rules, "write", {}, custom), allowedBy(rules, "write", {}, !custom)]).toEqual([true, false]);
  }
});

test("a schema that throws gives an error result", async () => {
  const input = z.object({ url: z.string().transform((url) => new URL(url)) });
  const runtime = await testRuntime(obedient, { tools: [tool("visit", () => "Visited", { input })] });
  const result = await runtime.ask(await runtime.create(), 'visit {"url":"nowhere"}');
  expect(result).toMatchObject({ outcome: "completed", text: expect.stringContaining("nothing ran: Invalid URL") });
});
