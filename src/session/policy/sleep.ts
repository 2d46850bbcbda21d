import { awaitedChildren } from "../family.js";
import type { Header } from "../format/state.js";

interface Rest {
  since: number;
  /** When `decide` next has something to do. */
  until: number | null;
  idleMs: number;
  /** Whether something wakes a sleeping session when it is due. */
  hasWaker: boolean;
  hasJobs: boolean;
}

/** When a session with nothing to do goes to sleep. Infinity when it must stay awake. */
export function sleepAt(header: Header, { since, until, idleMs, hasWaker, hasJobs }: Rest): number {
  if (header.tasks.length > 0 || (!hasWaker && header.run !== null && until !== null)) return Infinity;
  // No person is about to write to a sub-agent, or to a session that only waits for one.
  return header.spawn || (awaitedChildren(header).length > 0 && !hasJobs) ? since : since + idleMs;
}
