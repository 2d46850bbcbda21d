import type { LanguageModelV3Prompt } from "@ai-sdk/provider";
import { z } from "zod";
import { validate } from "../base/validate.js";
import type { JsonObject } from "../session/format/content.js";
import { AnySchema, type Schema } from "./schema.js";
import type { SdkModel } from "./sdk-model.js";
import { Callback, type ToolCall, type ToolDefinition, ToolName } from "./tool-definition.js";

type Awaitable<Value> = Value | PromiseLike<Value>;

/** A tool from the AI SDK's `tool()`. */
export interface SdkTool {
  inputSchema: unknown;
  execute?: (input: never, options: never) => unknown;
}

interface OwnTool<Call = never> {
  name: string;
  run: (input: never, call: Call) => unknown;
}

/** One of an agent's `tools`: a built-in tool's name, a tool of your own, a sub-agent, or AI SDK tools by name. */
export type AgentTool = string | OwnTool | AnyAgent | Record<string, SdkTool>;

/** The context that satisfies `call.context` in every one of these tools. */
type ContextFor<Tool> = [Extract<Tool, OwnTool>] extends [OwnTool<ToolCall<infer Context>>] ? Context : unknown;

/** An agent must load a context if one of its tools needs one. */
type Loading<Tool> = unknown extends ContextFor<Tool> ? unknown : { context: unknown };

type SdkCalls<Tools> = {
  [Name in keyof Tools]: {
    tool: Name;
    input: Tools[Name] extends { execute?: (input: infer Input, options: never) => unknown } ? Input : JsonObject;
  };
}[keyof Tools];

/** The calls that these tools can get, so that testing `tool` narrows `input`. */
export type CallOf<Tool> = Tool extends string
  ? { tool: Tool extends `${infer Prefix}*` ? `${Prefix}${string}` : Tool; input: JsonObject }
  : Tool extends { name: infer Name; run(input: infer Input, call: never): unknown }
    ? { tool: Name; input: Input }
    : Tool extends { name: infer Name extends string }
      ? { tool: Name; input: { prompt: string } }
      : SdkCalls<Tool>;

export interface RunFacts {
  /** The session's id. */
  session: string;
  owner: string;
  /** Fires when the run is cancelled or the runtime closes. */
  signal: AbortSignal;
}

export interface HookFacts<Context = unknown> extends RunFacts {
  context: Context;
}

export type ToolVerdict = { allow: true } | { deny: string } | { ask: "owner" | "operator" };

// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only watches has no return statement
type HookResult<Value> = Awaitable<Value | undefined | void>;

export interface AgentDefinition<Output = unknown, Context = unknown, Tool = AgentTool, Name extends string = string> {
  /** Sessions record it, and run whichever agent has this name when they wake. */
  name: Name;
  /** For pickers, and for the model that gets this agent as a tool. */
  description?: string;
  /** The default is the runtime's, and for a sub-agent its parent's. */
  model?: string | SdkModel;
  /** The system message. A function is given the built-in one for these tools, to add to. */
  instructions?: string | ((builtIn: string) => string);
  tools?: readonly Tool[];
  /** A run must end with a result that fits it. */
  output?: Schema<Output>;
  /** Loaded for each run and never stored. */
  context?(facts: RunFacts): Awaitable<Context>;
  /** How long a hook or `context` may take. The default is 10 seconds. */
  hookTimeoutMs?: number;
  /** `text` is what was said since the model last replied. */
  beforeModel?(
    request: HookFacts<Context> & { messages: LanguageModelV3Prompt; text: string },
  ): HookResult<{ deny: string }>;
  beforeTool?(call: HookFacts<Context> & CallOf<Tool>): HookResult<ToolVerdict>;
  afterTool?(
    call: HookFacts<Context> & CallOf<Tool> & { output: string; isError: boolean },
  ): HookResult<{ output: unknown }>;
}

/** Any agent, whatever its tools and context. */
export interface AnyAgent<Output = unknown> {
  name: string;
  output?: Schema<Output>;
  run?: never;
}

const Definition = z.strictObject({
  name: ToolName,
  description: z.string().min(1).optional(),
  model: z.union([z.string().min(1), z.looseObject({})], "must be a model's name or an AI SDK model").optional(),
  instructions: z.union([z.string(), Callback], "must be a string or a function").optional(),
  tools: z.array(z.union([z.string(), z.looseObject({})], "must be a tool, an agent or a name")).optional(),
  output: AnySchema.optional(),
  context: Callback.optional(),
  hookTimeoutMs: z.number().positive().optional(),
  beforeModel: Callback.optional(),
  beforeTool: Callback.optional(),
  afterTool: Callback.optional(),
});

/** An agent as the runtime reads it. */
export type CheckedAgent = AgentDefinition<
  unknown,
  unknown,
  string | ToolDefinition | AnyAgent | Record<string, SdkTool>
>;

export function checkAgent(definition: unknown): asserts definition is CheckedAgent {
  const { name } = Object(definition);
  validate(Definition, definition, typeof name === "string" ? `agent ${name}` : "agent");
}

/** Checks an agent, and gives its hooks the types of its `context` and `tools`. */
export function defineAgent<
  Output = undefined,
  const Tool extends AgentTool = never,
  Context extends ContextFor<Tool> = ContextFor<Tool>,
  const Name extends string = string,
>(
  definition: AgentDefinition<Output, Context, Tool, Name> & Loading<Tool>,
): AgentDefinition<Output, Context, Tool, Name> & Loading<Tool> {
  checkAgent({ ...definition });
  return definition;
}

/** The agent of the CLI and the gateway. Spread it into `defineAgent` to extend it. */
export const codingAgent = {
  name: "coding",
  description: "Reads and edits files and runs commands, in a sandbox.",
  tools: ["*", "mcp__*"],
} as const satisfies AgentDefinition;
