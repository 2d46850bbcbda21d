import type { Model, ModelOutcome, ModelRequest } from "../model/model.js";
import type { Header } from "../session/format/state.js";
import type { Deferral, Tool, ToolContext, ToolResult } from "../tools/tool.js";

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
  context: ToolContext;
}

/** The two things that a session does to the outside world. */
export interface Effects {
  model(call: ModelCall): Promise<ModelOutcome>;
  tool(call: ToolCall): Promise<ToolResult | Deferral>;
}

/** A link around effects. It may watch a call, change it or its result, or answer without calling `next`. */
export interface Interceptor {
  model?(call: ModelCall, next: Effects["model"]): ReturnType<Effects["model"]>;
  tool?(call: ToolCall, next: Effects["tool"]): ReturnType<Effects["tool"]>;
}

const DIRECT: Effects = {
  model: ({ model, request }) => model.generate(request),
  tool: async ({ tool, args, context }) => tool.run(args, context),
};

/** The first interceptor is the outermost. */
export function chain(interceptors: readonly Interceptor[] = []): Effects {
  return interceptors.reduceRight<Effects>(
    (next, link) => ({
      model: async (call) => (link.model ? link.model(call, next.model) : next.model(call)),
      tool: async (call) => (link.tool ? link.tool(call, next.tool) : next.tool(call)),
    }),
    DIRECT,
  );
}
