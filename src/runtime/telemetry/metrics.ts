import { Outcome } from "../../session/format/state.js";
import type { Interceptor } from "../effects.js";
import { Metric } from "./series.js";

export interface Metrics {
  link: Interceptor;
  runEnded(outcome: Outcome): void;
  /** All of this process's, for Prometheus. */
  text(awakeSessions: number): string;
}

/** Observes how long `work` takes, under `name` and what `outcomeOf` says of its value. */
async function timed<T>(
  metric: Metric,
  name: string,
  work: () => Promise<T>,
  outcomeOf: (value: T) => string,
): Promise<T> {
  const began = performance.now();
  let outcome = "error";
  try {
    const value = await work();
    outcome = outcomeOf(value);
    return value;
  } finally {
    metric.add((performance.now() - began) / 1000, name, outcome);
  }
}

export function createMetrics(): Metrics {
  const runs = new Metric("perdure_runs_total", "counter", "Runs that ended.", ["outcome"]);
  const models = new Metric("perdure_model_call_seconds", "histogram", "Requests to models.", ["model", "outcome"]);
  const tokens = new Metric("perdure_tokens_total", "counter", "Tokens. The cache's are part of the input.", [
    "model",
    "type",
  ]);
  const cost = new Metric("perdure_cost_dollars_total", "counter", "What requests to models cost.", ["model"]);
  const tools = new Metric("perdure_tool_call_seconds", "histogram", "Tool calls, up to their result or a wait.", [
    "tool",
    "outcome",
  ]);
  const steps = new Metric("perdure_steps_total", "counter", "Durable steps that were started.");
  return {
    link: {
      model: (call, next) =>
        timed(
          models,
          call.model.id,
          () => next(call),
          (outcome) => {
            if (outcome.kind !== "reply") return outcome.kind === "failure" ? outcome.failure.kind : "aborted";
            const { id } = call.model;
            const { input, output, cacheRead, cacheWrite } = outcome.usage;
            tokens
              .add(input, id, "input")
              .add(output, id, "output")
              .add(cacheRead, id, "cache_read")
              .add(cacheWrite, id, "cache_write");
            cost.add(outcome.usage.cost, id);
            return "ok";
          },
        ),
      tool: (call, next) =>
        timed(
          tools,
          call.tool.name,
          () => next(call),
          (result) => (!("output" in result) ? "waiting" : result.isError ? "error" : "ok"),
        ),
      step(call, next) {
        steps.add(1);
        return next(call);
      },
    },
    runEnded: (outcome) => void runs.add(1, outcome),
    text(awakeSessions) {
      // A rate needs the zero from before the first event.
      for (const outcome of Outcome.options) runs.add(0, outcome);
      steps.add(0);
      const { user, system } = process.cpuUsage();
      const now = [
        new Metric("perdure_sessions_awake", "gauge", "Sessions that this process holds.").add(awakeSessions),
        new Metric("process_resident_memory_bytes", "gauge", "Resident memory.").add(process.memoryUsage.rss()),
        new Metric("process_cpu_seconds_total", "counter", "User and system CPU time.").add((user + system) / 1e6),
      ];
      return [runs, models, tokens, cost, tools, steps, ...now].map((metric) => metric.text()).join("");
    },
  };
}
