import { describe, expect, test } from "vitest";
import { z } from "zod";
import type { ToolCall } from "../../src/api/tool-definition.js";
import { WAITER } from "../../src/session/fold/waits.js";
import { DAY, refund, SECRET, scene, skip } from "./scene.js";

test("a waiting tool is asleep and pending, no message or answer settles it, and an emit after a restart does", async () => {
  const keys: string[] = [];
  const { runtime, id, start, emit, rest } = await scene(refund(keys));
  const { status, pending } = await start();
  expect([status, pending]).toMatchObject(["waiting", [{ kind: "event", tool: "work", args: { event: "paid:1" } }]]);
  await expect.poll(async () => (await runtime.sessions.get(id)).awake).toBe(false);
  expect(await runtime.ask(id, "Any news?")).toMatchObject({ status: "waiting", pending });
  await expect(runtime.sessions.settle(id, pending[0]!.id, { allow: true })).rejects.toThrow("wait for an event");
  await expect(runtime.host.admin("ann").emit("paid:1")).rejects.toMatchObject({ code: "forbidden" });
  await runtime.restart();
  expect(await emit("paid:10", "other")).toEqual({ delivered: 0 });
  expect(await emit("paid:1", "paid")).toEqual({ delivered: 1 });
  expect(await rest()).toMatchObject({ status: "idle", pending: [], text: "You said: Any news?" });
  expect(await runtime.calls(id)).toMatchObject([{ status: "ok", output: "paid" }]);
  expect(keys).toHaveLength(1);
  expect(await runtime.store.records.list(WAITER)).toEqual([]);
});

test("an early event is kept for 7 days, and a call gets each emit once", async () => {
  const look = (call: ToolCall) => call.waitFor("a", { timeoutMs: 0 });
  const { runtime, start, emit } = await scene(async (call) => [await look(call), (await look(call)) ?? "none"]);
  await emit("a", 0);
  skip(7 * DAY - 60_000);
  expect((await start()).text).toBe('[0,"none"]');
  skip(120_000);
  expect((await start()).text).toBe('[null,"none"]');
  await emit("b");
  expect(await runtime.store.records.list("event")).toMatchObject([{ key: "b" }]);
});

test("a timeout gives undefined, even if the event comes before anyone notices", async () => {
  const { start, emit, rest } = await scene(refund([]));
  await start();
  skip(2 * DAY + 1000);
  expect(await emit("paid:1", "late")).toEqual({ delivered: 0 });
  expect((await rest()).text).toBe("unconfirmed");
});

test("a value is checked against the schema", async () => {
  const schema = z.object({ sum: z.number() }).transform(({ sum }) => sum + 1);
  const { start, emit } = await scene((call) => call.waitFor("a", { schema }));
  await emit("a", { sum: "1" });
  expect((await start()).text).toContain('event "a" does not fit its schema: sum: Invalid input');
  await emit("a", { sum: 1 });
  expect((await start()).text).toBe("2");
  await expect(emit("a", { SECRET })).rejects.toThrow("holds a secret");
});

test("a sleep is running and asleep, holds up later calls, and is woken by the waker", async () => {
  let calls = 0;
  const run = async (call: ToolCall) => (await call.step("n", () => ++calls)) === 1 && call.sleep(DAY);
  const { runtime, id } = await scene(run, {}, { serve: true });
  await runtime.sessions.send(id, { text: "work {}\nwork {}" });
  await expect.poll(async () => (await runtime.store.due(0)).nextAt).toBeGreaterThan(Date.now() + DAY / 2);
  expect(await runtime.sessions.get(id)).toMatchObject({ status: "running", awake: false, pending: [] });
  expect(calls).toBe(1);
  skip(DAY);
  await runtime.restart();
  await expect.poll(async () => (await runtime.sessions.get(id)).status).toBe("idle");
  expect(calls).toBe(2);
});

test("a race keeps its winner, and a wait can beat a step that is running", async () => {
  const { start, emit, rest } = await scene(async (call) => {
    const first = await Promise.race([call.waitFor("a"), call.waitFor("b")]);
    await call.waitFor("c");
    const slow = call.step("slow", () => emit("d", "d").then(() => new Promise(() => {})));
    return [first, await Promise.race([slow, call.waitFor("d")])];
  });
  expect((await start()).pending).toHaveLength(2);
  for (const event of ["b", "a", "c"]) {
    await rest();
    await emit(event, event);
  }
  expect((await rest()).text).toBe('["b","d"]');
});

test("read-only calls wait side by side, and one emit reaches them all", async () => {
  const { start, emit, rest } = await scene((call) => call.waitFor("a"), { readOnly: true });
  expect((await start("work {}\nwork {}")).pending).toHaveLength(2);
  await emit("a", "x");
  expect((await rest()).text).toBe("x\nx");
});

test.each(["emit", "timeout"])("a sub-agent's wait shows on its parent until its %s", async (how) => {
  const { start, emit, rest } = await scene((call) => call.waitFor("a", { timeoutMs: 60_000 }), { readOnly: true });
  const { pending } = await start('task {"prompt":"work {}"}');
  expect(pending).toMatchObject([{ kind: "event", child: expect.any(String) }]);
  if (how === "emit") await emit("a", "paid");
  else skip(61_000);
  expect(await rest()).toMatchObject({ status: "idle", pending: [] });
});

describe("a waiting call", () => {
  test("is left behind by a fork, whose own call has new keys", async () => {
    const keys: string[] = [];
    const { runtime, id, start, emit, rest } = await scene(refund(keys));
    await start();
    const fork = await runtime.sessions.fork(id);
    expect(fork).toMatchObject({ status: "idle", pending: [] });
    expect((await runtime.ask(fork.id, "Well?")).text).toContain("no result here");
    expect((await runtime.ask(fork.id, "work {}")).pending).toMatchObject([{ args: { event: "paid:2" } }]);
    expect(await emit("paid:1", "paid")).toEqual({ delivered: 1 });
    expect((await rest()).text).toBe("paid");
    expect(new Set(keys).size).toBe(2);
  });

  test.each(["cancel", "rewind", "delete"] as const)("ends at a %s, and hears no later emit", async (how) => {
    const keys: string[] = [];
    const { runtime, id, start, emit } = await scene(refund(keys));
    await start();
    if (how === "rewind") await runtime.sessions.rewind(id, { to: 1 });
    else await runtime.sessions[how](id);
    expect(await runtime.store.records.list(WAITER)).toEqual([]);
    expect(await emit("paid:1")).toEqual({ delivered: 0 });
    if (how === "delete") return;
    expect(await runtime.calls(id)).toMatchObject(how === "cancel" ? [{ status: "interrupted" }] : []);
    await start("Well?");
    await start();
    expect(new Set(keys).size).toBe(2);
  });

  test("goes on in changed code, which finds steps by name and drops waits that it no longer makes", async () => {
    const { code, start, emit, rest } = await scene(async (call) => {
      await call.step("gone", () => "old");
      await call.step("kept", () => "old");
      await Promise.all([call.waitFor("a"), call.waitFor("dropped")]);
    });
    await start();
    code.run = async (call) => [
      await call.step("added", () => "new"),
      await call.step("kept", () => "new"),
      await call.waitFor("a"),
      await call.waitFor("b"),
    ];
    await emit("a", 1);
    expect((await rest()).pending).toMatchObject([{ args: { event: "b" } }]);
    expect(await emit("dropped")).toEqual({ delivered: 0 });
    await emit("b", 2);
    expect((await rest()).text).toBe('["new","old",1,2]');
  });

  test("is not approved twice, and is reported to the model when its arguments no longer fit", async () => {
    let fits = true;
    const more = { needsApproval: true, input: z.object({}).refine(() => fits) };
    const run = (call: ToolCall) => call.waitFor(call.idempotencyKey);
    const { runtime, id, start, emit, rest } = await scene(run, more, { settings: { approve: "ask" } });
    for (const expected of ["paid", "can't go on after its wait. Its earlier steps stay done"]) {
      await runtime.sessions.settle(id, (await start()).pending[0]!.id, { allow: true });
      const { event } = (await rest()).pending[0]!.args;
      fits = expected === "paid";
      await emit(String(event), "paid");
      expect((await rest()).text).toContain(expected);
    }
  });
});
