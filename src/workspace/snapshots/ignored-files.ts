import { chmodSync, mkdirSync, symlinkSync, utimesSync } from "node:fs";
import { copyReal, isOutOfReach, pacer, readLink, statOf } from "./confined.js";
import { isTemporary } from "./durable.js";
import { IgnoreRules } from "./ignore-rules.js";
import { entriesOf } from "./listing.js";
import { isGitName, noteOn, onDisk, type RawPath, under } from "./raw-path.js";
import { ignoreText } from "./repository.js";
import { loadStamps } from "./saved-stamps.js";
import type { SnapshotScope } from "./scope.js";
import { isUnchanged } from "./stamp.js";
import { ignoredAt, MODE } from "./trees.js";
import type { Files } from "./uploads.js";

/** Clones cost no space. Where the file system has none, copying stops at these. */
const MAX_FILE_BYTES = 1 << 30;
const MAX_BYTES = 8 * 2 ** 30;
const MAX_ENTRIES = 2_000_000;

/** Copies what a snapshot left out, such as node_modules, from `source` as it is now into a new directory. Returns notes. */
export async function copyLeftOut({ store, id, tree }: Files, source: SnapshotScope, root: RawPath): Promise<string[]> {
  const ignored = await ignoredAt(store, tree, source.outer, (folder) => selfIgnoring(under(source.root, folder)));
  const skipped = store.skippedBy(id);
  const queue = [""];
  const saved = await loadStamps(store, store.epoch() ?? "", source.root);
  const pace = pacer();
  for (const [path, entry] of tree) {
    if (entry.mode !== MODE.folder) continue;
    const known = saved?.summaryOf(path);
    const stats = known?.id === entry.id ? statOf(under(source.root, path)) : undefined;
    // Otherwise the folder still holds only what the snapshot has.
    if (!stats || !isUnchanged(known?.stamp, stats)) queue.push(path);
    await pace();
  }
  const budget = { bytes: MAX_BYTES, entries: MAX_ENTRIES };
  const failed: RawPath[] = [];
  for (const folder of queue) {
    const isCovered = folder === "" || tree.has(folder);
    for (const entry of entriesOf(under(source.root, folder), MAX_ENTRIES) ?? []) {
      const path = under(folder, entry.name);
      const from = under(source.root, path);
      if (tree.has(path) || from === source.home || isTemporary(entry.name)) continue;
      if (isGitName(entry.name) && (isCovered || !entry.isDirectory())) continue;
      if (isCovered && !skipped.has(path) && !ignored(path, entry.isDirectory())) continue;
      if (--budget.entries < 0) return [`Only the first ${MAX_ENTRIES} ignored files were copied.`];
      const copied = await copy(from, onDisk(under(root, path)), budget).catch((error: unknown) => {
        if (!isOutOfReach(error)) throw error;
      });
      if (copied === "folder") queue.push(path);
      else if (copied === undefined) failed.push(path);
      await pace();
    }
    await pace();
  }
  return noteOn(failed, "Not copied, since they are too large or can't be read");
}

/** A virtualenv has an ignore file that ignores itself, so that no snapshot holds it. */
function selfIgnoring(folder: RawPath): string {
  const text = ignoreText(under(folder, ".gitignore"));
  return text !== "" && IgnoreRules.from([]).inside("", text).ignores(".gitignore", false) ? text : "";
}

/** Undefined when the entry could not be copied. Sockets and pipes are passed over. */
async function copy(
  from: RawPath,
  to: string | Buffer,
  budget: { bytes: number },
): Promise<"folder" | "done" | undefined> {
  const stats = statOf(from);
  if (stats?.isDirectory()) {
    mkdirSync(to, (stats.mode & 0o777) | 0o700);
    return "folder";
  }
  const link = stats?.isSymbolicLink() && readLink(from);
  if (link) symlinkSync(link, to);
  if (!stats?.isFile()) return "done";
  const limit = Math.min(MAX_FILE_BYTES, budget.bytes);
  const copied = await copyReal(from, to, limit);
  if (!copied) return undefined;
  if (copied.size <= limit) budget.bytes -= copied.size;
  if (copied.mode & 0o7000) chmodSync(to, copied.mode & 0o777);
  // Keep the file's times, which caches and build tools compare.
  utimesSync(to, copied.atime, copied.mtime);
  return "done";
}
