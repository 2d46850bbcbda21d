import { PerdureError } from "../base/errors.js";
import type { Entry, SessionEvent } from "../session/format/events.js";
import { damaged } from "./errors.js";
import type { ReadRange } from "./store.js";

/** Selects the last entry up to `seq` at which a fold can start. */
export function lastBase(seq: number): ReadRange {
  return { types: ["compacted", "cleared", "rewound"], before: seq + 1, newestFirst: true, limit: 1 };
}

/** The entries that one log stores: those after `after`, up to and including `through`. */
export interface Segment {
  log: number;
  after: number;
  through: number;
}

/** A session's whole history, oldest segment first. The last is its own log. */
export type Lineage = readonly Segment[];

/** The parts of a lineage that a range covers, in the order in which to read them. */
export function segmentsFor(lineage: Lineage, range: ReadRange): Segment[] {
  const segments = lineage
    .map(({ log, after, through }) => ({
      log,
      after: Math.max(after, range.after ?? 0),
      through: Math.min(through, (range.before ?? Infinity) - 1),
    }))
    .filter(({ after, through }) => after < through);
  return range.newestFirst ? segments.reverse() : segments;
}

/** The log that stores the entry at `seq`. A fork points there, which may be further up than its parent. */
export function logHolding(lineage: Lineage, seq: number, session: string): number {
  const segment = lineage.find(({ after, through }) => after < seq && seq <= through);
  if (!segment) throw new PerdureError("invalid", `The session ${session} has no entry ${seq} to fork from.`);
  return segment.log;
}

export function parentOf(events: readonly SessionEvent[]): string {
  const [first] = events;
  if (first?.type !== "forked") throw new Error("A fork must begin with `forked`.");
  return first.parent;
}

/** Logs have no gaps, so a read that is short of an entry has met damage. */
export function checkComplete(entries: readonly Entry[], lineage: Lineage, range: ReadRange, session: string): void {
  if (range.types) return;
  const segments = segmentsFor(lineage, range);
  const stored = segments.reduce((sum, { after, through }) => sum + through - after, 0);
  const first = (range.newestFirst ? segments[0]?.through : (segments[0]?.after ?? 0) + 1) ?? 0;
  const inOrder = entries.every(({ seq }, index) => seq === (range.newestFirst ? first - index : first + index));
  if (!inOrder || entries.length < Math.min(stored, range.limit ?? Infinity)) throw damaged(`The log of ${session}`);
}
