import type { Point } from "../../src/api/views.js";

export interface TreeRow {
  point: Point;
  /** The column of its dot. The current branch has the first. */
  lane: number;
  /** The columns with a line at the row's top, and at its bottom. */
  above: number[];
  below: number[];
  /** The columns whose branches began at this point. */
  joining: number[];
}

/** Lays points out newest first, as a commit graph does. Each column waits for the parent of its last point. */
export function rowsOf(points: readonly Point[]): TreeRow[] {
  const waiting: (number | null)[] = [];
  const used = (): number[] => waiting.flatMap((seq, lane) => (seq === null ? [] : lane));
  return points.toReversed().map((point) => {
    const above = used();
    const [first, ...joining] = above.filter((lane) => waiting[lane] === point.seq);
    const free = waiting.indexOf(null);
    const lane = first ?? (free < 0 ? waiting.length : free);
    for (const ended of joining) waiting[ended] = null;
    waiting[lane] = point.parent;
    return { point, lane, above, below: used(), joining };
  });
}
