import { createReadStream, existsSync } from "node:fs";
import { lstat, rename } from "node:fs/promises";
import { join } from "node:path";
import { isDiskFull } from "../../base/errors.js";
import { isTemporary, namesIn, removeAll, sweep, temporaryName, undefinedIfGone } from "./durable.js";
import { git, lines, present } from "./git.js";
import { removeOrphanRecords } from "./managed-record.js";
import { BACKLOG } from "./packer.js";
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
      await shrink(store, needed.get(name) ?? new Set(), keep.before).catch((error: unknown) => {
        if (!isDiskFull(error)) throw error;
        context.warn?.(`The disk has no room to repack ${store.path}. Run \`perdure gc\` again when it has.`);
      });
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
  await repack(store.path, kept, false).catch(async (error: unknown) => {
    if (!isDiskFull(error)) throw error;
    await removeUnneededFiles(store.path, kept);
    await repack(store.path, kept, false);
  });
  for (const name of await namesIn(store.path)) {
    if (name.startsWith("stamps-") || name === BACKLOG) await removeAll(store.file(name));
    else if (name.startsWith("history-") && existsSync(store.file(name, "HEAD")))
      await repack(store.file(name), kept, true);
  }
}

/** Frees what needs no room to be freed: loose objects, and packs that hold nothing which `kept` needs. */
async function removeUnneededFiles(gitDir: string, kept: Set<string>): Promise<void> {
  const idsIn = (output: Buffer): string[] => output.toString("latin1").match(/\b[0-9a-f]{40}\b/g) ?? [];
  const input = lines(await present(gitDir, kept));
  const needed = new Set(idsIn(await git(gitDir, ["rev-list", "--objects", "--stdin"], { input })));
  const objects = join(gitDir, "objects");
  for (const folder of await namesIn(objects)) {
    for (const name of await namesIn(join(objects, folder))) {
      const path = join(objects, folder, name);
      if (folder !== "pack") {
        if (!needed.has(folder + name)) await removeAll(path);
      } else if (name.endsWith(".idx")) {
        const inside = idsIn(await git(gitDir, ["show-index"], { input: createReadStream(path) }));
        if (inside.some((id) => needed.has(id))) continue;
        for (const ending of ["idx", "pack", "rev"]) await removeAll(path.replace(/idx$/, ending));
      }
    }
  }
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
