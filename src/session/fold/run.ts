import { callId, callsOf } from "../format/calls.js";
import type { Entry, EntryOf } from "../format/events.js";
import { LIMIT_QUESTION, type OpenCall, type Pending, type Run } from "../format/state.js";

const NO_FAILURE = { failures: 0, overflows: 0, failure: undefined };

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
    failures: 0,
    overflows: 0,
    recoveries: 0,
    stopping: false,
  };
}

function changeCall(run: Run, id: string | undefined, change: Partial<OpenCall>): Run {
  return { ...run, calls: run.calls.map((call) => (call.id === id ? { ...call, ...change } : call)) };
}

function answer(run: Run, pending: Pending | undefined, entry: EntryOf<"answered">): Run {
  if (!pending) return run;
  if (pending.call === undefined && pending.tool === LIMIT_QUESTION) {
    // Sub-agents spend their ancestors' budget, so going on renews that too. More steps are no leave to spend more.
    if (entry.allow) return { ...run, steps: 0, cost: pending.args.limit === "cost" ? 0 : run.cost };
    return pending.child ? run : { ...run, stopping: true };
  }
  if (pending.child) return run;
  return changeCall(run, pending.call, { phase: entry.allow ? "allowed" : "denied", said: entry.text });
}

/** A run that is under way, after one more entry. */
export function foldRun(run: Run, pending: readonly Pending[], entry: Entry): Run | null {
  switch (entry.type) {
    case "input":
      return entry.delivery === "interrupt" ? { ...run, stopping: true } : run;
    case "delivered":
      return { ...run, inputs: [...run.inputs, entry.input], replied: false, replyTo: run.replyTo ?? entry.replyTo };
    case "reply": {
      const calls = callsOf(entry.parts).map((_, at): OpenCall => ({ id: callId(entry.seq, at), phase: "new" }));
      const spent = { steps: run.steps + 1, cost: run.cost + entry.usage.cost };
      return { ...run, ...spent, ...NO_FAILURE, calls, replied: calls.length === 0, recoveries: 0 };
    }
    case "spent":
      return { ...run, cost: run.cost + entry.usage.cost };
    case "model_failed": {
      const overflows = run.overflows + (entry.failure.kind === "overflow" ? 1 : 0);
      return {
        ...run,
        failures: run.failures + 1,
        overflows,
        failure: { ...entry.failure, at: entry.at },
        recoveries: 0,
      };
    }
    case "set_aside":
    case "compacted":
      return { ...run, failure: undefined };
    case "configured":
      // Another model deserves a try at once.
      return entry.model === undefined ? run : { ...run, ...NO_FAILURE };
    case "call_started":
      return changeCall(run, entry.call, { phase: "started" });
    case "call_deferred":
      return changeCall(run, entry.call, { phase: "deferred", child: entry.child, deadline: entry.deadline });
    case "call_finished": {
      const recoveries = entry.status === "interrupted" ? run.recoveries : 0;
      return { ...run, calls: run.calls.filter((call) => call.id !== entry.call), recoveries };
    }
    case "asked":
      return entry.pending.child ? run : changeCall(run, entry.pending.call, { phase: "asked", basis: entry.basis });
    case "answered":
      return answer(
        run,
        pending.find(({ id }) => id === entry.id),
        entry,
      );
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
