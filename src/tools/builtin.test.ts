import { expect, test } from "vitest";
import { toolBench } from "../../test/support/tool-bench.js";
import { textTokens } from "../session/context/tokens.js";
import { BUILTIN_TOOLS, builtinNamed } from "./builtin.js";
import { defaultInstructions } from "./instructions.js";

const chat = { channel: "telegram", chat: "7" };
const names = BUILTIN_TOOLS.map(({ name }) => name);

test("the default instructions and the definitions stay under 2,600 tokens, by an estimate that leans high", () => {
  const specs = BUILTIN_TOOLS.map(({ name, description, parameters }) => ({ name, description, parameters }));
  expect(new Set(names).size).toBe(16);
  expect(textTokens(defaultInstructions(BUILTIN_TOOLS) + JSON.stringify(specs))).toBeLessThan(2600);
});

test("the instructions name only tools that are on", () => {
  const named = (tools) =>
    [...defaultInstructions(tools.map(builtinNamed)).matchAll(/`(\w+)`/g)].map(([, name]) => name);
  expect(named(["read", "memory"])).toEqual(["memory"]);
  expect(named([])).toEqual([]);
  expect(names).toEqual(expect.arrayContaining(named(names)));
});

test("shell reports exit codes and timeouts", async () => {
  const { call } = await toolBench();
  expect(await call("shell", { command: "printf hi" })).toEqual({ output: "hi", isError: false });
  expect(await call("shell", { command: "printf no; exit 3" })).toEqual({ output: "no\n[exit code 3]", isError: true });
  expect((await call("shell", { command: "sleep 60", timeoutMs: 50 })).output).toContain("timed out after 50 ms");
});

test("job records a task's start and stop, and shows its log", async () => {
  const { call } = await toolBench();
  const started = await call("job", { action: "start", kind: "task", command: "echo $((6*7)); sleep 60" });
  expect(started.events).toEqual([{ type: "task_started", name: "task-1" }]);
  await expect.poll(async () => (await call("job", { action: "logs", name: "task-1" })).output).toContain("42");
  expect((await call("job", { action: "list" })).output).toContain("task-1 (task, running)");
  expect((await call("job", { action: "stop", name: "task-1" })).events).toEqual([
    { type: "task_ended", name: "task-1" },
  ]);
  expect(await call("job", { action: "start" })).toMatchObject({ isError: true });
});

test("recall pages through a long output without losing a character", async () => {
  const text = "a😀".repeat(1000);
  const { call, context } = await toolBench({ room: 501 });
  context.history = {
    read: async (seq) => (seq === 5 ? text : undefined),
    search: async () => [{ seq: 5, snippet: "a\nb" }],
  };
  let whole = "";
  for (let next = '{"seq":5}'; next; ) {
    const { output } = await call("recall", JSON.parse(next));
    expect(output.length <= 501 && output.isWellFormed()).toBe(true);
    whole += output.split("\n")[0];
    next = /recall (\{.*\})/.exec(output)?.[1];
  }
  expect(whole).toBe(text);
  expect((await call("recall", { query: "a" })).output).toMatch(/^seq 5: a b\n/);
  expect(await call("recall", { seq: 6 })).toMatchObject({ isError: true });
});

test("task defers to a child, and names the conflicts of an apply", async () => {
  const { call, context } = await toolBench();
  context.subagents = {
    start: async (_, mode) => `${mode}-child`,
    apply: async () => ({ files: [], conflicts: ["a.ts"] }),
  };
  expect(await call("task", { prompt: "look", timeoutMs: 5 })).toEqual({
    child: "read-child",
    deadline: context.now + 5,
  });
  expect(await call("task", { apply: "x" })).toEqual({ isError: true, output: expect.stringContaining("a.ts") });
});

test("todo replaces the list", async () => {
  const todos = [{ text: "Ship", status: "done" }];
  expect((await (await toolBench()).call("todo", { todos })).events).toEqual([{ type: "todos_set", todos }]);
});

test("a schedule answers the chat that made it, and can be listed and cancelled", async () => {
  const { call, context } = await toolBench({
    header: { run: { replyTo: chat } },
    settings: { limits: { schedules: 1 } },
  });
  expect((await call("schedule", { prompt: "x", at: "soon" })).output).toContain('the time "soon"');
  const [{ schedule }] = (await call("schedule", { prompt: "Tea", at: "20m", cron: "" })).events;
  expect(schedule).toMatchObject({ prompt: "Tea", nextAt: context.now + 1_200_000, replyTo: chat });
  context.header.schedules = [schedule];
  expect((await call("schedule", { action: "list" })).output).toContain(`${schedule.id} (once`);
  expect((await call("schedule", { prompt: "x", every: "1h" })).output).toContain("The limit is 1");
  const cancelled = await call("schedule", { action: "cancel", id: schedule.id });
  expect(cancelled.events).toEqual([{ type: "unscheduled", id: schedule.id }]);
});

test("send_file stores the file for the run's chat, and refuses without one", async () => {
  const { call, context } = await toolBench({ files: { "r.csv": "a,b" } });
  expect(await call("send_file", { path: "r.csv" })).toMatchObject({ isError: true });
  context.header.run = { replyTo: chat };
  const [event] = (await call("send_file", { path: "r.csv" })).events;
  expect(event).toMatchObject({
    type: "outgoing",
    to: chat,
    message: { file: { name: "r.csv", mediaType: "text/csv" } },
  });
  expect(Buffer.from(await context.blobs.get(event.message.file.blob)).toString()).toBe("a,b");
});
