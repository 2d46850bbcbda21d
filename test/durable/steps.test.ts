import { expect, test, vi } from "vitest";
import type { ToolCall } from "../../src/api/tool-definition.js";
import { deferred } from "../support/mortal-host.js";
import { stopped } from "../support/runtime.js";
import { DAY, SECRET, scene } from "./scene.js";

/** Says that it has been reached, and then works until it is told to stop. */
function gate() {
  const { promise: reached, resolve } = deferred();
  function hang({ signal }: ToolCall) {
    resolve();
    return stopped(signal);
  }
  return { reached, hang };
}

test("after a crash, values and errors come back, a cut-off step keeps its key, and one that reports is not repeated", async () => {
  const [ran, keys, { reached, hang }] = [[] as string[], [] as string[], gate()];
  const { runtime, id, rest } = await scene(async (call) => {
    const value = await call.step("a", () => ran.push("a") && JSON.parse('{"__proto__":1,"half":"\\ud800"}'));
    const failing = () => Promise.reject(Object.assign(new RangeError(`no ${ran.push("b")}`), { code: "E1" }));
    const error = await call.step("b", failing).catch((thrown) => `${thrown.name} ${thrown.message} ${thrown.code}`);
    const cutOff = await Promise.all([
      call.step("c", (key): unknown => keys.push(key) > 1 || stopped(call.signal)),
      call.step("d", (): unknown => ran.push("d") && hang(call), { afterCrash: "report" }).catch(({ code }) => code),
    ]);
    return [value, error, cutOff];
  });
  await runtime.sessions.send(id, { text: "work {}" });
  await reached;
  await runtime.crash();
  expect((await rest()).text).toBe('[{"__proto__":1,"half":"\\ud800"},"RangeError no 2 E1",[true,"outcome_unknown"]]');
  expect(ran).toEqual(["a", "b", "d"]);
  expect(keys).toEqual([keys[0], keys[0]]);
});

test("a runtime that closes leaves the call to the next one, and runs none of its catch blocks", async () => {
  const [ran, { reached, hang }] = [[] as string[], gate()];
  const run = (call: ToolCall) =>
    call.step("a", (): unknown => (ran.push("work") > 1 ? "done" : hang(call))).catch(() => ran.push("undo"));
  const { runtime, id, rest } = await scene(run, {}, { settings: { drainMs: 0 } });
  await runtime.sessions.send(id, { text: "work {}" });
  await reached;
  await runtime.restart();
  expect((await rest()).text).toBe("done");
  expect(ran).toEqual(["work", "work"]);
});

test("no step starts after a cancel", async () => {
  const [ran, { reached, hang }] = [[] as string[], gate()];
  const { runtime, id } = await scene(async (call) => {
    await call.step("a", () => hang(call).catch(() => ran.push("a")));
    await call.step("b", () => ran.push("b"));
  });
  await runtime.sessions.send(id, { text: "work {}" });
  await reached;
  await runtime.sessions.cancel(id);
  expect(ran).toEqual(["a"]);
  expect(await runtime.calls(id)).toMatchObject([{ status: "interrupted" }]);
});

const circle: unknown[] = [];
circle.push(circle);
const giving = (value: unknown) => (call: ToolCall) => call.step("a", () => value);
const MISTAKES: [string, (call: ToolCall) => unknown][] = [
  ['name "a" is used twice', async (call) => [await giving(1)(call), await giving(2)(call)]],
  ['"a" ran, but its value is not JSON: value.at is an instance of Date', giving({ at: new Date() })],
  ["value[1] is NaN", giving([1, Number.NaN])],
  ["value[0] is undefined", giving([undefined])],
  ["value is a bigint", giving(1n)],
  ["value[0] is a circular reference", giving(circle)],
  ["over the limit of 262144 bytes", giving("é".repeat(140_000))],
  ["its value holds a secret", giving({ token: SECRET })],
  ["its value holds a secret", giving(`a\nAKIA${"A1".repeat(8)}`)],
  ["name of a step holds a secret", (call) => call.step(SECRET, () => 1)],
  ["name of an event must be 1 to 200", (call) => call.waitFor("")],
  ["Invalid time to sleep", (call) => call.sleep(Number.NaN)],
  ['Unrecognized key: "timeout"', (call) => call.waitFor("a", { timeout: 1 } as never)],
  ["can't be used inside a step", (call) => call.step("a", () => call.sleep(DAY))],
  ["must give { next: state }", (call) => call.loop("a", 0, () => 1 as never)],
];

test("a mistake is an error that names it", async () => {
  const { code, runtime, id, start } = await scene(() => {});
  for (const [message, run] of MISTAKES) {
    code.run = run;
    expect((await start()).text).toContain(message);
  }
  expect(JSON.stringify(await runtime.store.read(id))).not.toContain(SECRET);
});

test("a tool that may not run twice can't wait", async () => {
  const { start } = await scene((call) => call.sleep(DAY), { afterCrash: "report" });
  expect((await start()).text).toContain('sleep needs a tool with afterCrash: "rerun"');
});

test("a loop's wake reads and replays only its last round, however many came before", async () => {
  let [played, effects] = [0, 0];
  const { runtime, start, emit, rest } = await scene(async (call) => {
    const before = await call.step("before", () => ++effects);
    const sum = await call.loop("outer", { round: 0, sum: 0 }, async ({ round, sum }, steps) => {
      played++;
      const inner = await steps.loop("inner", 0, async (n, { step }) =>
        n < 2 ? { next: await step("add", () => ++effects && n + 1) } : { done: n },
      );
      if (round % 25 === 24) await steps.waitFor("go");
      return round < 74 ? { next: { round: round + 1, sum: sum + inner } } : { done: sum + inner };
    });
    await call.waitFor("go");
    return [before, sum];
  });
  await start();
  const read = vi.spyOn(runtime.store, "read");
  const rows: number[] = [];
  for (let wake = 0; wake < 4; wake++) {
    read.mockClear();
    await emit("go");
    await rest();
    rows.push((await Promise.all(read.mock.results.map(({ value }) => value))).flat().length);
  }
  expect((await rest()).text).toBe("[1,150]");
  expect([played, effects]).toEqual([75 + 3, 151]);
  expect(Math.max(...rows)).toBeLessThan(80);
});

test("loops that run side by side each keep their own steps through a wait", async () => {
  const ran: string[] = [];
  const { start, emit, rest } = await scene((call) => {
    const worker = (name: string, rounds: number) =>
      call.loop(name, 1, async (n, steps) => {
        await steps.step("work", () => ran.push(`${name}${n}`));
        return n < rounds ? { next: n + 1 } : { done: await steps.waitFor("go") };
      });
    return Promise.all([worker("a", 2), worker("b", 5)]);
  });
  await start();
  await emit("go", 1);
  expect((await rest()).text).toBe("[1,1]");
  expect(ran.sort().join(" ")).toBe("a1 a2 b1 b2 b3 b4 b5");
});
