// The command line calls this for every listing, so it starts no process and imports next to nothing.
import { createHash, randomUUID } from "node:crypto";
import { mkdir, readFile, realpath, rename, stat, statfs, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { PerdureError } from "../base/errors.js";
import type { Project } from "./workspace.js";

const OVERLAY_FS = 0x794c7630;

/** Recognises a directory by what a move keeps. Nothing is written in the directory itself. */
export async function identifyProject(directory: string, home: string): Promise<Project> {
  const root = await rootOf(directory, home);
  const { dev, ino, birthtimeNs } = await stat(root, { bigint: true });
  const inode = keyOf("inode", ino, birthtimeNs || dev);
  const keys = (await keepsBirthTime(root)) ? [inode] : [inode, keyOf("path", ino, root)];
  const known = await Promise.all(keys.map((key) => recall(home, key)));

  // A move to another disk makes new inodes. A repository is still recognised, unless the original is still there.
  const mark = await markOf(root);
  const marked = mark === undefined ? undefined : await recall(home, mark);
  const isCopy = marked !== undefined && marked.root !== root && (await markOf(marked.root)) === mark;

  const id = known.find(Boolean)?.id ?? (isCopy ? undefined : marked?.id) ?? inode;
  const stale = keys.filter((_, index) => !known[index]);
  if (mark !== undefined && !isCopy && marked?.root !== root) stale.push(mark);
  await Promise.all(stale.map((key) => remember(home, key, { id, root })));
  return { id, root };
}

function orUndefined<T>(promise: Promise<T>): Promise<T | undefined> {
  return promise.catch(() => undefined);
}

function keyOf(...parts: (string | bigint)[]): string {
  return createHash("sha256").update(parts.join("\0")).digest("hex").slice(0, 24);
}

async function rootOf(directory: string, home: string): Promise<string> {
  const start = await orUndefined(realpath(directory));
  if (start === undefined || !(await stat(start)).isDirectory()) {
    throw new PerdureError("invalid", `${directory} is not a directory. Create it, or choose another.`);
  }
  // A managed workspace is no part of a repository that happens to hold the home.
  const boundary = await orUndefined(realpath(home));
  for (let folder = start; folder !== boundary; folder = dirname(folder)) {
    const git = await orUndefined(stat(join(folder, ".git")));
    if (git?.isFile() || (git && (await orUndefined(stat(join(folder, ".git", "HEAD")))))) return folder;
    if (folder === dirname(folder)) break;
  }
  return start;
}

/** Birth times can change: overlayfs resets one at the first write, and without `statx` Node reports ctime. */
async function keepsBirthTime(root: string): Promise<boolean> {
  if (process.platform !== "linux") return true;
  const [disk, proc] = await Promise.all([orUndefined(statfs(root)), orUndefined(stat("/proc"))]);
  return disk?.type !== OVERLAY_FS && !proc?.birthtimeMs;
}

/** Git writes this file once, when it makes the repository, and `mv` keeps its time. */
async function markOf(root: string): Promise<string | undefined> {
  const stats = await orUndefined(stat(join(root, ".git", "description"), { bigint: true }));
  // A time in whole seconds was set by an archive or an image, and may be that of many repositories.
  return stats && stats.mtimeNs % 1_000_000_000n !== 0n ? keyOf("repository", stats.mtimeNs) : undefined;
}

async function recall(home: string, key: string): Promise<Project | undefined> {
  const text = await orUndefined(readFile(join(home, "projects", key), "utf8"));
  const [, id, root] = /^1 ([0-9a-f]{24}) (.+)$/s.exec(text ?? "") ?? [];
  return id && root ? { id, root } : undefined;
}

/** Ignores a failed write, which only means that a later move to another disk is not recognised. */
async function remember(home: string, key: string, { id, root }: Project): Promise<void> {
  const path = join(home, "projects", key);
  const temporary = `${path}.${randomUUID()}`;
  await orUndefined(
    mkdir(dirname(path), { recursive: true, mode: 0o700 })
      .then(() => writeFile(temporary, `1 ${id} ${root}`, { mode: 0o600 }))
      .then(() => rename(temporary, path)),
  );
}
