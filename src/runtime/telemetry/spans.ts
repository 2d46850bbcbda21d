import {
  type Attributes,
  type Context,
  context,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { z } from "zod";
import type { Records } from "../../base/records.js";
import { parseCallId } from "../../session/format/calls.js";
import type { EntryOf } from "../../session/format/events.js";
import type { Mask } from "../../session/format/mask.js";
import type { Header } from "../../session/format/state.js";
import type { Effects, Interceptor, ModelCall, StepCall, ToolCall } from "../effects.js";
import { clipped, contentAttributes, finishReason, jsonOf, modelNames, usageAttributes } from "./gen-ai.js";

const TRACE = "trace";

/** Where a session's run began, so that it goes on in the same trace in any process. A sub-agent begins with no `run`. */
const Origin = z.object({
  run: z.number().optional(),
  traceId: z.string(),
  spanId: z.string(),
  traceFlags: z.number(),
});

export interface SpanOptions {
  records: Records;
  mask: Mask;
  /** Whether spans hold prompts, replies, arguments and results. */
  content: boolean;
}

/** One stretch of a run: from where it begins or goes on, to where it ends or waits. */
interface Stretch {
  span: Span;
  /** By call. */
  tools: Map<string, Span>;
}

function fail(span: Span, type: string, message?: string): void {
  span.setAttribute("error.type", type).setStatus({ code: SpanStatusCode.ERROR, message });
}

/** Makes the spans. It is loaded only once the program has registered an OpenTelemetry SDK. */
export class Spans implements Interceptor {
  readonly #stretches = new Map<string, Promise<Stretch>>();

  constructor(private readonly options: SpanOptions) {}

  async model(call: ModelCall, next: Effects["model"]): ReturnType<Effects["model"]> {
    const { header, purpose } = call;
    const { provider, model } = modelNames(call.model.id);
    const parent = header && (await this.#stretchOf(header))?.span;
    const attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": provider,
      "gen_ai.request.model": model,
      "gen_ai.conversation.id": header?.id,
      "perdure.purpose": purpose,
    };
    return this.#within(`chat ${model}`, SpanKind.CLIENT, attributes, parent, async (span) => {
      const outcome = await next(call);
      if (outcome.kind === "reply")
        span.setAttributes({
          ...usageAttributes(outcome.usage),
          "gen_ai.response.finish_reasons": [finishReason(outcome.finish)],
        });
      if (outcome.kind === "failure") fail(span, outcome.failure.kind, this.#told(span, outcome.failure.message));
      if (this.#shows(span)) span.setAttributes(contentAttributes(call, outcome, this.options.mask));
      return outcome;
    });
  }

  async tool(call: ToolCall, next: Effects["tool"]): ReturnType<Effects["tool"]> {
    const { tool, args } = call;
    const { header, idempotencyKey } = call.context;
    const stretch = await this.#stretchOf(header);
    const attributes = {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": tool.name,
      "gen_ai.tool.type": "function",
      "gen_ai.tool.call.id": idempotencyKey,
      "gen_ai.conversation.id": header.id,
    };
    return this.#within(`execute_tool ${tool.name}`, SpanKind.INTERNAL, attributes, stretch?.span, async (span) => {
      if (this.#shows(span)) span.setAttribute("gen_ai.tool.call.arguments", jsonOf(args, this.options.mask));
      stretch?.tools.set(idempotencyKey, span);
      const result = await next(call).finally(() => stretch?.tools.delete(idempotencyKey));
      if ("child" in result) await this.#remember(span, result.child, header.id);
      else if (!("output" in result)) span.setAttribute("perdure.suspended", true);
      else if (result.isError) fail(span, "tool_error", this.#told(span, result.output));
      else span.setAttributes({ "gen_ai.tool.call.result": this.#told(span, result.output) });
      return result;
    });
  }

  async step(call: StepCall, next: Effects["step"]): ReturnType<Effects["step"]> {
    const { header } = call;
    const { reply, position } = parseCallId(call.call);
    const name = this.options.mask(call.name);
    const parent = (await this.#stretches.get(header.id))?.tools.get(`${header.id}:${reply}:${position}`);
    const attributes = { "perdure.step.name": name, "gen_ai.conversation.id": header.id };
    return this.#within(`step ${name}`, SpanKind.INTERNAL, attributes, parent, () => next(call));
  }

  /** With no `ending`, the run waits, or goes on elsewhere. */
  async close(session: string, ending?: EntryOf<"run_ended">): Promise<void> {
    const open = this.#stretches.get(session);
    this.#stretches.delete(session);
    const span = (await open)?.span;
    if (!span) return;
    span.setAttribute("perdure.run.outcome", ending?.outcome ?? "waiting");
    if (ending?.usage) span.setAttributes(usageAttributes(ending.usage));
    if (ending?.outcome === "failed") fail(span, "run_failed", this.#told(span, ending.error ?? ""));
    span.end();
  }

  #shows(span: Span): boolean {
    return this.options.content && span.isRecording();
  }

  /** Errors count as content, since they quote it. */
  #told(span: Span, text: string): string | undefined {
    return this.#shows(span) ? clipped(text, this.options.mask) : undefined;
  }

  async #within<T>(
    name: string,
    kind: SpanKind,
    attributes: Attributes,
    parent: Span | undefined,
    work: (span: Span) => Promise<T>,
  ): Promise<T> {
    const above = parent ? trace.setSpan(context.active(), parent) : context.active();
    const span = trace.getTracer("perdure").startSpan(name, { kind, attributes }, above);
    try {
      return await context.with(trace.setSpan(above, span), () => work(span));
    } catch (error) {
      const thrown = error instanceof Error ? error : { name: "_OTHER", message: "" };
      fail(span, thrown.name, this.#told(span, thrown.message));
      throw error;
    } finally {
      span.end();
    }
  }

  #stretchOf(header: Header): Promise<Stretch> | undefined {
    if (!header.run) return undefined;
    const stretch = this.#stretches.get(header.id) ?? this.#begin(header, header.run.id, context.active());
    this.#stretches.set(header.id, stretch);
    return stretch;
  }

  async #begin({ id, agent, model }: Header, run: number, active: Context): Promise<Stretch> {
    const stored = Origin.safeParse((await this.options.records.get(TRACE, id).catch(() => undefined))?.value).data;
    const origin = (stored?.run ?? run) === run ? stored : undefined;
    const names = modelNames(model);
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": agent,
      "gen_ai.provider.name": names.provider,
      "gen_ai.request.model": names.model,
      "gen_ai.conversation.id": id,
      "perdure.run.id": run,
      "perdure.run.resumed": origin?.run !== undefined,
    };
    const above = origin ? trace.setSpanContext(ROOT_CONTEXT, { ...origin, isRemote: true }) : active;
    const span = trace
      .getTracer("perdure")
      .startSpan(agent ? `invoke_agent ${agent}` : "invoke_agent", { attributes }, above);
    if (origin?.run === undefined) await this.#remember(span, id, id, run);
    return { span, tools: new Map() };
  }

  /** A trace is not worth a run, so a store that refuses this costs only the link. */
  async #remember(span: Span, key: string, session: string, run?: number): Promise<void> {
    if (!span.isRecording()) return;
    const { traceId, spanId, traceFlags } = span.spanContext();
    await this.options.records.put(TRACE, key, { run, traceId, spanId, traceFlags }, { session }).catch(() => false);
  }
}
