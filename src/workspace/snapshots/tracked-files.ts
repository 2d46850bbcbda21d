import { readdirSync } from "node:fs";
import { ifReachable, readReal, statOf } from "./confined.js";
import { onDisk, parentOf, type RawPath, under } from "./raw-path.js";
import type { Repository } from "./repository.js";
import { isUnchanged, type Stamp, stampOf } from "./stamp.js";

const STAT_BYTES = 40;

/** The paths in a git index of version 2, 3 or 4. Undefined when it does not parse with ids of that size. */
function parseIndex(index: Buffer, idBytes: number): RawPath[] | undefined {
  if (index.length < 12 || index.toString("latin1", 0, 4) !== "DIRC") return undefined;
  const isCompressed = index.readUInt32BE(4) === 4;
  const paths: RawPath[] = [];
  let start = 12;
  for (let left = index.readUInt32BE(8); left > 0; left--) {
    let at = start + STAT_BYTES + idBytes + 2;
    if (at > index.length) return undefined;
    const flags = index.readUInt16BE(at - 2);
    if (flags & 0x4000) at += 2;
    let dropped = -1;
    for (let more = isCompressed; more; at++) {
      dropped = (dropped + 1) * 128 + ((index[at] ?? 0) & 127);
      more = (index[at] ?? 0) > 127;
    }
    const end = index.indexOf(0, at);
    const last = isCompressed ? (paths.at(-1) ?? "") : "";
    const path = last.slice(0, last.length - dropped) + index.toString("latin1", at, end);
    if (end < 0 || path.length !== (flags & 0xfff)) return undefined;
    paths.push(path);
    start = isCompressed ? end + 1 : start + ((end - start + 8) & ~7);
  }
  return paths;
}

/** One sorted list, or several when the index is split. */
function readTracked(gitDir: RawPath): RawPath[][] {
  const names = ifReachable(() => readdirSync(onDisk(gitDir), "latin1")) ?? [];
  return names
    .filter((name) => name === "index" || name.startsWith("sharedindex."))
    .map((name) => {
      const index = readReal(under(gitDir, name), 256 << 20);
      return (index && (parseIndex(index, 20) ?? parseIndex(index, 32))) ?? [];
    });
}

function firstFrom(sorted: readonly RawPath[], path: RawPath): RawPath | undefined {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] ?? "") < path) low = middle + 1;
    else high = middle;
  }
  return sorted[low];
}

export function withFolders(paths: Iterable<RawPath>): Set<RawPath> {
  const all = new Set<RawPath>();
  for (const path of paths) for (let at = path; at !== "" && !all.has(at); at = parentOf(at)) all.add(at);
  return all;
}

/** Tells whether a repository tracks an absolute path, or something under it. */
export type Tracks = (path: RawPath) => boolean;

/** Reads each repository's index only when asked, and again only when it has changed. */
export class TrackedFiles {
  private readonly known = new Map<RawPath, { stamp: Stamp | undefined; paths: RawPath[][] }>();

  of({ gitDir, workTree }: Repository): Tracks {
    let paths: RawPath[][] | undefined;
    return (path) => {
      paths ??= this.load(gitDir);
      const inner = path.slice(under(workTree, "x").length - 1);
      return paths.some(
        (list) => firstFrom(list, inner) === inner || firstFrom(list, `${inner}/`)?.startsWith(`${inner}/`),
      );
    };
  }

  private load(gitDir: RawPath): RawPath[][] {
    const now = Date.now();
    const stats = statOf(under(gitDir, "index"));
    if (!stats) return [];
    const known = this.known.get(gitDir);
    if (known && isUnchanged(known.stamp, stats)) return known.paths;
    const paths = readTracked(gitDir);
    this.known.set(gitDir, { stamp: stampOf(stats, now), paths });
    return paths;
  }
}
