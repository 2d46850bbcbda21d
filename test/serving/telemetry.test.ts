import { context, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { expect, onTestFinished, test, vi } from "vitest";
import { Metric } from "../../src/runtime/telemetry/series.js";
import { createHandler } from "../../src/server/index.js";
import { obedient } from "../support/runtime.js";
import { openShop, STAFF_TOKEN } from "./shop.js";

function register() {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  onTestFinished(() => {
    trace.disable();
    context.disable();
  });
  const spans = () => exporter.getFinishedSpans();
  const pathOf = (id?: string): string[] => {
    const span = spans().find((each) => each.spanContext().spanId === id);
    return span ? [...pathOf(span.parentSpanContext?.spanId), span.name] : [];
  };
  return {
    spans,
    named: (name: string) => spans().findLast((span) => span.name === name)!,
    /** Each span, under those that it is in. */
    paths: () => spans().map((span) => pathOf(span.spanContext().spanId).join(" > ")),
    text: () =>
      JSON.stringify(spans().map(({ name, attributes, status, events }) => [name, attributes, status, events])),
  };
}

test("a run is one trace through a sub-agent, an approval, a wait and a restart, under its caller's span", async () => {
  const first = await openShop();
  const { spans, paths, named, text } = register();
  const { pending } = await trace.getTracer("app").startActiveSpan("request", (span) =>
    first.runtime
      .session("s")
      .ask('billing {"prompt": "pay {\\"card\\": \\"private\\"}"}')
      .finally(() => span.end()),
  );
  await first.runtime.session("s").settle(pending[0]!.id, { allow: true });
  await first.runtime.close();
  const { runtime } = await openShop(undefined, { home: first.home });
  await runtime.emit("paid", "private");
  await expect.poll(async () => (await runtime.session("s").get()).status).toBe("idle");

  const billing = "request > invoke_agent support > execute_tool billing > invoke_agent billing";
  expect(paths()).toEqual(
    expect.arrayContaining([
      "request > invoke_agent support > chat model",
      `${billing} > chat model`,
      `${billing} > invoke_agent billing > execute_tool pay > step charge`,
      "request > invoke_agent support > invoke_agent support > chat model",
    ]),
  );
  expect(new Set(spans().map((span) => span.spanContext().traceId)).size).toBe(1);
  expect(spans().filter(({ name }) => name === "step charge")).toHaveLength(1);
  expect(named("chat model").attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "scripted",
    "gen_ai.request.model": "model",
    "gen_ai.usage.input_tokens": expect.any(Number),
    "gen_ai.response.finish_reasons": ["stop"],
  });
  expect(named("invoke_agent support").attributes).toMatchObject({
    "gen_ai.agent.name": "support",
    "perdure.run.outcome": "completed",
  });
  expect(text()).not.toContain("private");

  await runtime.session("s").ask("Hello");
  expect(paths().slice(-2)).toEqual(["invoke_agent support > chat model", "invoke_agent support"]);
});

test.each([false, true])(
  "failures are marked, and with traceContent %s say why, with secrets masked",
  async (traceContent) => {
    vi.stubEnv("SHOP_KEY", "a-secret-of-the-shop");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { named, text } = register();
    const refusal = { error: { status: 400, message: "Refused a-secret-of-the-shop" } };
    const { runtime } = await openShop((request) => (request.results.length > 0 ? refusal : obedient(request)), {
      traceContent,
      secrets: ["SHOP_KEY"],
    });
    await expect(runtime.session("s").ask('broken {"note": "private"}')).rejects.toThrow(/Refused/);
    const types = {
      "execute_tool broken": "Error",
      "chat model": "rejected",
      "invoke_agent support": "run_failed",
    };
    for (const [name, type] of Object.entries(types))
      expect(named(name)).toMatchObject({ status: { code: SpanStatusCode.ERROR }, attributes: { "error.type": type } });
    for (const word of ["private", "Support.", "locked", "Refused"])
      expect(text().includes(word), word).toBe(traceContent);
    expect(text()).not.toContain("a-secret-of-the-shop");
    if (traceContent)
      expect(JSON.parse(String(named("chat model").attributes["gen_ai.input.messages"]))).toMatchObject([
        { role: "user" },
        { parts: [{ type: "tool_call", name: "broken" }] },
        { parts: [{ type: "tool_call_response" }] },
      ]);
  },
);

test("/metrics counts runs, requests, tokens and calls, for the admin alone", async () => {
  const { runtime } = await openShop(async (request) => {
    const reply = await obedient(request);
    return { ...(typeof reply === "string" ? { text: reply } : reply), usage: { input: 100, output: 7 } };
  });
  await runtime.session("s").ask("lookup {}\nbroken {}");
  const handler = createHandler(runtime, { adminToken: STAFF_TOKEN, authenticate: () => null });
  expect((await handler(new Request("http://shop.test/metrics"))).status).toBe(401);
  const response = await handler(
    new Request("http://shop.test/metrics", { headers: { authorization: `Bearer ${STAFF_TOKEN}` } }),
  );
  expect((await response.text()).split("\n")).toEqual(
    expect.arrayContaining([
      'perdure_runs_total{outcome="completed"} 1',
      'perdure_runs_total{outcome="failed"} 0',
      'perdure_model_call_seconds_bucket{model="custom/scripted/model",outcome="ok",le="+Inf"} 2',
      'perdure_tokens_total{model="custom/scripted/model",type="input"} 200',
      'perdure_tool_call_seconds_count{tool="broken",outcome="error"} 1',
      "perdure_sessions_awake 1",
    ]),
  );
});

test("a label's value stays a value, and there are only so many", () => {
  const metric = new Metric("m", "histogram", "Help.", ["model"]).add(0.02, 'a"\\\nb');
  expect(metric.text()).toContain(
    'm_bucket{model="a\\"\\\\\\nb",le="0.01"} 0\nm_bucket{model="a\\"\\\\\\nb",le="0.05"} 1\n',
  );
  for (let n = 0; n < 600; n++) metric.add(1, String(n));
  expect(metric.text()).toContain('m_count{model="other"} 101\n');
});
