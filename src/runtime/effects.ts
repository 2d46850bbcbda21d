import type { Model, ModelOutcome, ModelRequest } from "../model/model.js";
import type { Header } from "../session/format/state.js";
import type { Deferral, RunContext, Tool, ToolResult } from "../tools/tool.js";

export interface ModelCall {
  /** Undefined for a conversation that its caller holds. */
  header: Header | undefined;
  purpose: "reply" | "summary";
  model: Model;
  request: ModelRequest;
}

export interface ToolCall {
  tool: Tool;
  args: unknown;
  context: RunContext;
  /** Stands in for the result of a tool that is left unfinished, as at a wait. */
  halted: Promise<ToolResult | Deferral>;
}

/** A durable step that really runs. One whose value is stored is no effect. */
export interface StepCall {
  header: Header;
  /** The id of the tool's call. */
  call: string;
  name: string;
  idempotencyKey: string;
  run(idempotencyKey: string): Promise<unknown>;
}

/** The things that a session does to the outside world. */
export interface Effects {
  model(call: ModelCall): Promise<ModelOutcome>;
  tool(call: ToolCall): Promise<ToolResult | Deferral>;
  step(call: StepCall): Promise<unknown>;
}

/** A link around effects. It may watch a call, change it or its result, or answer without calling `next`. */
export interface Interceptor {
  model?(call: ModelCall, next: Effects["model"]): ReturnType<Effects["model"]>;
  tool?(call: ToolCall, next: Effects["tool"]): ReturnType<Effects["tool"]>;
  step?(call: StepCall, next: Effects["step"]): ReturnType<Effects["step"]>;
}

const DIRECT: Effects = {
  model: ({ model, request }) => model.generate(request),
  tool: async ({ tool, args, context, halted }) => Promise.race([tool.run(args, context), halted]),
  step: ({ run, idempotencyKey }) => run(idempotencyKey),
};

/** The first interceptor is the outermost. */
export function chain(interceptors: readonly Interceptor[] = []): Effects {
  return interceptors.reduceRight<Effects>(
    (next, link) => ({
      model: async (call) => (link.model ? link.model(call, next.model) : next.model(call)),
      tool: async (call) => (link.tool ? link.tool(call, next.tool) : next.tool(call)),
      step: async (call) => (link.step ? link.step(call, next.step) : next.step(call)),
    }),
    DIRECT,
  );
}
