import type { Header, Run, Waiting } from "../format/state.js";

export type Status = "idle" | "running" | "waiting" | "failed";

/** The owner's message that arrived after something became pending, and so settles it. */
export function settlingInput(header: Header): Waiting | undefined {
  const [oldest] = header.pending;
  return oldest && header.inbox.find((input) => input.fromOwner && input.seq > oldest.seq);
}

/** The run can do nothing until a person, a caller or a sub-agent does. */
export function isBlocked(header: Header): boolean {
  const { run } = header;
  if (!run || run.stopping || settlingInput(header)) return false;
  if (header.pending.some((pending) => !pending.child)) return true;
  return run.calls.length > 0 && run.calls.every((call) => call.phase === "deferred");
}

export function statusOf(header: Header): Status {
  if (header.compaction?.requested || header.exec !== undefined) return "running";
  if (!header.run) return header.inbox.length > 0 ? "running" : header.last?.outcome === "failed" ? "failed" : "idle";
  if (!isBlocked(header)) return "running";
  return header.pending.length > 0 || header.run.calls.some((call) => !call.child) ? "waiting" : "running";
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
  if (run && isBlocked(header)) times.push(...run.calls.flatMap((call) => call.deadline ?? []));
  else if (run) times.push(run.stopping ? AT_ONCE : (retryAt(run) ?? AT_ONCE));
  else if (header.inbox.length > 0) times.push(AT_ONCE);
  return times.length > 0 ? Math.min(...times) : null;
}

/** When a session that nobody holds needs a runtime. A task with no holder has died, which must be reported. */
export function dueAt(header: Header): number | null {
  const at = header.tasks.length > 0 ? AT_ONCE : nextStepAt(header);
  return at === AT_ONCE ? header.updatedAt : at;
}
