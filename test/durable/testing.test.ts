import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { defineAgent, defineTool, openRuntime, type ToolCall } from "../../src/index.js";
import { crashTest, scriptedModel, type Trial } from "../../src/testing/index.js";
import { keepTempInMemory, tempDir } from "../support/temp.js";

function agentWith(run: (call: ToolCall) => unknown) {
  const input = z.object({});
  const work = defineTool({
    name: "work",
    description: "Works.",
    input,
    afterCrash: "rerun",
    run: (_, call) => run(call),
  });
  const model = scriptedModel([{ calls: [{ name: "work" }] }, ({ results }) => `Got ${results}`]);
  return defineAgent({ name: "worker", model, tools: [work] });
}

test("a sound tool passes at every point, through an emit and a day's sleep, and no real database is used", async () => {
  vi.stubEnv("PERDURE_DATABASE_URL", `postgres:///unused?host=${tempDir()}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  keepTempInMemory();
  const { points } = await crashTest(({ effect, skipTime }) => ({
    agents: [
      agentWith(async (call) => {
        await call.step("pay", (key) => effect("payment", key));
        return [await call.waitFor("paid"), await call.waitFor("never", { timeoutMs: 86_400_000 })];
      }),
    ],
    async run(runtime) {
      const session = runtime.session("one");
      expect((await session.ask("Go")).status).toBe("waiting");
      await runtime.emit("paid", 7);
      await session.resume();
      skipTime(86_400_000);
      expect((await session.resume()).text).toBe("Got [7,null]");
      expect((await session.messages()).filter(({ role }) => role === "user")).toHaveLength(1);
    },
  }));
  expect(points).toEqual(expect.arrayContaining(['after the effect "payment"', "after keeping an event"]));
});

test("an effect outside a step, or in one that reruns with no key, is reported with its point", async () => {
  const setup = ({ effect }: Trial) => ({
    agents: [
      agentWith(async (call) => {
        effect("audit");
        await call.step("mail", () => effect("mail"));
      }),
    ],
    run: (runtime: Awaited<ReturnType<typeof openRuntime>>) => runtime.session("one").ask("Go"),
  });
  keepTempInMemory();
  const report = await crashTest(setup).then(String, String);
  expect(report).toContain('A crash after the effect "audit": "audit" happened twice\n');
  expect(report).toContain('A crash after the step mail: "audit" happened twice; "mail" happened twice');
  expect(report).toContain('A crash after step_finished: "audit" happened twice\n');
});

test("a scenario that fails, hangs or does nothing is no pass", async () => {
  const model = scriptedModel([]);
  await expect(crashTest(() => ({ model, run: (runtime) => runtime.session("a").ask("Go") }))).rejects.toThrow(
    /fails with no crash.*no reply number 1/,
  );
  await expect(crashTest(() => ({ model, run: () => new Promise(() => {}) }), { timeoutMs: 1 })).rejects.toThrow(
    "not end",
  );
  await expect(crashTest(() => ({ model, run() {} }))).rejects.toThrow("stored nothing");
});

test("each session follows a script from its top, and each agent its own", async () => {
  expect(() => scriptedModel([{ call: "work" } as never])).toThrow('Unrecognized key: "call"');
  const model = scriptedModel(["One", "Two"]);
  const agents = [defineAgent({ name: "a", model }), defineAgent({ name: "b", model: scriptedModel(["Other"]) })];
  const runtime = await openRuntime({ home: tempDir(), agents });
  onTestFinished(() => runtime.close());
  const said: string[] = [];
  for (const [name, agent] of ["xa", "ya", "zb", "xa"])
    said.push((await runtime.session(name!, { agent }).ask("Go")).text);
  expect(said).toEqual(["One", "One", "Other", "Two"]);
  expect(model.requests).toHaveLength(3);
});
