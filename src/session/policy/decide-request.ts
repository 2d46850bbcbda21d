import { budgetFor, planCut } from "../context/compaction.js";
import { filesOf } from "../context/media.js";
import { pruningPoint } from "../context/prune.js";
import { requestTokens } from "../context/tokens.js";
import { type Context, type Item, LIMIT_QUESTION, type Run, type State } from "../format/state.js";
import { pendingId } from "./decide-calls.js";
import { type Decision, fail, type PreparedRun, type RuntimeState, record } from "./decision.js";
import { afterTransient, failOrDropFallback } from "./outage.js";
import { afterUnusable, withoutProgress } from "./progress.js";

const SUMMARY_ATTEMPTS = 2;
/** A provider's count can be far above ours, so each overflow halves the budget once more. */
const MOST_OVERFLOWS = 4;
const AFTER_REFUSAL = "That turn is left out of later requests. Put it another way, or ask another model.";

/** Undefined when there is nothing to summarise. */
export function compact(state: State, prepared: PreparedRun, budget: number): Decision | undefined {
  const { requested = false, attempts = 0 } = state.header.compaction ?? {};
  const cut = planCut(state, prepared.tools, budget, requested);
  const useModel = attempts < SUMMARY_ATTEMPTS && prepared.refusal === undefined;
  return cut.summarised.length > 0 ? { kind: "compact", cut, useModel } : undefined;
}

function canSetAside({ items, mediaFrom, reasoningFrom }: Context, what: "media" | "reasoning"): boolean {
  if (what === "media") return items.some((item) => item.seq >= mediaFrom && filesOf(item).length > 0);
  return items.some((item) => item.seq >= reasoningFrom && item.kind === "reply");
}

/** Undefined when the model should simply be called again. */
function afterFailure(state: State, run: Run, runtime: RuntimeState, prepared: PreparedRun): Decision | undefined {
  const { failure } = run;
  switch (failure?.kind) {
    case undefined:
      return undefined;
    case "transient":
      return afterTransient(state, run, failure, runtime);
    case "unusable":
      return afterUnusable(state.context, run, failure.message, runtime.limits.modelRetries);
    case "overflow": {
      const size = Math.min(
        requestTokens(state.context, prepared.tools),
        budgetFor(state, prepared.tools, prepared.capacity),
      );
      const smaller = run.overflows <= MOST_OVERFLOWS && compact(state, prepared, run.overflows > 1 ? size / 2 : size);
      return smaller || fail(`${failure.message} Set PERDURE_CONTEXT_WINDOW to the model's real window.`);
    }
    case "media":
    case "reasoning":
      if (!canSetAside(state.context, failure.kind)) return fail(failure.message);
      return record({ type: "set_aside", what: failure.kind });
    case "auth":
    case "rejected":
      return failOrDropFallback(state.header, run, failure.message);
    case "refused":
      return fail(failure.guardrail ? failure.message : `${failure.message} ${AFTER_REFUSAL}`);
  }
}

function atLimit({ header }: State, run: Run, runtime: RuntimeState, { cost }: PreparedRun): Decision | undefined {
  const overCost = cost.limit !== undefined && cost.spent >= cost.limit;
  if (!overCost && run.steps < runtime.limits.steps) return undefined;
  const reached = overCost
    ? `has cost $${cost.spent.toFixed(2)}, and its limit is $${cost.limit}`
    : `has reached its limit of ${runtime.limits.steps} steps`;
  const args = { question: `This run ${reached}. Go on?`, options: ["yes", "no"], limit: overCost ? "cost" : "steps" };
  const id = pendingId(header.id, `limit/${header.head}`);
  return { kind: "ask", pending: { id, kind: "question", tool: LIMIT_QUESTION, args } };
}

function grewAfter(item: Item, seq: number): boolean {
  return item.seq >= seq || (item.kind === "reply" && item.results.some((result) => result && result.seq > seq));
}

/** Makes the context smaller by the cheapest means that is enough. */
function makeRoom(state: State, prepared: PreparedRun): Decision | undefined {
  const { context, header } = state;
  const budget = budgetFor(state, prepared.tools, prepared.capacity);
  const size = requestTokens(context, prepared.tools);
  if (size <= budget) return undefined;
  const justCompacted = context.summary !== null && !context.items.some((item) => grewAfter(item, header.base));
  if (!justCompacted) {
    const before = pruningPoint(context, size, budget);
    if (before !== undefined) return record({ type: "pruned", before });
    const summary = compact(state, prepared, budget);
    if (summary) return summary;
  }
  const { window, maxOutput } = prepared.capacity;
  if (size <= window - maxOutput) return undefined;
  return fail(
    `The instructions, tools, todos and pinned messages leave no room: the request needs about ${size} tokens, and ` +
      `the model's window is ${window}. Shorten them, or choose a model with a larger window.`,
  );
}

/** It is the model's turn, unless something must come first. */
export function decideRequest(state: State, run: Run, runtime: RuntimeState, prepared: PreparedRun): Decision {
  if (prepared.refusal !== undefined) return fail(prepared.refusal);
  return (
    afterFailure(state, run, runtime, prepared) ??
    withoutProgress(state.context, run) ??
    atLimit(state, run, runtime, prepared) ??
    makeRoom(state, prepared) ?? { kind: "generate" }
  );
}
