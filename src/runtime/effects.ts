import type { Model, ModelOutcome, ModelRequest } from "../model/model.js";
import type { SessionEvent } from "../session/format/events.js";
import type { Header, Verdict } from "../session/format/state.js";
import type { Deferral, RunContext, Tool, ToolContext, ToolResult } from "../tools/tool.js";

export interface ModelCall {
  /** Undefined for a conversation that its caller holds. */
  header: Header | undefined;
  purpose: "reply" | "summary";
  model: Model;
  request: ModelRequest;
  /** For a reply: what the agent's `context` loaded, and the text of the inputs since the last reply. */
  agentContext?: unknown;
  said?: string;
}

export interface ToolCall {
  tool: Tool;
  args: unknown;
  context: RunContext;
  /** Stands in for the result of a tool that is left unfinished, as at a wait. */
  halted: Promise<ToolResult | Deferral>;
}

export type CallToReview = Pick<ToolCall, "tool" | "args"> & { context: ToolContext };

/** A durable step that really runs. One whose value is stored is no effect. */
export interface StepCall {
  header: Header;
  /** The id of the tool's call. */
  call: string;
  name: string;
  idempotencyKey: string;
  run(idempotencyKey: string): Promise<unknown>;
}

/** `events` are stored with the verdict. */
export type Review = Verdict & { events?: SessionEvent[] };

/** The things that a session does to the outside world. */
export interface Effects {
  model(call: ModelCall): Promise<ModelOutcome>;
  /** Whether a call may run, and who must approve it. */
  review(call: CallToReview): Promise<Review>;
  tool(call: ToolCall): Promise<ToolResult | Deferral>;
  step(call: StepCall): Promise<unknown>;
}

/** A link around effects. It may watch a call, change it or its result, or answer without calling `next`. */
export interface Interceptor {
  model?(call: ModelCall, next: Effects["model"]): ReturnType<Effects["model"]>;
  review?(call: CallToReview, next: Effects["review"]): ReturnType<Effects["review"]>;
  tool?(call: ToolCall, next: Effects["tool"]): ReturnType<Effects["tool"]>;
  step?(call: StepCall, next: Effects["step"]): ReturnType<Effects["step"]>;
}

const DIRECT: Effects = {
  model: async ({ model, request }) => model.generate(request),
  review: async () => ({ kind: "none" }),
  tool: async ({ tool, args, context, halted }) => Promise.race([tool.run(args, context), halted]),
  step: async ({ run, idempotencyKey }) => run(idempotencyKey),
};

type Effect<Call, Result> = (call: Call) => Promise<Result>;

/** A link that leaves an effect alone costs it nothing. */
function around<Call, Result>(
  link: ((call: Call, next: Effect<Call, Result>) => Promise<Result>) | undefined,
  next: Effect<Call, Result>,
): Effect<Call, Result> {
  if (!link) return next;
  return (call) => {
    try {
      return link(call, next);
    } catch (error) {
      return Promise.reject(error);
    }
  };
}

/** The first interceptor is the outermost. */
export function chain(interceptors: readonly Interceptor[] = []): Effects {
  return interceptors.reduceRight<Effects>(
    (next, link) => ({
      model: around(link.model?.bind(link), next.model),
      review: around(link.review?.bind(link), next.review),
      tool: around(link.tool?.bind(link), next.tool),
      step: around(link.step?.bind(link), next.step),
    }),
    DIRECT,
  );
}
