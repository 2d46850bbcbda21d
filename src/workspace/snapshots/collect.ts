import { existsSync } from "node:fs";
import { lstat, rename } from "node:fs/promises";
import { join } from "node:path";
import { isTemporary, namesIn, removeAll, sweep, temporaryName, undefinedIfGone } from "./durable.js";
import { present } from "./git.js";
import { removeOrphanRecords } from "./managed-record.js";
import { pinsOf, writePack } from "./packs.js";
import type { Snapshot } from "./snapshots.js";
import { type Context, isStoreName, Store, snapshotsFolder } from "./store.js";

export async function collect(
  context: Context,
  keep: { checkpoints: readonly Snapshot[]; before: number },
): Promise<{ bytes: number }> {
  const needed = new Map<string, Set<string>>();
  for (const { store, files, git } of keep.checkpoints) {
    const ids = needed.get(store) ?? new Set();
    for (const id of [files, git?.head]) if (id) ids.add(id);
    needed.set(store, ids);
  }
  const stores = snapshotsFolder(context, "stores");
  await Promise.all([sweep(stores), removeOrphanRecords(context, keep.before)]);
  let bytes = 0;
  for (const name of (await namesIn(stores)).filter(isStoreName)) {
    const store = new Store(context, name);
    const freed = await store.collecting(async () => {
      const size = await sizeOf(store.path);
      await shrink(store, needed.get(name) ?? new Set(), keep.before);
      return size - (await sizeOf(store.path));
    });
    bytes += Math.max(freed ?? 0, 0);
  }
  return { bytes };
}

async function shrink(store: Store, needed: Set<string>, before: number): Promise<void> {
  const kept = new Set(needed);
  // Pins go first, so that a kill leaves no pin without its objects.
  for (const id of await pinsOf(store)) {
    const stats = await lstat(store.file("pins", id)).catch(undefinedIfGone);
    if (stats && stats.mtimeMs > before) kept.add(id);
    else if (!needed.has(id)) await removeAll(store.file("pins", id));
  }
  if (kept.size === 0) {
    const doomed = join(store.path, "..", temporaryName());
    await rename(store.path, doomed);
    return removeAll(doomed);
  }
  for (const name of await namesIn(store.path)) {
    if (name.startsWith("stamps-")) await removeAll(store.file(name));
    else if (name.startsWith("history-") && existsSync(store.file(name, "HEAD")))
      await repack(store.file(name), kept, true);
  }
  await repack(store.path, kept, false);
}

/** Leaves one pack that holds exactly what `kept` needs. */
async function repack(gitDir: string, kept: Set<string>, allowMissing: boolean): Promise<void> {
  await sweep(gitDir);
  const objects = join(gitDir, "objects");
  const pack = await writePack(gitDir, gitDir, { tips: [...(await present(gitDir, kept))], allowMissing });
  for (const name of await namesIn(objects)) if (name !== "pack") await removeAll(join(objects, name));
  // Remove an index before its pack, so that a kill leaves no index without one.
  for (const name of (await namesIn(join(objects, "pack"))).sort()) {
    if (!pack.includes(name)) await removeAll(join(objects, "pack", name));
  }
}

async function sizeOf(path: string): Promise<number> {
  const stats = await lstat(path).catch(undefinedIfGone);
  if (!stats?.isDirectory()) return stats?.size ?? 0;
  let size = 0;
  for (const name of await namesIn(path)) if (!isTemporary(name)) size += await sizeOf(join(path, name));
  return size;
}
