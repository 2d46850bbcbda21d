import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { PerdureError } from "../../src/base/errors.js";
import { openHost } from "../../src/runtime/open-host.js";
import { deferred, mortalHost } from "../support/mortal-host.js";
import { call, obedient, stopped, type TestRuntime, testRuntime, tool } from "../support/runtime.js";

const task = (prompt: string, more = {}) => `task ${JSON.stringify({ prompt, ...more })}`;

/** A read-only tool that goes on when it is released or stopped. */
function pause() {
  const [reached, released] = [deferred(), deferred()];
  const run = (_: unknown, { signal }: { signal: AbortSignal }) => {
    reached.resolve();
    return Promise.race([released.promise, stopped(signal)]);
  };
  return { reached: reached.promise, release: released.resolve, tools: [tool("pause", run, { readOnly: true })] };
}

function loseSnapshots({ settings }: TestRuntime) {
  rmSync(join(settings.home, "snapshots"), { recursive: true, force: true });
}

test("waiting on a parent whose sub-agent can't run here says why", async () => {
  const { reached, tools } = pause();
  const runtime = await testRuntime(obedient, { tools });
  const session = await runtime.create();
  await runtime.sessions.send(session, { text: task("pause {}") });
  await reached;
  await runtime.crash();
  const other = await openHost({ settings: runtime.settings, serve: false, warn: () => {} });
  const waiting = other.sessions("admin").wait(session);
  await expect(waiting.finally(() => other.close())).rejects.toThrow(/can't run here.*pause/);
});

test("cancelling reaches a sub-agent that was made just before a crash", async () => {
  const runtime = await testRuntime();
  const session = await runtime.create({ tools: ["task"] });
  const options = { settings: runtime.settings, serve: false, models: [runtime.model], warn: () => {} };
  const life = await mortalHost(options, (point) => point === "before call_deferred");
  await life.host.sessions("admin").send(session, { text: task("Work") });
  await life.died.then(life.kill);
  await runtime.sessions.cancel(session);
  const [child] = (await runtime.sessions.list({ childrenOf: session })).sessions;
  expect((await runtime.sessions.wait(child!.id)).outcome).toBe("cancelled");
  expect(runtime.model.requests).toHaveLength(1);
});

test("cancelling between two runs stops the one that is next", async () => {
  const runtime = await testRuntime();
  const session = await runtime.create();
  const input = { type: "input", text: "Work", source: { kind: "person" }, delivery: "queue" } as const;
  await runtime.store.append(session, [input, input, { type: "run_ended", outcome: "completed", inputs: [2] }]);
  expect((await runtime.sessions.cancel(session)).status).toBe("idle");
  expect((await runtime.sessions.wait(session, { input: 3 })).outcome).toBe("cancelled");
  expect(runtime.model.requests).toEqual([]);
});

test("a sub-agent at work follows a change of its parent's approval setting", async () => {
  const { reached, release, tools } = pause();
  const runtime = await testRuntime(obedient, { tools });
  const session = await runtime.create();
  const result = runtime.ask(session, task('pause {}\nwrite {"path":"a","content":""}', { mode: "fork" }));
  await reached;
  await runtime.sessions.update(session, { approve: "ask" });
  release();
  expect((await result).pending).toMatchObject([{ tool: "write" }]);
});

test("going on past the step limit does not renew the cost limit", async () => {
  const runtime = await testRuntime(() => ({ ...call("noop"), usage: { cost: 0.1 } }), {
    settings: { maxCost: 0.35, limits: { steps: 3 } },
    tools: [tool("noop", () => "")],
  });
  const session = await runtime.create();
  expect((await runtime.ask(session, "Loop")).pending).toMatchObject([{ args: { limit: "steps" } }]);
  expect((await runtime.ask(session, "yes")).pending).toMatchObject([{ args: { limit: "cost" } }]);
  expect(runtime.model.requests).toHaveLength(4);
});

test("results that come after a compaction are made to fit too", async () => {
  const big = tool("big", () => "語".repeat(3000), { needsApproval: true });
  const runtime = await testRuntime(
    ({ tools, lastUser, results }) =>
      tools.length > 0 && lastUser === "Go" && results.length === 0
        ? { calls: [{ name: "big" }, { name: "big" }, { name: "big" }] }
        : "Done.",
    { window: 8000, tools: [big] },
  );
  const session = await runtime.create({ approve: "ask", tools: ["big"] });
  const { pending } = await runtime.ask(session, "Go");
  await runtime.sessions.compact(session);
  await runtime.sessions.settle(session, pending[0]!.id, { allow: true, always: true });
  expect(await runtime.sessions.wait(session)).toMatchObject({ error: null, text: "Done." });
});

test("a message that is pinned after it was summarised is in the next request", async () => {
  const runtime = await testRuntime(() => "Fine.");
  const session = await runtime.create({ tools: [] });
  await runtime.ask(session, "Never touch port 4471");
  await runtime.sessions.compact(session);
  await runtime.sessions.pin(session, (await runtime.messages(session))[0]!.seq, true);
  await runtime.restart();
  await runtime.ask(session, "Go on");
  expect(JSON.stringify(runtime.model.requests.at(-1)!.messages)).toContain("Never touch port 4471");
});

test.each(["compact", "clear"] as const)("context still counts the conventions after %s", async (how) => {
  const runtime = await testRuntime(() => "Fine.");
  writeFileSync(join(runtime.cwd, "AGENTS.md"), "Use tabs.");
  const session = await runtime.create();
  await runtime.ask(session, "Hello");
  await runtime.sessions[how](session);
  expect((await runtime.sessions.context(session)).parts).toContainEqual(
    expect.objectContaining({ name: "conventions", preview: expect.stringContaining("Use tabs.") }),
  );
});

test("a sub-agent whose snapshots are lost still concludes", async () => {
  const runtime: TestRuntime = await testRuntime((request) => {
    if (!request.tools.includes("ask") && request.results.length > 0) loseSnapshots(runtime);
    return obedient(request);
  });
  const session = await runtime.create();
  const { text } = await runtime.ask(session, task('write {"path":"a","content":"x"}', { mode: "fork" }));
  expect(text).toMatch(/could not be listed/);
});

test("a command that a crash cut off is reported though the snapshots are lost", async () => {
  const runtime = await testRuntime();
  const session = await runtime.create();
  await runtime.shell(session, "echo 1 > a");
  await runtime.restart();
  await runtime.store.append(session, [{ type: "exec_started", command: "make" }]);
  writeFileSync(join(runtime.cwd, "a"), "2");
  loseSnapshots(runtime);
  expect((await runtime.ask(session, "Hello")).text).toBe("You said: Hello");
});

test("a result too large for the disk keeps its outcome, head and tail", async () => {
  const runtime = await testRuntime(obedient, { tools: [tool("big", () => `first ${"x".repeat(99_000)} last`)] });
  const session = await runtime.create({ tools: ["big"] });
  vi.spyOn(runtime.host.blobs, "put").mockRejectedValue(new PerdureError("disk_full", "There is no room."));
  expect(await runtime.use(session, "big", {})).toMatch(/^first .* last\n\[The disk had no room/s);
  expect(await runtime.calls(session)).toMatchObject([{ status: "ok" }]);
});
