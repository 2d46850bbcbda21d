// A git tree knows only the run bit. So the root of a snapshot lists the paths that are less open than usual.
import type { Stats } from "node:fs";
import type { RawPath } from "./raw-path.js";

/** The list's entry in the root tree. It is longer than file systems allow, so no file can have this name. */
export const PERMISSIONS_NAME: RawPath = ".permissions".padEnd(256, "-");

/** The bits of a path that the list leaves out. */
export function usualBits(runsOrIsFolder: boolean): number {
  return runsOrIsFolder ? 0o755 : 0o644;
}

/** Undefined for a path that is at least as open as usual. A folder's owner keeps all rights, to fill and remove it. */
export function restrictionOf(stats: Stats): number | undefined {
  if (stats.isSymbolicLink()) return undefined;
  const bits = (stats.mode & 0o777) | (stats.isDirectory() ? 0o700 : 0);
  const usual = usualBits((bits & 0o100) !== 0);
  return (bits & usual) === usual ? undefined : bits;
}

/** Whether `bits` let the group or others do, or the owner write, what `restriction` does not. */
export function exceeds(bits: number, restriction: number | undefined): boolean {
  return restriction !== undefined && (bits & 0o277 & ~restriction) !== 0;
}

export function encodePermissions(restricted: ReadonlyMap<RawPath, number>): Buffer {
  const records = [...restricted.keys()].sort().map((path) => `${restricted.get(path)?.toString(8)} ${path}\0`);
  return Buffer.from(records.join(""), "latin1");
}

export function* decodePermissions(bytes: Buffer): Iterable<[RawPath, number]> {
  for (const record of bytes.toString("latin1").split("\0")) {
    const [, bits, path] = /^([0-7]{1,3}) (.+)$/s.exec(record) ?? [];
    if (bits && path) yield [path, Number.parseInt(bits, 8)];
  }
}
