import type { StandardSchemaV1 } from "@standard-schema/spec";
import { tool } from "ai";
import { expectTypeOf } from "vitest";
import { z } from "zod";
import {
  codingAgent,
  defineAgent,
  defineTool,
  openRuntime,
  type RunResult,
  type Runtime,
  type RuntimeOptions,
  type SessionHandle,
  type ToolCall,
  type ToolDefinition,
} from "../../src/index.js";

// Only compiled, by types.test.ts. It holds no cast.

interface User {
  email: string;
}
declare const users: { get(owner: string): Promise<User> };
declare const city: StandardSchemaV1<{ city: string }>;

const refund = defineTool({
  name: "refund",
  description: "Refunds an order.",
  input: z.object({ order: z.string(), amount: z.number() }),
  afterCrash: "rerun",
  run: ({ amount }, call: ToolCall<User>) => `${amount.toFixed(2)} to ${call.context.email}`,
});
const weather = defineTool({
  name: "weather",
  description: "The weather.",
  input: city,
  afterCrash: "rerun",
  run: (input) => expectTypeOf(input).toEqualTypeOf<{ city: string }>(),
});
const double = tool({ inputSchema: z.object({ n: z.number() }), execute: ({ n }) => n * 2 });
const billing = defineAgent({ name: "billing", tools: [weather], output: z.string() });

const support = defineAgent({
  name: "support",
  tools: [refund, weather, billing, { double }, "shell", "mcp__*"],
  output: z.object({ resolved: z.boolean() }),
  context: ({ owner }) => users.get(owner),
  beforeModel: ({ context, text }) => (text.includes(context.email) ? { deny: "No." } : undefined),
  beforeTool: ({ tool, input }) => (tool === "refund" && input.amount > 100 ? { ask: "operator" } : undefined),
  afterTool({ tool, input, context }) {
    expectTypeOf(context).toEqualTypeOf<User>();
    if (tool === "billing") expectTypeOf(input).toEqualTypeOf<{ prompt: string }>();
    if (tool === "double") expectTypeOf(input).toEqualTypeOf<{ n: number }>();
    // @ts-expect-error The agent has no such tool.
    if (tool === "refnud") return;
  },
});

const runtime = await openRuntime({ agents: [support, billing] });
const { output } = await runtime.session("a", { owner: "auth0|123", agent: support }).ask("Hi");
expectTypeOf(output).toEqualTypeOf<{ resolved: boolean } | undefined>();
expectTypeOf((await runtime.session("a", { agent: billing }).resume()).output).toEqualTypeOf<string | undefined>();
const only = await openRuntime({ agents: [support] });
expectTypeOf((await only.session("a").ask("Hi")).output).toEqualTypeOf<{ resolved: boolean } | undefined>();

defineAgent({ ...codingAgent, name: "mine", tools: [...codingAgent.tools, weather], beforeTool: async () => {} });
defineAgent({ ...support, name: "night" });
// @ts-expect-error The tool needs a context.
defineAgent({ name: "a", tools: [refund] });
// @ts-expect-error The context has no email.
defineAgent({ name: "a", tools: [refund], context: () => ({ id: 1 }) });
// @ts-expect-error Only the owner or the operator can be asked.
defineAgent({ name: "a", tools: [weather], beforeTool: () => ({ ask: "staff" }) });

// What programs wrote before there were agents.
const input = z.object({ key: z.string() });
const lookup: ToolDefinition<{ key: string }> = defineTool<{ key: string }>({
  name: "lookup",
  description: "Looks up.",
  input,
  afterCrash: "rerun",
  run: ({ key }, call: ToolCall) => key + call.owner,
});
lookup.input.parse({});
refund.input.parse({});
const tools: ToolDefinition[] = [lookup];
const options: RuntimeOptions = { tools: [...tools, "shell"] };
const plain: Runtime = await openRuntime(options);
const handle: SessionHandle = plain.session("a");
expectTypeOf(await handle.ask("Hi")).toExtend<RunResult>();
expectTypeOf(only).toExtend<Runtime>();
