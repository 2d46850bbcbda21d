import { budgetOf } from "../context/tokens.js";
import type { Delivery, Header, Run, State, Waiting } from "../format/state.js";
import { closeCall, decideCall } from "./decide-calls.js";
import { compact, decideRequest } from "./decide-request.js";
import type { Decision, Facts } from "./decision.js";
import { isBlocked, nextStepAt, settlingInput } from "./status.js";

const PREPARE: Decision = { kind: "prepare" };

/** What has happened outside the conversation, and must enter the log first. */
function news(header: Header, facts: Facts): Decision | undefined {
  if (header.exec !== undefined) return { kind: "report_exec", command: header.exec };
  const name = header.tasks.find((task) => !facts.liveTasks.has(task));
  if (name !== undefined) return { kind: "report_task", name };
  const schedule = header.schedules.find(({ paused, nextAt }) => !paused && nextAt <= facts.now);
  return schedule && { kind: "fire", schedule };
}

function ending(run: Run, facts: Facts): Decision | undefined {
  if (!run.stopping && run.recoveries <= facts.limits.recoveries) return undefined;
  const [open] = run.calls;
  if (open) return closeCall(open);
  if (run.stopping) return { kind: "end", outcome: "cancelled" };
  const error = `The process died ${run.recoveries} times at the same step, so the run was given up. Send a message to go on.`;
  return { kind: "end", outcome: "failed", error };
}

function requestedCompaction(state: State, { equipment }: Facts): Decision | undefined {
  if (!state.header.compaction?.requested) return undefined;
  if (!equipment) return PREPARE;
  const skip: Decision = { kind: "record", events: [{ type: "compaction_skipped" }] };
  return compact(state, equipment, budgetOf(equipment.capacity)) ?? skip;
}

function duringRun(state: State, run: Run, facts: Facts): Decision {
  const { header } = state;
  const [pending] = header.pending;
  const settling = settlingInput(header);
  if (pending && settling) return { kind: "settle", pending, input: settling.seq };
  const late = run.calls.find(({ deadline }) => deadline !== undefined && deadline <= facts.now);
  if (late)
    return { kind: "abandon", call: late, status: "error", output: "The sub-agent ran out of time and was stopped." };
  if (isBlocked(header)) return requestedCompaction(state, facts) ?? { kind: "wait", until: nextStepAt(header) };
  if (run.replied) return { kind: "end", outcome: "completed" };
  const calls = run.calls.filter(({ phase }) => phase !== "deferred");
  const steer = calls.length === 0 && header.inbox.find(({ delivery }) => delivery === "steer");
  if (steer) return { kind: "deliver", input: steer.seq };
  if (!facts.equipment) return PREPARE;
  if (calls[0]) return decideCall(state, calls[0], calls, facts.equipment.plans);
  return requestedCompaction(state, facts) ?? decideRequest(state, run, facts, facts.equipment);
}

/** The input that begins the next run. A steer that came too late for its run still goes before what was queued. */
export function nextInput({ inbox }: Header): Waiting | undefined {
  const first = (wanted: Delivery): Waiting | undefined => inbox.find(({ delivery }) => delivery === wanted);
  return first("interrupt") ?? first("steer") ?? inbox[0];
}

function betweenRuns(state: State, facts: Facts): Decision {
  const next = nextInput(state.header);
  const step: Decision = next
    ? { kind: "deliver", input: next.seq }
    : { kind: "wait", until: nextStepAt(state.header) };
  return requestedCompaction(state, facts) ?? step;
}

/** The one next step. A process that has just started decides exactly as one that never stopped. */
export function decide(state: State, facts: Facts): Decision {
  const { run } = state.header;
  return (
    news(state.header, facts) ??
    (run ? (ending(run, facts) ?? duringRun(state, run, facts)) : betweenRuns(state, facts))
  );
}
