import {
  chmodSync,
  closeSync,
  fchmodSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { codeOf } from "../../base/errors.js";
import { inFolder, isOutOfReach, pacer, statOf } from "./confined.js";
import { temporaryName } from "./durable.js";
import { exceeds, usualBits } from "./permissions.js";
import { isWithin, nameOf, onDisk, parentOf, type RawPath, under } from "./raw-path.js";
import type { SnapshotScope } from "./scope.js";
import type { Store } from "./store.js";
import { MODE, type TreeEntry, withBlobs } from "./trees.js";

export interface Write extends TreeEntry {
  path: RawPath;
  /** The content, when it is not that of `id`. */
  merged?: Buffer;
}

export interface Changes {
  /** Each folder before what it holds. A folder goes only when it is empty by then. */
  removals: RawPath[];
  writes: Write[];
}

type Destination = Pick<SnapshotScope, "root" | "home">;

const IN_THE_WAY = new Set(["EEXIST", "EISDIR", "ENOTEMPTY", "EBUSY", "EROFS", "EILSEQ", "ERR_INVALID_ARG_VALUE"]);

export function isInTheWay(error: unknown): boolean {
  return isOutOfReach(error) || IN_THE_WAY.has(codeOf(error) ?? "");
}

/** A workspace may hold the Perdure home, which no snapshot may write to. */
export function leadsIntoHome({ root, home }: Destination, path: RawPath): boolean {
  return !isWithin(home, root) && isWithin(home.toLowerCase(), under(root, path).toLowerCase());
}

/** Replaces each file in one step and follows no symlink. Returns the paths that could not be changed. */
export async function checkOut(store: Store, destination: Destination, changes: Changes): Promise<RawPath[]> {
  const { root } = destination;
  const failed: RawPath[] = [];
  const pace = pacer();
  const attempt = (path: RawPath, change: () => void): Promise<void> | undefined => {
    try {
      if (leadsIntoHome(destination, path)) failed.push(path);
      else change();
    } catch (error) {
      if (!isInTheWay(error)) throw error;
      failed.push(path);
    }
    return pace();
  };
  for (const path of changes.removals.toReversed()) await attempt(path, () => remove(under(root, path)));
  for (const { path, mode, restriction } of changes.writes) {
    if (mode === MODE.folder) await attempt(path, () => placeFolder(root, path, restriction));
  }
  for await (const [write, bytes] of withBlobs(
    store,
    changes.writes.filter(({ mode }) => mode !== MODE.folder),
  )) {
    await attempt(write.path, () => {
      makeFolders(root, parentOf(write.path));
      replace(under(root, write.path), write, write.merged ?? bytes);
    });
  }
  return failed.sort();
}

export function makeFolders(root: RawPath, path: RawPath, bits = usualBits(true)): void {
  const absolute = under(root, path);
  if (path === "" || statOf(absolute)?.isDirectory()) return;
  makeFolders(root, parentOf(path));
  inWritableFolder(absolute, (at) => mkdirSync(at(nameOf(path)), bits));
}

function placeFolder(root: RawPath, path: RawPath, restriction: number | undefined): void {
  makeFolders(root, path, restriction === undefined ? undefined : restriction | 0o700);
  if (restriction === undefined) return;
  inFolder(under(root, path), (anchor) => {
    const { mode } = statSync(onDisk(anchor));
    if (exceeds(mode, restriction | 0o700)) chmodSync(onDisk(anchor), mode & (restriction | 0o7700));
  });
}

/** Works in the folder that holds `path`, even when a command has made that folder read-only. */
function inWritableFolder(path: RawPath, use: (at: (name: RawPath) => string | Buffer) => void): void {
  inFolder(parentOf(path), (anchor) => {
    const { mode } = statSync(onDisk(anchor));
    const isLocked = (mode & 0o300) !== 0o300;
    if (isLocked) chmodSync(onDisk(anchor), mode | 0o300);
    try {
      use((name) => onDisk(under(anchor, name)));
    } finally {
      if (isLocked) chmodSync(onDisk(anchor), mode);
    }
  });
}

function remove(path: RawPath): void {
  const stats = statOf(path);
  if (!stats) return;
  try {
    inWritableFolder(path, (at) => (stats.isDirectory() ? rmdirSync : unlinkSync)(at(nameOf(path))));
  } catch (error) {
    if (codeOf(error) !== "ENOTEMPTY") throw error;
  }
}

function replace(path: RawPath, entry: TreeEntry, bytes: Buffer): void {
  inWritableFolder(path, (at) => {
    const temporary = at(temporaryName());
    const old = lstatSync(at(nameOf(path)), { throwIfNoEntry: false });
    try {
      if (entry.mode === MODE.link) symlinkSync(bytes, temporary);
      else writeNew(temporary, bytes, entry, old?.isFile() ? old.mode : undefined);
      renameSync(temporary, at(nameOf(path)));
    } catch (error) {
      rmSync(temporary, { force: true });
      throw error;
    }
  });
}

/** The file is never more open than it was in the snapshot, nor than the one that it replaces. */
function writeNew(path: string | Buffer, bytes: Buffer, { mode, restriction }: TreeEntry, oldMode?: number): void {
  const runs = mode === MODE.program;
  const kept = oldMode === undefined ? undefined : (oldMode & 0o666) | (runs ? ((oldMode & 0o444) >> 2) | 0o100 : 0);
  const bits = (kept ?? restriction ?? usualBits(runs)) & (restriction ?? 0o777);
  const fd = openSync(path, "wx", bits);
  try {
    // The umask is for new files only.
    if (kept !== undefined) fchmodSync(fd, bits);
    writeFileSync(fd, bytes);
  } finally {
    closeSync(fd);
  }
}
