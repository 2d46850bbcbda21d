import { onTestFinished, vi } from "vitest";
import type { ToolCall, ToolDefinition } from "../../src/api/tool-definition.js";
import { obedient, type TestRuntimeOptions, testRuntime, tool } from "../support/runtime.js";

export const DAY = 86_400_000;
export const SECRET = `ghp_${"a1".repeat(18)}`;

const realNow = Date.now;
let skipped = 0;

/** A session whose tool `work` runs `code.run`, which a test may replace as a deploy would. */
export async function scene(
  run: (call: ToolCall) => unknown,
  more: Partial<ToolDefinition> = {},
  options?: TestRuntimeOptions,
) {
  const clock = vi.spyOn(Date, "now").mockImplementation(() => realNow() + skipped);
  onTestFinished(() => clock.mockRestore());
  const code = { run };
  const work = tool("work", (_, call) => code.run(call), { afterCrash: "rerun", ...more });
  const runtime = await testRuntime(obedient, { ...options, tools: [work] });
  const id = await runtime.create();
  return {
    code,
    runtime,
    id,
    start: (text = "work {}") => runtime.ask(id, text),
    emit: (event: string, value?: unknown) => runtime.host.admin().emit(event, value),
    rest: () => runtime.sessions.wait(id),
  };
}

export function skip(ms: number) {
  skipped += ms;
}

/** Pays once, and waits to hear of it. */
export function refund(keys: string[]) {
  return async (call: ToolCall) => {
    const id = await call.step("pay", (key) => keys.push(key));
    return (await call.waitFor(`paid:${id}`, { timeoutMs: 2 * DAY })) ?? "unconfirmed";
  };
}
