import { constants, existsSync, type Stats } from "node:fs";
import { type FileHandle, lstat, mkdir, open, readlink, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { codeOf, ignoring, messageOf, PerdureError } from "../../base/errors.js";
import { digest, sizeOf } from "../text.js";

// Every path here is a real path that was already checked. A command that is still running could swap one of its
// directories for a symlink, so where the system can tell, what was opened is compared with what was checked.

const DESCRIPTORS = "/proc/self/fd";
const CAN_TELL = process.platform === "linux" && existsSync(DESCRIPTORS);

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: "it does not exist",
  ENOTDIR: "a part of the path is a file, not a directory",
  EISDIR: "it is a directory",
  EACCES: "permission denied",
  EPERM: "permission denied",
  ELOOP: "it is a symlink that leads nowhere",
  ENXIO: "it is not a regular file",
  ENAMETOOLONG: "the name is too long",
  ENOSPC: "the disk is full",
  EROFS: "the file system is read-only",
};

export function isMissing(error: unknown): boolean {
  return codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR";
}

/** Why a file could not be used, without the host path that a system error names. */
export function reasonOf(error: unknown): string {
  return REASONS[codeOf(error) ?? ""] ?? messageOf(error);
}

/** Words a failure as "Can't read a.txt: it does not exist." */
export async function attempt<T>(what: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw new PerdureError("failed", `Can't ${what}: ${reasonOf(error)}.`, { cause: error });
  }
}

export async function withFile<T>(path: string, use: (file: FileHandle, stats: Stats) => Promise<T>): Promise<T> {
  const file = await openChecked(path, 0);
  try {
    const stats = await file.stat();
    requireRegular(stats);
    return await use(file, stats);
  } finally {
    await file.close();
  }
}

export function readBytes(path: string, maxBytes: number): Promise<Buffer> {
  return withFile(path, (file, { size }) => {
    if (size > maxBytes) throw new Error(`it has ${sizeOf(size)}, and the limit is ${sizeOf(maxBytes)}`);
    return file.readFile();
  });
}

/** Throws unless a file can be put at `path`. Returns the one that is there. */
export async function requireWritable(path: string): Promise<Stats | undefined> {
  const old = await lstat(path).catch(ignoring("ENOENT"));
  if (old) requireRegular(old);
  if (old && (old.mode & 0o222) === 0) throw new Error("it is read-only");
  return old;
}

/**
 * Replaces a file in one step, keeping its mode and owner, and makes missing directories. Writers that may run at
 * the same time need different tags. The same tag clears away what a crashed attempt left.
 */
export async function replaceFile(path: string, bytes: Uint8Array, tag: string, newMode = 0o666): Promise<void> {
  await inDirectory(dirname(path), async (directory, handle) => {
    const target = join(directory, basename(path));
    const temporary = join(directory, `.perdure-${digest(tag, 12)}.tmp`);
    const old = await requireWritable(target);
    await rm(temporary, { force: true });
    const file = await open(temporary, "wx", old ? 0o600 : newMode);
    try {
      await file.writeFile(bytes);
      // chown to another owner fails unless we are root.
      if (old) await file.chown(old.uid, old.gid).catch(() => undefined);
      if (old) await file.chmod(old.mode & 0o777);
      await file.sync();
      await rename(temporary, target);
      await handle.sync();
    } catch (error) {
      await rm(temporary, { force: true });
      throw error;
    } finally {
      await file.close();
    }
  });
}

async function inDirectory(path: string, use: (pinned: string, handle: FileHandle) => Promise<void>): Promise<void> {
  const handle = await openChecked(path, constants.O_DIRECTORY).catch(async (error) => {
    if (codeOf(error) !== "ENOENT") throw error;
    await inDirectory(dirname(path), (parent) => mkdir(join(parent, basename(path))).catch(ignoring("EEXIST")));
    return openChecked(path, constants.O_DIRECTORY);
  });
  try {
    await use(CAN_TELL ? `${DESCRIPTORS}/${handle.fd}` : path, handle);
  } finally {
    await handle.close();
  }
}

async function openChecked(path: string, flags: number): Promise<FileHandle> {
  // Without O_NONBLOCK, opening a FIFO waits for a writer for ever.
  const handle = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK | flags);
  const opened = CAN_TELL ? await readlink(`${DESCRIPTORS}/${handle.fd}`).catch(() => undefined) : path;
  if (opened === path || opened === `${path} (deleted)`) return handle;
  await handle.close();
  throw new Error("it moved while it was being opened");
}

function requireRegular(stats: Stats): void {
  if (!stats.isFile()) throw new Error(stats.isDirectory() ? "it is a directory" : "it is not a regular file");
}
