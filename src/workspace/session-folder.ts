import { chmod, lstat } from "node:fs/promises";
import { join } from "node:path";
import { PerdureError } from "../base/errors.js";
import { namesIn, removeAll, undefinedIfGone } from "./snapshots/durable.js";

export function isFolderName(name: string): boolean {
  return /^[\w-]{1,200}$/.test(name);
}

/** Holds a session's tmp and what it has of its own in `$HOME`, its job logs, and the pipes of its running sandbox. */
export function sessionFolder(home: string, session: string): string {
  if (!isFolderName(session)) throw new PerdureError("invalid", `${JSON.stringify(session)} is not a session's id.`);
  return join(home, "sandboxes", session);
}

/** Visits a folder before its contents, and follows no symlink. */
export async function measure(path: string, unlock: boolean): Promise<{ bytes: number; changedAt: number }> {
  const stats = await lstat(path).catch(undefinedIfGone);
  if (!stats?.isDirectory()) return { bytes: stats?.size ?? 0, changedAt: stats?.mtimeMs ?? 0 };
  if (unlock && (stats.mode & 0o700) !== 0o700) await chmod(path, 0o700);
  const total = { bytes: 0, changedAt: stats.mtimeMs };
  for (const name of await namesIn(path).catch(() => [])) {
    const { bytes, changedAt } = await measure(join(path, name), unlock);
    total.bytes += bytes;
    total.changedAt = Math.max(total.changedAt, changedAt);
  }
  return total;
}

/** Also removes read-only folders, such as Go's module cache. */
export async function removeTree(path: string): Promise<void> {
  await removeAll(path).catch(async () => {
    await measure(path, true);
    await removeAll(path);
  });
}

/** Returns the bytes that were freed, or undefined when something in the folder is newer than `before`. */
export async function removeIfOlder(path: string, before: number): Promise<number | undefined> {
  const { bytes, changedAt } = await measure(path, false);
  if (changedAt > before) return undefined;
  await removeTree(path);
  return bytes;
}
