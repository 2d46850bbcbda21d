import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { Scheduler } from "../../src/runtime/engine/scheduler.js";
import { movableClock, OVERLOADED, oddRuntime } from "../support/odd-replies.js";
import { call, type TestRuntime, testRuntime } from "../support/runtime.js";
import { scriptedModel } from "../support/scripted-model.js";

const CLAUDE = "anthropic/claude-sonnet-4-5";
const GPT = "openai/gpt-5.4-mini";
const BUSY = { error: { status: 529, message: "Overloaded", retryAfter: 600 } };

async function sleeping(runtime: TestRuntime) {
  const id = await runtime.create({ tools: [] });
  const { seq } = await runtime.sessions.send(id, { text: "Hello" });
  await expect.poll(() => runtime.sessions.get(id)).toMatchObject({ awake: false, outage: { tries: 1 } });
  return { id, result: () => runtime.sessions.wait(id, { input: seq }) };
}

test("under a gateway a run sleeps through an outage, says until when, and goes on after a crash", async () => {
  const skipWaits = movableClock();
  const runtime = await testRuntime(({ index }) => (index === 0 ? BUSY : "Back."), { serve: true });
  const { id, result } = await sleeping(runtime);
  const { status, outage, head } = await runtime.sessions.get(id);
  expect([status, outage?.cause]).toEqual(["running", expect.stringContaining("529: Overloaded")]);
  const after = (time: string) => Date.parse(time) - Date.parse(outage!.since);
  expect([after(outage!.retryAt), after(outage!.until)]).toEqual([600_000, 900_000]);

  const wake = vi.spyOn(Scheduler.prototype, "wake");
  onTestFinished(() => wake.mockRestore());
  await expect(runtime.sessions.wait(id, { signal: AbortSignal.timeout(100) })).rejects.toThrow();
  expect(wake).not.toHaveBeenCalled();

  await runtime.crash();
  expect(await runtime.sessions.get(id)).toMatchObject({ outage, head });
  const stop = skipWaits(runtime.sessions, id);
  await expect.poll(() => runtime.sessions.get(id)).toMatchObject({ status: "idle", outage: null });
  expect(await result().finally(stop)).toMatchObject({ text: "Back." });
});

test("a sleeping wait can be cancelled, or given another model", async () => {
  const other = scriptedModel(() => "The other.", { modelId: "other" });
  const runtime = await testRuntime(() => BUSY, { serve: true, otherModels: [other] });
  const [first, second] = [await sleeping(runtime), await sleeping(runtime)];
  expect(await runtime.sessions.cancel(first.id)).toMatchObject({ status: "idle", outage: null });
  await runtime.sessions.update(second.id, { model: "custom/scripted/other" });
  expect(await second.result()).toMatchObject({ text: "The other." });
});

test("a run gives up after PERDURE_OUTAGE, unless its session may wait longer", async () => {
  const skipWaits = movableClock();
  let backAt = 0;
  const runtime = await testRuntime(() => (Date.now() < backAt ? { error: { status: 503 } } : "Back."));
  for (const [outageMs, expected] of [
    [undefined, { outcome: "failed", error: expect.stringMatching(/503.*waited 15 min.*PERDURE_OUTAGE/) }],
    [86_400_000, { text: "Back." }],
  ] as const) {
    backAt = Date.now() + 1_800_000;
    const id = await runtime.create({ tools: [], outageMs });
    const stop = skipWaits(runtime.sessions, id);
    expect(await runtime.ask(id, "Hello").finally(stop)).toMatchObject(expected);
  }
});

test("a sub-agent waits as long as its parent may, and the parent is told", async () => {
  const script = ({ lastUser }: { lastUser: string }) =>
    lastUser === "Hello" ? call("task", { prompt: "Help.", mode: "read" }) : BUSY;
  const runtime = await testRuntime(script, { serve: true });
  const id = await runtime.create({ tools: ["task"], outageMs: 7_200_000 });
  await runtime.sessions.send(id, { text: "Hello" });
  await expect
    .poll(async () => (await runtime.messages(id)).at(-1)?.text)
    .toMatch(/^A sub-agent: .*Overloaded.*in 10 min, and for up to 2 h/);
});

test("the fallback model takes over one run, and says so", async () => {
  const skipWaits = movableClock();
  let down = true;
  const { runtime } = await oddRuntime(
    ({ protocol }) => (protocol === "anthropic" && down ? OVERLOADED : { text: protocol }),
    { settings: { fallbackModel: GPT } },
  );
  const id = await runtime.create({ model: CLAUDE });
  const stop = skipWaits(runtime.sessions, id);
  expect(await runtime.ask(id, "One").finally(stop)).toMatchObject({ text: "openai" });
  expect((await runtime.messages(id)).slice(1)).toMatchObject([
    { role: "notice", text: expect.stringMatching(/Overloaded.*gpt-5.4-mini takes over/) },
    { model: GPT },
  ]);
  down = false;
  expect(await runtime.ask(id, "Two")).toMatchObject({ text: "anthropic" });
});

test("a fallback with a bad key costs the run nothing", async () => {
  const skipWaits = movableClock();
  const { runtime, requests } = await oddRuntime(
    ({ protocol }, at) =>
      protocol === "openai" ? { status: 401, error: { message: "Bad key" } } : at < 8 ? OVERLOADED : { text: "Back." },
    { settings: { fallbackModel: GPT } },
  );
  const id = await runtime.create({ model: CLAUDE });
  const stop = skipWaits(runtime.sessions, id);
  expect(await runtime.ask(id, "One").finally(stop)).toMatchObject({ text: "Back." });
  expect(requests.filter(({ protocol }) => protocol === "openai")).toHaveLength(1);
});

test.each(["cut", "reset"])("streams that are %s count toward the cost limit", async (ending) => {
  const skipWaits = movableClock();
  const { runtime, requests } = await oddRuntime(() => ({ text: "word ".repeat(2000), ending }));
  const id = await runtime.create({ model: CLAUDE, maxCost: 0.1 });
  const stop = skipWaits(runtime.sessions, id);
  const result = await runtime.ask(id, "Hello").finally(stop);
  expect(result).toMatchObject({ status: "waiting", pending: [{ args: { limit: "cost" } }] });
  expect(requests.length).toBeLessThan(10);
});

async function webServer() {
  const server = createServer((_, response) => response.setHeader("content-type", "text/html").end("<html></html>"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1` };
}

test.each([
  ["a closed port", /can be reached.*4 tries/],
  ["a web page", /web page.*4 tries/],
])("an address that is %s fails quickly", async (what, error) => {
  const skipWaits = movableClock();
  const { server, url } = await webServer();
  if (what === "a closed port") await once(server.close(), "close");
  const runtime = await testRuntime(undefined, { settings: { compatibleBaseUrl: url, contextWindow: 100_000 } });
  const id = await runtime.create({ model: "compatible/local", tools: [] });
  const stop = skipWaits(runtime.sessions, id);
  expect((await runtime.ask(id, "Hello").finally(stop)).error).toMatch(error);
});

test("a wrong name fails at once, fallback or not", async () => {
  const missing = { status: 404, error: { message: "No such model" } };
  const { runtime, requests } = await oddRuntime(() => missing, { settings: { fallbackModel: GPT } });
  const { error } = await runtime.ask(await runtime.create({ model: "anthropic/claud" }), "Hello");
  expect([error, requests.length]).toEqual([expect.stringContaining("Check the model's name"), 1]);
});
