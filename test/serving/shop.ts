import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";
import { defineAgent, defineTool, openRuntime, type RuntimeOptions } from "../../src/index.js";
import { obedient } from "../support/runtime.js";
import { type Script, scriptedModel } from "../support/scripted-model.js";
import { tempDir } from "../support/temp.js";

export const STAFF_TOKEN = "a-token-that-only-staff-have";

/** A library's runtime with a few agents. With the default script, a message such as `lookup {}` is a call. */
export async function openShop(script: Script = obedient, options: RuntimeOptions = {}) {
  const effects: string[] = [];
  const warnings: string[] = [];
  const tool = (name: string, run: Parameters<typeof defineTool>[0]["run"]) =>
    defineTool({ name, description: name, input: z.looseObject({}), afterCrash: "rerun", run });
  const act = (name: string) => tool(name, () => `${name} ${effects.push(name)}`);
  const tools = [
    tool("lookup", () => ({ order: 17 })),
    tool("broken", () => Promise.reject(new Error("The order book is locked."))),
    tool("pay", async (_input, call) => {
      await call.step("charge", () => effects.push("charge"));
      return call.waitFor("paid");
    }),
    act("cancel"),
    act("refund"),
  ];
  const verdicts = { cancel: { ask: "owner" }, pay: { ask: "owner" }, refund: { ask: "operator" } } as const;
  const beforeTool = ({ tool }: { tool: string }) => verdicts[tool as keyof typeof verdicts];
  const billing = defineAgent({ name: "billing", instructions: "Billing.", tools, beforeTool });
  const support = defineAgent({
    name: "support",
    instructions: "Support.",
    tools: [...tools, billing, "ask"],
    beforeTool,
  });
  const survey = defineAgent({ name: "survey", instructions: "Survey.", output: z.object({ stars: z.number() }) });
  const model = scriptedModel(script);
  const home = options.home ?? tempDir();
  const onWarning = (text: string) => void warnings.push(text);
  const runtime = await openRuntime({
    agents: [support, survey],
    model,
    home,
    serve: true,
    sandbox: "none",
    drainMs: 0,
    onWarning,
    ...options,
  });
  onTestFinished(async () => {
    await runtime.close();
    expect(model.violations).toEqual([]);
  });
  return { runtime, model, home, effects, warnings, support, survey };
}

/** The app's own sign-in. */
export function userOf(request: Request) {
  return /(?:^|; )user=([^;]*)/.exec(request.headers.get("cookie") ?? "")?.[1] ?? null;
}

export async function listening(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
