import { budgetFor } from "../context/compaction.js";
import type { Delivery, Header, Run, State, Waiting } from "../format/state.js";
import { abandonCall, decideCall } from "./decide-calls.js";
import { decideCutOff } from "./decide-operation.js";
import { compact, decideRequest } from "./decide-request.js";
import { type Decision, fail, type RuntimeState, record, type Step } from "./decision.js";
import { afterLastWord } from "./result.js";
import { isBlocked, nextStepAt, oldestAsked, retryAt, settlingInput } from "./status.js";
import { resumeAt } from "./waits.js";

const PREPARE: Decision = { kind: "prepare" };
const SKIP_COMPACTION: Step = record({ type: "compaction_skipped" });

/** What has happened outside the conversation, and must enter the log first. */
function news(header: Header, runtime: RuntimeState): Decision | undefined {
  const cutOff = decideCutOff(header, runtime.limits.recoveries);
  if (cutOff) return cutOff;
  const name = header.tasks.find((task) => !runtime.liveTasks.has(task));
  if (name !== undefined) return { kind: "report_task", name };
  const schedule = header.schedules.find(({ paused, nextAt }) => !paused && nextAt <= runtime.now);
  return schedule && { kind: "fire", schedule };
}

function ending(header: Header, run: Run, runtime: RuntimeState): Decision | undefined {
  if (!run.stopping && run.recoveries <= runtime.limits.recoveries) return undefined;
  const [open] = run.calls;
  if (open) return open.phase === "started" ? { kind: "report_crash", call: open.id } : abandonCall(header, open);
  if (run.stopping) return { kind: "end", outcome: "cancelled" };
  const error = `The process died ${run.recoveries} times at the same step, so the run was given up. Send a message to go on.`;
  return fail(error);
}

function requestedCompaction(state: State, { prepared }: RuntimeState): Decision | undefined {
  if (!state.header.compaction?.requested) return undefined;
  if (!prepared) return PREPARE;
  return compact(state, prepared, budgetFor(state, prepared.tools, prepared.capacity)) ?? SKIP_COMPACTION;
}

function duringRun(state: State, run: Run, runtime: RuntimeState): Decision {
  const { header } = state;
  const pending = oldestAsked(header);
  const settling = settlingInput(header);
  if (pending && settling) return { kind: "settle", pending, input: settling.seq };
  const late = run.calls.find(({ deadline }) => deadline !== undefined && deadline <= runtime.now);
  if (late)
    return { kind: "abandon", call: late, status: "error", output: "The sub-agent ran out of time and was stopped." };
  const due = run.calls.find((call) => (resumeAt(call) ?? Infinity) <= runtime.now);
  if (due) return { kind: "resume", call: due.id };
  if (isBlocked(header)) return requestedCompaction(state, runtime) ?? { kind: "wait", until: nextStepAt(header) };
  if (run.replied && run.stopHooks?.due && !run.result) return runtime.prepared ? { kind: "stop_hooks" } : PREPARE;
  if (run.replied) return afterLastWord(state, run);
  const calls = run.calls.filter(({ phase }) => phase !== "deferred" && phase !== "suspended");
  // A steer would leave the context with a refused turn, and would break an answer that is being continued.
  const takesSteer = calls.length === 0 && run.failure?.kind !== "refused" && !run.pieces;
  const steer = takesSteer && header.inbox.find(({ delivery }) => delivery === "steer");
  if (steer) return { kind: "deliver", input: steer.seq };
  if ((retryAt(run) ?? 0) > runtime.now)
    return requestedCompaction(state, runtime) ?? { kind: "wait", until: nextStepAt(header) };
  if (!runtime.prepared) return PREPARE;
  if (calls[0]) return decideCall(state, calls[0], calls, runtime.prepared.plans, runtime.checkpointed);
  return requestedCompaction(state, runtime) ?? decideRequest(state, run, runtime, runtime.prepared);
}

/** The input that begins the next run. A steer that came too late for its run still goes before what was queued. */
export function nextInput({ inbox }: Header): Waiting | undefined {
  const first = (wanted: Delivery): Waiting | undefined => inbox.find(({ delivery }) => delivery === wanted);
  return first("interrupt") ?? first("steer") ?? inbox[0];
}

function betweenRuns(state: State, runtime: RuntimeState): Decision {
  const next = nextInput(state.header);
  const step: Decision = next
    ? { kind: "deliver", input: next.seq }
    : { kind: "wait", until: nextStepAt(state.header) };
  return requestedCompaction(state, runtime) ?? step;
}

/** The one next step. A process that has just started decides exactly as one that never stopped. */
export function decide(state: State, runtime: RuntimeState): Decision {
  const { run } = state.header;
  return (
    news(state.header, runtime) ??
    (run ? (ending(state.header, run, runtime) ?? duringRun(state, run, runtime)) : betweenRuns(state, runtime))
  );
}

/** A step that threw would throw again, so its work is given up. Empty when there is none to give up. */
export function decideAfterError(header: Header, error: string): Step[] {
  const { compaction, run } = header;
  const ending = run ? [...run.calls.map((call) => abandonCall(header, call)), fail(error)] : [];
  return compaction ? [SKIP_COMPACTION, ...ending] : ending;
}
