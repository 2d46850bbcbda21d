import { isForOwner } from "../format/pending.js";
import type { Header, Pending, Run, Waiting } from "../format/state.js";
import { isSuspended, resumeAt } from "./waits.js";

export type Status = "idle" | "running" | "waiting" | "failed";

/** What the owner's next message would settle. */
export function oldestAsked({ pending }: Header): (Pending & { seq: number }) | undefined {
  return pending.find(isForOwner);
}

/** The owner's message that arrived after something became pending, and so settles it. */
export function settlingInput(header: Header): Waiting | undefined {
  const oldest = oldestAsked(header);
  return oldest && header.inbox.find((input) => input.fromOwner && !input.followsUp && input.seq > oldest.seq);
}

/** The run can do nothing until a person, a caller, a sub-agent or an event does. */
export function isBlocked(header: Header): boolean {
  const { run } = header;
  if (!run || run.stopping || settlingInput(header)) return false;
  if (header.pending.some((pending) => !pending.child && pending.kind !== "event")) return true;
  // Later calls wait behind a suspended one. Those that began beside it go on.
  if (run.calls.some(isSuspended)) return !run.calls.some(({ phase }) => phase === "started" || phase === "resumed");
  return run.calls.length > 0 && run.calls.every((call) => call.phase === "deferred");
}

export function statusOf(header: Header): Status {
  if (header.compaction?.requested || header.exec !== undefined) return "running";
  if (!header.run) return header.inbox.length > 0 ? "running" : header.last?.outcome === "failed" ? "failed" : "idle";
  if (!isBlocked(header)) return "running";
  const awaitsCaller = header.run.calls.some(({ phase, child }) => phase === "deferred" && !child);
  return header.pending.length > 0 || awaitsCaller ? "waiting" : "running";
}

/** When the model is called again, for a run that is waiting out an outage. */
export function retryAt({ failure, failures, outage }: Run): number | undefined {
  return failure && outage?.tries === failures ? outage.retryAt : undefined;
}

const AT_ONCE = 0;

/** When `decide` next has something to do: 0 for at once, null for never unless something arrives. */
export function nextStepAt(header: Header): number | null {
  const { run } = header;
  if (header.compaction?.requested || header.exec !== undefined) return AT_ONCE;
  const times = header.schedules.flatMap((schedule) => (schedule.paused ? [] : [schedule.nextAt]));
  if (run && isBlocked(header)) times.push(...run.calls.flatMap((call) => call.deadline ?? resumeAt(call) ?? []));
  else if (run) times.push(run.stopping ? AT_ONCE : (retryAt(run) ?? AT_ONCE));
  else if (header.inbox.length > 0) times.push(AT_ONCE);
  return times.length > 0 ? Math.min(...times) : null;
}

/** When a session that nobody holds needs a runtime. A task with no holder has died, which must be reported. */
export function dueAt(header: Header): number | null {
  const at = header.tasks.length > 0 ? AT_ONCE : nextStepAt(header);
  return at === AT_ONCE ? header.updatedAt : at;
}
