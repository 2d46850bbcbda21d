// An agent's processes can swap a folder for a symlink while we work in it. So every access opens the folder, checks
// where it really is, and then goes through the descriptor. Without /proc there is no sandbox to escape from.
import {
  closeSync,
  constants,
  copyFileSync,
  existsSync,
  fstatSync,
  lstatSync,
  openSync,
  readFile,
  readFileSync,
  readlinkSync,
  realpathSync,
  type Stats,
} from "node:fs";
import { copyFile } from "node:fs/promises";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import { codeOf } from "../../base/errors.js";
import { nameOf, onDisk, parentOf, type RawPath, under } from "./raw-path.js";

const HAS_PROC = existsSync("/proc/self/fd");
const GONE = new Set(["ENOENT", "ENOTDIR", "ELOOP"]);
const UNREADABLE = new Set(["EACCES", "EPERM", "ENAMETOOLONG", "ENXIO", "EINVAL"]);
const SMALL_FILE_BYTES = 16 << 20;
/** The most bytes to read, write or hash without letting other work run. */
export const SLICE_BYTES = 2 << 20;

export function isGone(error: unknown): boolean {
  return GONE.has(codeOf(error) ?? "");
}

export function isOutOfReach(error: unknown): boolean {
  return isGone(error) || UNREADABLE.has(codeOf(error) ?? "");
}

/** Undefined when the path is gone or may not be read. */
export function ifReachable<T>(access: () => T): T | undefined {
  try {
    return access();
  } catch (error) {
    if (isOutOfReach(error)) return undefined;
    throw error;
  }
}

export function realPath(path: string): RawPath | undefined {
  return ifReachable(() => realpathSync.native(path, "latin1"));
}

export function statOf(path: RawPath): Stats | undefined {
  return ifReachable(() => lstatSync(onDisk(path), { throwIfNoEntry: false }));
}

/** Opens a real path, refusing a symlink anywhere in it. `anchor` names the open file whatever happens to the path. */
export function openReal(path: RawPath, flags = 0): { fd: number; anchor: RawPath } {
  const fd = openSync(onDisk(path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK | flags);
  try {
    const anchor = HAS_PROC ? `/proc/self/fd/${fd}` : path;
    const isReal = HAS_PROC ? readlinkSync(anchor, "latin1") === path : hasNoLink(parentOf(path));
    if (isReal) return { fd, anchor };
    throw Object.assign(new Error(`${path} leads through a symlink`), { code: "ELOOP" });
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

function hasNoLink(folder: RawPath): boolean {
  return folder === "/" || (lstatSync(onDisk(folder)).isDirectory() && hasNoLink(parentOf(folder)));
}

export function inFolder<T>(folder: RawPath, use: (anchor: RawPath) => T): T {
  const { fd, anchor } = openReal(folder, constants.O_DIRECTORY);
  try {
    return use(anchor);
  } finally {
    closeSync(fd);
  }
}

/** Gives `use` a name for `path` whose folders can't be swapped. */
export function atPath<T>(path: RawPath, use: (anchored: string | Buffer) => T): T {
  return inFolder(parentOf(path), (anchor) => use(onDisk(under(anchor, nameOf(path)))));
}

/** Undefined for anything but a readable, regular file within the limit. */
export function readReal(path: RawPath, limit = SMALL_FILE_BYTES): Buffer | undefined {
  return ifReachable(() => {
    const { fd } = openReal(path);
    try {
      const stats = fstatSync(fd);
      return stats.isFile() && stats.size <= limit ? readFileSync(fd) : undefined;
    } finally {
      closeSync(fd);
    }
  });
}

/** Like `readReal`, off the event loop. */
export async function readLarge(path: RawPath, limit: number): Promise<Buffer | undefined> {
  const opened = ifReachable(() => openReal(path));
  if (!opened) return undefined;
  try {
    const stats = fstatSync(opened.fd);
    return stats.isFile() && stats.size <= limit ? await promisify(readFile)(opened.fd) : undefined;
  } catch (error) {
    if (!isOutOfReach(error)) throw error;
    return undefined;
  } finally {
    closeSync(opened.fd);
  }
}

export function readLink(path: RawPath): Buffer | undefined {
  return ifReachable(() => atPath(path, (link) => readlinkSync(link, "buffer")));
}

/** Synchronous calls are several times faster on small files. Await the result between them to let other work run. */
export function pacer(): () => Promise<void> | undefined {
  let due = performance.now() + 10;
  return () => {
    if (performance.now() < due) return undefined;
    return setImmediate().then(() => {
      due = performance.now() + 10;
    });
  };
}

/**
 * Clones or copies a regular file, and returns its stats. One past `limit` is only cloned, which takes no space.
 * Undefined when it could not be.
 */
export async function copyReal(
  from: RawPath,
  to: string | Buffer,
  limit = Number.POSITIVE_INFINITY,
): Promise<Stats | undefined> {
  const opened = ifReachable(() => openReal(from));
  if (!opened) return undefined;
  try {
    const stats = fstatSync(opened.fd);
    const source = onDisk(opened.anchor);
    if (!stats.isFile()) return undefined;
    if (stats.size > limit)
      return await copyFile(source, to, constants.COPYFILE_FICLONE_FORCE).then(
        () => stats,
        () => undefined,
      );
    if (stats.size > SMALL_FILE_BYTES) await copyFile(source, to, constants.COPYFILE_FICLONE);
    else copyFileSync(source, to, constants.COPYFILE_FICLONE);
    return stats;
  } finally {
    closeSync(opened.fd);
  }
}
