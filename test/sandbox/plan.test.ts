import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { buttonsOf } from "../../src/channels/buttons.js";
import { describePending } from "../../src/cli/pending.js";
import { git, noBubblewrap, put } from "../../src/workspace/fixture.suite.js";
import { obedient, testRuntime, tool } from "../support/runtime.js";

const PLAN = 'present_plan {"plan":"1. Add a file"}';
const WRITE = 'write {"path":"a","content":""}';

test("in plan mode nothing changes until a person accepts the plan, also across a restart", async () => {
  const runtime = await testRuntime(obedient, { tools: [tool("refund", () => "Refunded")] });
  const session = await runtime.create();
  await runtime.sessions.update(session, { approve: "plan" });
  const refused = {
    write: { path: "a", content: "" },
    job: { action: "start", command: "touch a" },
    memory: { action: "add", text: "A fact" },
    task: { apply: "x" },
    refund: {},
  };
  for (const [name, args] of Object.entries(refused))
    expect(await runtime.use(session, name, args), name).toContain("in plan mode nothing may change");
  expect(await runtime.use(session, "task", { prompt: WRITE, mode: "fork" })).toContain("no tool named write");
  expect(await runtime.shell(session, "touch a")).toContain("no tool named shell");
  expect(await runtime.use(session, "todo", { todos: [] })).toContain("empty");
  expect(runtime.model.requests[0]!.system).toContain("You are in plan mode");

  const [first] = (await runtime.ask(session, PLAN)).pending;
  expect(describePending("s", first!)).toMatch(/1\. Add a file\n.*approve s.*then auto/s);
  expect(buttonsOf(first!, { session, seq: 1 }, true).map(({ label }) => label)).toEqual(["Accept", "Keep planning"]);
  await runtime.ask(session, "Make it shorter");
  expect([(await runtime.sessions.get(session)).approve, readdirSync(runtime.cwd)]).toEqual(["plan", []]);

  const [second] = (await runtime.ask(session, `${PLAN}\n${WRITE}`)).pending;
  await runtime.restart();
  await runtime.sessions.settle(session, second!.id, { allow: true, always: true });
  await runtime.sessions.wait(session);
  expect([(await runtime.sessions.get(session)).approve, readdirSync(runtime.cwd)]).toEqual(["auto", ["a"]]);
  const { system, tools } = runtime.model.requests.at(-1)!;
  expect([system.includes("plan mode"), tools.includes("present_plan"), await runtime.sessions.rules()]).toEqual([
    false,
    false,
    [],
  ]);
});

test("a switch of mode holds for what is already waiting", async () => {
  const runtime = await testRuntime(obedient, { settings: { approve: "ask" } });
  const session = await runtime.create();
  const allowAfter = async (text: string, approve: "plan" | "sandbox") => {
    const [pending] = (await runtime.ask(session, text)).pending;
    await runtime.sessions.update(session, { approve });
    await runtime.sessions.settle(session, pending!.id, { allow: true });
    return (await runtime.sessions.wait(session)).text;
  };
  expect(await allowAfter(WRITE, "plan")).toContain("in plan mode");
  expect(await allowAfter(PLAN, "sandbox")).toContain("accepted the plan");
  expect([(await runtime.sessions.get(session)).approve, readdirSync(runtime.cwd)]).toEqual(["sandbox", []]);
});

describe.skipIf(noBubblewrap)("in a real sandbox", () => {
  test.each(["plan", "ask"] as const)("under %s, a shell that can't write reviews a diff unasked", async (approve) => {
    const runtime = await testRuntime(obedient, { settings: { sandbox: "bubblewrap", approve } });
    put(runtime.cwd, { a: "old\n" });
    git(runtime.cwd, "init", "-q");
    git(runtime.cwd, "add", "a");
    put(runtime.cwd, { a: "new\n" });
    const session = await runtime.create();
    const args = { command: "git diff; touch b | tail" };
    const output = await (approve === "plan"
      ? runtime.use(session, "shell", args)
      : runtime.use(session, "task", { prompt: `shell ${JSON.stringify(args)}` }));
    expect(output).toMatch(/-old\n\+new.*Read-only file system.*could write only/s);
    expect(readdirSync(runtime.cwd)).toEqual([".git", "a"]);
  });
});
