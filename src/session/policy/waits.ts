import { type Also, toAncestors } from "../family.js";
import type { SessionEvent } from "../format/events.js";
import type { Header, OpenCall } from "../format/state.js";

export function isSuspended({ phase }: OpenCall): boolean {
  return phase === "suspended";
}

/** When a suspended call's first sleep or timeout ends. */
export function resumeAt(call: OpenCall): number | undefined {
  const deadlines = isSuspended(call) ? (call.waits ?? []).flatMap(({ deadline }) => deadline ?? []) : [];
  return deadlines.length > 0 ? Math.min(...deadlines) : undefined;
}

/** Whether a wait's time is up, in this session or a sub-agent, though no runtime has yet noticed. */
export function isOverdue({ run, pending }: Header, now: number): boolean {
  const timedOut = pending.some(({ kind, args }) => kind === "event" && Date.parse(String(args.timeoutAt)) <= now);
  return timedOut || (run?.calls ?? []).some((call) => (resumeAt(call) ?? Infinity) <= now);
}

/** Makes a suspended call run again, and takes its waits out of what the session and its ancestors show. */
export function resumption(header: Header, call: string): { events: SessionEvent[]; also: Also } {
  const withdrawn = header.pending
    .filter((pending) => pending.call === call && !pending.child)
    .map(({ id }): SessionEvent => ({ type: "withdrawn", id }));
  return { events: [{ type: "call_resumed", call }, ...withdrawn], also: toAncestors(header, withdrawn) };
}
