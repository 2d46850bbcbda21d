import { existsSync } from "node:fs";
import { join } from "node:path";
import { hostedAgents } from "../../src/config/hosted-agents.js";
import { obedient, type TestRuntimeOptions, testRuntime } from "../support/runtime.js";
import { SMALL } from "./support.js";

export const configured = (given: object) => hostedAgents.read(given, { directory: "/", userHome: "/" } as never);

export async function hosting(entry: object = {}, settings: TestRuntimeOptions["settings"] = {}) {
  const runtime = await testRuntime(obedient, {
    settings: { hostedAgents: configured({ small: { ...SMALL, ...entry } })!, ...settings },
  });
  const id = await runtime.create({ agent: "small" });
  const say = (text: string) => runtime.ask(id, text);
  async function settle(settlement: { allow: boolean; always?: boolean; reason?: string }) {
    await runtime.sessions.settle(id, (await runtime.sessions.get(id)).pending[0]!.id, settlement);
    return runtime.sessions.wait(id);
  }
  return { runtime, id, say, settle, has: (name: string) => existsSync(join(runtime.cwd, name)) };
}
