import { awaitedChildren } from "../family.js";
import type { Header } from "../format/state.js";
import { retryAt } from "./status.js";
import { isSuspended } from "./waits.js";

/** A shorter pause is not worth closing the workspace and MCP servers. */
const SHORTEST_SLEEP_MS = 3000;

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
  if (header.tasks.length === 0 && header.run?.calls.some(isSuspended)) {
    const endsSoon = until !== null && until - since <= (hasWaker ? SHORTEST_SLEEP_MS : idleMs);
    return endsSoon ? until + SHORTEST_SLEEP_MS : since + (hasJobs ? idleMs : 0);
  }
  if (header.tasks.length > 0 || (!hasWaker && header.run !== null && until !== null)) return Infinity;
  const pause = ((header.run && retryAt(header.run)) ?? since) - since;
  // Services stay up, or each try would start them again.
  if (pause > 0) return pause >= SHORTEST_SLEEP_MS && !hasJobs ? since : since + idleMs;
  // No person is about to write to a sub-agent, or to a session that only waits for one.
  return header.spawn || (awaitedChildren(header).length > 0 && !hasJobs) ? since : since + idleMs;
}
