import type { Stats } from "node:fs";

/** What changes when a file does. Unlike mtime, ctime can't be set back. */
export type Stamp = Pick<Stats, "ctimeMs" | "mtimeMs" | "size" | "ino">;

/** Undefined for a file so fresh that a second write could fall in the same tick of the file system's clock. */
export function stampOf({ ctimeMs, mtimeMs, size, ino }: Stamp, readAfter: number): Stamp | undefined {
  const tickMs = ctimeMs % 1000 === 0 ? 2000 : 20;
  return ctimeMs < readAfter - tickMs ? { ctimeMs, mtimeMs, size, ino } : undefined;
}

export function isUnchanged(stamp: Stamp | undefined, stats: Stats): boolean {
  return (
    stamp !== undefined &&
    stamp.ctimeMs === stats.ctimeMs &&
    stamp.mtimeMs === stats.mtimeMs &&
    stamp.size === stats.size &&
    stamp.ino === stats.ino
  );
}
