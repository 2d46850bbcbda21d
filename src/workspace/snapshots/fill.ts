import { existsSync } from "node:fs";
import { realpath, rename } from "node:fs/promises";
import { dirname } from "node:path";
import { checkOut } from "./checkout.js";
import { makeFolder, sweep, withScratch } from "./durable.js";
import { placeRepository } from "./git-folder.js";
import { keepHistory, ownRepository } from "./history.js";
import { copyLeftOut } from "./ignored-files.js";
import { type ManagedRecord, readRecord, writeRecord } from "./managed-record.js";
import { listed, type RawPath, toRaw } from "./raw-path.js";
import { restoreFiles } from "./restore.js";
import { type SnapshotScope, scopeOf } from "./scope.js";
import type { Filled, Snapshot } from "./snapshots.js";
import { type Context, Store } from "./store.js";
import type { ScanContext } from "./take.js";
import { ignoredAt, MODE, readTree } from "./trees.js";
import { download, locate, readManifest, rewindMark } from "./uploads.js";

const KEPT: Filled = { outcome: "kept", ignoredMissing: false, notes: [] };

export async function isFilled(context: Context, directory: string, latest: Snapshot | null): Promise<boolean> {
  if (!existsSync(directory)) return false;
  if (!latest?.packs || !latest.files) return true;
  const record = await readRecord(context, directory);
  if (!record || record.reached === latest.packs) return true;
  // The checkpoint names the upload before this directory's last: a crash lost that one, or another machine rewound.
  return record.passed === latest.packs && !(await context.blobs.has(rewindMark(latest.packs).id));
}

export async function fill(
  context: ScanContext,
  directory: string,
  target: Snapshot | null,
  source: string | undefined,
): Promise<Filled> {
  if (!existsSync(directory)) return create(context, directory, target, await scopeOf(context, source));
  if (!target || (await isFilled(context, directory, target))) return KEPT;
  const { scope, notes } = await restoreFiles(context, directory, target);
  notes.push(...(await bringHistory(context, target, scope.root, undefined)));
  const unfinished = { outcome: "updated", ignoredMissing: true, notes } as const;
  await writeRecord(context, { ...(await recordOf(context, directory, target, undefined)), unfinished });
  return unfinished;
}

export async function finishFill(context: Context, directory: string): Promise<void> {
  const record = await readRecord(context, directory);
  if (record?.unfinished) await writeRecord(context, { ...record, unfinished: undefined });
}

async function create(
  context: Context,
  directory: string,
  target: Snapshot | null,
  source: SnapshotScope | undefined,
): Promise<Filled> {
  await makeFolder(dirname(directory));
  await sweep(dirname(directory));
  return withScratch(await realpath(dirname(directory)), async (scratch) => {
    const filled = target
      ? await populate(context, target, toRaw(scratch), source)
      : { ignoredMissing: false, notes: [] };
    const record = await recordOf(context, directory, target, source);
    // Another process may have created the directory in the meantime.
    if (existsSync(directory)) return KEPT;
    const unfinished = { outcome: "created", ...filled } as const;
    await writeRecord(context, { ...record, unfinished });
    try {
      await rename(scratch, directory);
    } catch (error) {
      if (existsSync(directory)) return KEPT;
      throw error;
    }
    return unfinished;
  });
}

async function populate(
  context: Context,
  target: Snapshot,
  root: RawPath,
  source: SnapshotScope | undefined,
): Promise<Omit<Filled, "outcome">> {
  if (target.files === null) {
    return { ignoredMissing: false, notes: ["No snapshot of the files was taken, so this workspace starts empty."] };
  }
  const { store, tree: id } = await locate(context, target);
  const tree = await readTree(store, id);
  const writes = [...tree].map(([path, entry]) => ({ ...entry, path }));
  const failed = await checkOut(store, { root, home: root }, { removals: [], writes });
  const notCopied = source ? await copyLeftOut(store, id, tree, source, root) : [];
  const skipped = source ? [] : [...store.skippedBy(id)];
  const notes = [
    ...(failed.length > 0 ? [`Could not be written on this file system: ${listed(failed)}.`] : []),
    ...(skipped.length > 0
      ? [`Missing, since they were too large for a snapshot or unreadable: ${listed(skipped)}.`]
      : []),
    ...notCopied,
    ...(await bringHistory(context, target, root, source)),
  ];
  return { ignoredMissing: !source || notCopied.length > 0, notes };
}

async function bringHistory(
  context: Context,
  target: Snapshot,
  root: RawPath,
  source: SnapshotScope | undefined,
): Promise<string[]> {
  if (!target.git) return [];
  const store = new Store(context, target.store);
  await download(context, target, "history");
  await keepHistory(store, target, source);
  return placeRepository(store, target.git, root, ownRepository(source));
}

async function recordOf(
  context: Context,
  directory: string,
  target: Snapshot | null,
  source: SnapshotScope | undefined,
): Promise<ManagedRecord> {
  const outer = [...(source?.outer ?? (await readManifest(context, target))?.outer ?? [])];
  const reached = target?.packs ?? null;
  const record: ManagedRecord = { version: 1, directory, outer, tracked: [], reached, passed: reached };
  if (!target?.files) return record;
  const { store, tree: id } = await locate(context, target);
  const tree = await readTree(store, id);
  const ignored = await ignoredAt(store, tree, outer);
  const tracked = [...tree].filter(([path, { mode }]) => ignored(path, mode === MODE.folder)).map(([path]) => path);
  return { ...record, tracked };
}
