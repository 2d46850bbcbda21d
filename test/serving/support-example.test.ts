import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { scriptedModel } from "../../src/testing/index.js";
import { ROOT } from "../docs/pages.js";
import { INSTALLED } from "../docs/reader.js";
import { sampledCrashTest } from "../support/crash-sample.js";
import { type Script, startFakeProvider } from "../support/fake-provider.js";
import { startPlatform } from "../support/platforms/index.js";
import { CHAOS } from "../support/sizes.js";
import { tempDir } from "../support/temp.js";
import { button, newPage, noChromium, say, sees } from "../web/browser.js";
import { STAFF_TOKEN } from "./shop.js";

const EXAMPLE = join(ROOT, "examples/support");

/** The real SDK, with an exporter that a kill can't cut off. */
const TRACING = `
import { appendFileSync } from "node:fs";
import { NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
const exporter = {
  export(spans, done) {
    for (const span of spans) appendFileSync("spans", JSON.stringify([span.spanContext().traceId, span.name, process.pid, span.attributes]) + "\\n");
    done({ code: 0 });
  },
};
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
`;

/** A copy of the example, with the packages that the guide installs. */
function install() {
  const cwd = tempDir();
  cpSync(EXAMPLE, cwd, { recursive: true });
  mkdirSync(join(cwd, "node_modules"));
  for (const name of INSTALLED) symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));
  symlinkSync(ROOT, join(cwd, "node_modules/perdure"));
  writeFileSync(join(cwd, "package.json"), '{"type": "module"}');
  writeFileSync(join(cwd, "tracing.js"), TRACING);
  return cwd;
}

test("the example is under 150 lines", () => {
  const files = readdirSync(EXAMPLE).map((name) => readFileSync(join(EXAMPLE, name), "utf8"));
  expect(files.join("").split("\n").length).toBeLessThan(150);
});

test("a refund survives a crash at every step", async () => {
  const { default: agents } = await import(join(EXAMPLE, "agents.js"));
  const shop = vi.spyOn(console, "log");
  onTestFinished(() => shop.mockRestore());
  const { points } = await sampledCrashTest(({ effect }) => {
    // Mail takes no key.
    shop.mockImplementation((line) => effect(line, line.includes("mail") ? undefined : line));
    const model = scriptedModel([
      ({ tools }) => ({
        calls: [{ name: tools[0]!, args: tools[0] === "refund" ? { order: 17, amount: 250 } : { prompt: "Refund" } }],
      }),
      ({ tools, results }) =>
        tools[0] === "refund"
          ? results[0]!
          : { text: results[0], calls: [{ name: "result", args: { resolved: true } }] },
    ]);
    return {
      agents,
      model,
      async run(runtime) {
        const ticket = runtime.session("ticket", { owner: "customer" });
        const { session, pending } = await ticket.ask("Refund order 17");
        await runtime.settle(session, pending[0]!.id, { allow: true });
        await ticket.resume();
        await runtime.emit("paid:17", {});
        expect(await ticket.resume()).toMatchObject({
          text: expect.stringMatching(/is refunded|mail.*unknown/s),
          output: { resolved: true },
        });
      },
    };
  });
  const steps = CHAOS ? ["pay", "restock", "mail"].map((step) => `after the step ${step}`) : ["the step "];
  for (const point of steps) expect(points.join()).toContain(point);
});

test.skipIf(noChromium)(
  "refunds on the page and in Telegram go through kill -9 and a redeploy, once, in one trace each",
  async () => {
    const script: Script = ({ system, lastUser, results, tools }) => {
      const [, order, amount] = /(\d+) for (\d+)/.exec(lastUser) ?? [];
      const result = { name: "result", args: { resolved: order !== undefined } };
      if (tools.includes("refund"))
        return results[0] ?? { calls: [{ name: "refund", args: { order: Number(order), amount: Number(amount) } }] };
      if (!order) return { text: "You are welcome.", calls: [result] };
      if (!/refunded/.test(results.join())) return { calls: [{ name: "billing", args: { prompt: lastUser } }] };
      if (order === "17" && !system.includes("Ahoy")) return { text: "Good news", hang: true };
      return { text: `${/Ahoy/.exec(system) ?? "Hello"}: ${results[0]}`, calls: [result] };
    };
    const provider = await startFakeProvider(script);
    onTestFinished(provider.close);
    const telegram = await startPlatform("telegram");
    const cwd = install();
    const env = {
      PATH: process.env.PATH,
      HOME: cwd,
      STAFF_TOKEN,
      PORT: "0",
      PERDURE_LEASE: "1s",
      ...provider.env,
      ...telegram.env,
    };
    let output = "";
    async function start() {
      const from = output.length;
      const child = spawn(process.execPath, ["--import", "./tracing.js", "server.js"], { cwd, env });
      for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
      const closed = once(child, "close");
      const kill = async () => {
        child.kill("SIGKILL");
        await closed;
      };
      onTestFinished(kill);
      await expect.poll(() => child.exitCode !== null || output.includes("Open ", from)).toBe(true);
      env.PORT = /127\.0\.0\.1:(\d+)/.exec(output.slice(from))?.[1] ?? expect.fail(output);
      return kill;
    }
    let kill = await start();
    const url = `http://127.0.0.1:${env.PORT}`;
    const effects = () =>
      [...output.matchAll(/^shop: (.*) \(/gm)].map(([, action]) => action!.replace(/web-.*/, "web"));
    const staff = { authorization: `Bearer ${STAFF_TOKEN}` };
    const bankPays = async (order: number) => {
      const response = await fetch(`${url}/ai/v1/events/paid:${order}`, { method: "POST", headers: staff, body: "{}" });
      expect(response.ok, await response.text()).toBe(true);
    };

    // A large refund waits for staff, and a small one only for the bank.
    const page = await newPage({ url });
    await page.goto("/");
    await say(page, "Refund order 17 for 250");
    await sees(page, "waiting for staff");
    await say(page, "Thanks");
    await expect
      .poll(async () => (await (await page.request.get("/ai/v1/chat/support")).json()).messages.length)
      .toBe(3);
    await telegram.say("ana", "Refund order 18 for 20");
    const small = ["pay 20 for 18", "restock 18", `mail telegram:${telegram.ids.ana}`];
    await expect.poll(effects).toEqual(small);
    const desk = await newPage({ url });
    await desk.goto(`/ai/workspace?token=${STAFF_TOKEN}`);
    await sees(desk, "refund");
    expect((await page.request.get("/ai/v1/approvals")).status()).toBe(403);

    await kill();
    kill = await start();
    await page.reload();
    await sees(page, "waiting for staff");
    await button(desk, "Allow…").click();
    await button(desk, "Allow").click();
    const all = [...small, "pay 250 for 17", "restock 17", "mail web"];
    await expect.poll(effects).toEqual(all);
    await bankPays(17);
    await sees(page, "Good news");

    // The answer is half written when new code takes over.
    await kill();
    const agents = join(cwd, "agents.js");
    writeFileSync(agents, readFileSync(agents, "utf8").replace("Hand refunds", "Say Ahoy. Hand refunds"));
    kill = await start();
    await sees(page, "You are welcome.");
    await expect
      .poll(() => page.locator("p:has(b)").allTextContents())
      .toEqual([
        "user: Refund order 17 for 250",
        expect.stringMatching(
          /^assistant: \[tool-billing: output-available\]\nAhoy: Order 17 is refunded\.\s+✓ Resolved$/,
        ),
        "user: Thanks",
        "assistant: You are welcome.\nStill open",
      ]);
    await bankPays(18);
    await expect
      .poll(() => telegram.texts("ana"))
      .toEqual([expect.stringContaining("still under way"), "Ahoy: Order 18 is refunded."]);
    expect(effects()).toEqual(all);
    expect(provider.violations).toEqual([]);

    const written = readFileSync(join(cwd, "spans"), "utf8");
    const spans: [trace: string, name: string, pid: number][] = written
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const refunds = spans
      .filter(([, name]) => name === "step pay")
      .map(([trace]) => spans.filter(([each]) => each === trace));
    expect(refunds.map((trace) => new Set(trace.map(([, , pid]) => pid)).size)).toEqual([2, 3]);
    for (const trace of refunds) {
      const names = [
        "invoke_agent support",
        "chat fake",
        "execute_tool billing",
        "invoke_agent billing",
        "execute_tool refund",
        "step pay",
        "step restock",
        "step mail",
      ];
      expect(new Set(trace.map(([, name]) => name))).toEqual(new Set(names));
    }
    expect(written).not.toMatch(/Refund order|is refunded/);
  },
);
