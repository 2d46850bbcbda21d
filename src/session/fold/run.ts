import { callId, callsOf } from "../format/calls.js";
import { addUsage, NO_USAGE } from "../format/content.js";
import type { Entry, EntryOf } from "../format/events.js";
import { LIMIT_QUESTION, type OpenCall, type Pending, type Run } from "../format/state.js";
import { foldDurable } from "./waits.js";

const NO_FAILURE = { failures: 0, overflows: 0, failure: undefined, unusable: undefined, outage: undefined };

export function beginRun(entry: EntryOf<"input" | "delivered">): Run {
  return {
    id: entry.seq,
    inputs: [entry.type === "input" ? entry.seq : entry.input],
    replyTo: entry.replyTo,
    schedule: entry.source.kind === "schedule" ? entry.source.name : undefined,
    calls: [],
    replied: false,
    steps: 0,
    cost: 0,
    recoveries: 0,
    stopping: false,
    // With the fields that a reply sets, a run keeps one shape, which V8 copies far sooner.
    usage: undefined,
    pieces: undefined,
    fallback: undefined,
    ...NO_FAILURE,
  };
}

function changeCall(run: Run, id: string | undefined, change: Partial<OpenCall>): Run {
  return { ...run, calls: run.calls.map((call) => (call.id === id ? { ...call, ...change } : call)) };
}

function answer(run: Run, asked: readonly Pending[], entry: EntryOf<"answered">): Run {
  const pending = asked.find(({ id }) => id === entry.id);
  if (!pending) return run;
  if (pending.call === undefined && pending.tool === LIMIT_QUESTION) {
    // Sub-agents spend their ancestors' budget, so going on renews that too. More steps are no leave to spend more.
    // The time that the person took is no part of an outage.
    if (entry.allow) return { ...run, steps: 0, cost: pending.args.limit === "cost" ? 0 : run.cost, outage: undefined };
    return pending.child ? run : { ...run, stopping: true, atLimit: String(pending.args.limit) };
  }
  if (pending.child) return run;
  return changeCall(run, pending.call, { phase: entry.allow ? "allowed" : "denied", said: entry.text });
}

function replied(run: Run, { seq, parts, usage, unfinished, forCaller }: EntryOf<"reply">): Run {
  const calls = callsOf(parts).map(
    (_, at): OpenCall => ({ id: callId(seq, at), phase: "new", ...(forCaller?.includes(at) && { forCaller: true }) }),
  );
  const pieces = unfinished ? [...(run.pieces ?? []), seq] : run.pieces;
  const next: Run = {
    ...run,
    steps: run.steps + 1,
    cost: run.cost + usage.cost,
    usage: addUsage(run.usage ?? NO_USAGE, usage),
    calls,
    replied: calls.length === 0 && !unfinished,
    pieces: calls.length === 0 ? pieces : undefined,
    fallback: run.fallback && { ...run.fallback, after: 0 },
    recoveries: 0,
  };
  return Object.assign(next, NO_FAILURE);
}

function failed(run: Run, { failure, at }: EntryOf<"model_failed">): Run {
  return {
    ...run,
    failures: run.failures + 1,
    overflows: run.overflows + (failure.kind === "overflow" ? 1 : 0),
    unusable: failure.kind === "unusable" ? (run.unusable ?? 0) + 1 : run.unusable,
    failure: { ...failure, at },
    recoveries: 0,
  };
}

/** An owner's approval from before the hook was deployed does not stand for the operator's. */
function reviewed(run: Run, { call, verdict: { kind, reason } }: EntryOf<"call_reviewed">): Run {
  if (kind === "deny") return changeCall(run, call, { verdict: kind, phase: "denied", said: reason });
  return changeCall(run, call, { verdict: kind, ...(kind === "operator" && { phase: "new" }) });
}

function afterStopHooks(run: Run, { status }: EntryOf<"stop_hooks">): Run {
  const blocks = run.stopHooks?.blocks ?? 0;
  if (status !== "blocked") return { ...run, stopHooks: { due: status === "due", blocks } };
  return { ...run, stopHooks: { due: true, blocks: blocks + 1 }, replied: false, pieces: undefined };
}

/** A run that is under way, after one more entry. */
export function foldRun(run: Run, pending: readonly Pending[], entry: Entry): Run | null {
  switch (entry.type) {
    case "input":
      return entry.delivery === "interrupt" ? { ...run, stopping: true } : run;
    case "delivered":
      return { ...run, inputs: [...run.inputs, entry.input], replied: false, replyTo: run.replyTo ?? entry.replyTo };
    case "reply":
      return replied(run, entry);
    case "spent":
      return { ...run, cost: run.cost + entry.usage.cost, usage: addUsage(run.usage ?? NO_USAGE, entry.usage) };
    case "model_failed":
      return failed(run, entry);
    case "retry_scheduled":
      return {
        ...run,
        outage: { since: entry.since, retryAt: entry.retryAt, until: entry.until, tries: run.failures },
      };
    case "fallback":
      return { ...run, failure: undefined, fallback: { model: entry.model, role: entry.role, after: run.failures } };
    case "set_aside":
    case "compacted":
      return { ...run, failure: undefined };
    case "configured":
      // Another model deserves a try at once.
      return entry.model === undefined ? run : { ...run, ...NO_FAILURE, fallback: undefined };
    case "result_requested":
      return { ...run, replied: false, reminders: (run.reminders ?? 0) + 1, pieces: undefined };
    case "stop_hooks":
      return afterStopHooks(run, entry);
    case "result_given":
      return { ...run, replied: true, result: entry.result };
    case "call_reviewed":
      return reviewed(run, entry);
    case "call_started":
      return changeCall(run, entry.call, { phase: "started" });
    case "call_deferred":
      return changeCall(run, entry.call, { phase: "deferred", child: entry.child, deadline: entry.deadline });
    case "call_finished": {
      const recoveries = entry.status === "interrupted" ? run.recoveries : 0;
      return { ...run, calls: run.calls.filter((call) => call.id !== entry.call), recoveries };
    }
    case "step_finished":
    case "round_ended":
    case "wait_started":
    case "wait_ended":
    case "call_suspended":
    case "call_resumed":
      return foldDurable(run, entry);
    case "asked":
      if (entry.pending.kind === "event") return run;
      return entry.pending.child
        ? run
        : changeCall(run, entry.pending.call, { phase: "asked", basis: entry.basis, progress: entry.progress });
    case "answered":
      return answer(run, pending, entry);
    case "recovered":
      return { ...run, recoveries: run.recoveries + 1 };
    case "cancel_requested":
      return { ...run, stopping: true };
    case "run_ended":
      return null;
    default:
      return run;
  }
}
