import type { EntryOf } from "../../session/format/events.js";
import type { Interceptor } from "../effects.js";
import type { SpanOptions, Spans } from "./spans.js";

/** Where every copy of OpenTelemetry's API keeps what was registered. Looking here spares other programs loading it. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

export interface Tracing {
  link: Interceptor;
  /** Ends the span of a session's run. With no `ending`, the run waits or leaves this process. */
  close(session: string, ending?: EntryOf<"run_ended">): Promise<void> | undefined;
}

/** It does nothing until the program registers an SDK, which it may do at any time. */
export function createTracing(options: SpanOptions): Tracing {
  let loading: Promise<Spans> | undefined;
  function spans(): Promise<Spans> | undefined {
    if (!Reflect.get(globalThis, REGISTRY)?.trace) return undefined;
    loading ??= import("./spans.js").then(({ Spans }) => new Spans(options));
    return loading;
  }
  return {
    link: {
      model: (call, next) => spans()?.then((loaded) => loaded.model(call, next)) ?? next(call),
      tool: (call, next) => spans()?.then((loaded) => loaded.tool(call, next)) ?? next(call),
      step: (call, next) => spans()?.then((loaded) => loaded.step(call, next)) ?? next(call),
    },
    close: (session, ending) => loading?.then((loaded) => loaded.close(session, ending)),
  };
}
