import { existsSync } from "node:fs";
import { realpath, rename } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { pacer } from "./confined.js";
import { makeFolder, sweep, withScratch } from "./durable.js";
import { placeRepository } from "./git-folder.js";
import { keepHistory, ownRepository } from "./history.js";
import { copyLeftOut } from "./ignored-files.js";
import { type ManagedRecord, readRecord, writeRecord } from "./managed-record.js";
import { noteOn, type RawPath, toRaw } from "./raw-path.js";
import { restoreFiles } from "./restore.js";
import { saveStamps } from "./saved-stamps.js";
import { type SnapshotScope, scopeOf } from "./scope.js";
import type { Filled, Snapshot } from "./snapshots.js";
import { type Context, Store } from "./store.js";
import type { ScanContext } from "./take.js";
import { ignoredAt, MODE } from "./trees.js";
import { foldersOf, unpack, type Written } from "./unpack.js";
import { download, type Files, filesOf, readManifest, rewindMark } from "./uploads.js";

const KEPT: Filled = { outcome: "kept", ignoredMissing: false, notes: [] };
const NO_FILES = "No snapshot of the files was taken, so this workspace starts empty.";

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
  const record = await recordOf(context, directory, target, await filesOf(context, target), undefined);
  await writeRecord(context, { ...record, unfinished });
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
  const parent = await realpath(dirname(directory));
  return withScratch(parent, async (scratch) => {
    const files = target?.files ? await filesOf(context, target) : undefined;
    const place = { root: toRaw(scratch), final: toRaw(join(parent, basename(directory))) };
    const filled =
      target && files
        ? await populate(context, target, files, place, source)
        : { ignoredMissing: false, notes: target ? [NO_FILES] : [] };
    const record = await recordOf(context, directory, target, files, source);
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

/** Fills `root`, which will be moved to `final`. */
async function populate(
  context: Context,
  target: Snapshot,
  files: Files,
  { root, final }: Record<"root" | "final", RawPath>,
  source: SnapshotScope | undefined,
): Promise<Omit<Filled, "outcome">> {
  const { store, id, tree } = files;
  const unpacked = await unpack(store, tree, root);
  const notCopied = source ? await copyLeftOut(files, source, root) : [];
  const skipped = source ? [] : [...store.skippedBy(id)];
  const notes = [
    ...noteOn(unpacked.failed, "Could not be written on this file system"),
    ...noteOn(skipped, "Missing, since they were too large for a snapshot or unreadable, or held a key"),
    ...notCopied,
    ...(await bringHistory(context, target, root, source, unpacked.written)),
  ];
  await store.writing(async (epoch) => {
    if (store.has(id)) await saveStamps(store, epoch, final, foldersOf(id, unpacked));
  });
  return { ignoredMissing: !source || notCopied.length > 0, notes };
}

async function bringHistory(
  context: Context,
  target: Snapshot,
  root: RawPath,
  source: SnapshotScope | undefined,
  written?: Written,
): Promise<string[]> {
  if (!target.git) return [];
  const store = new Store(context, target.store);
  await download(context, target, "history");
  await keepHistory(store, target, source);
  return placeRepository(store, target.git, root, ownRepository(source), written);
}

async function recordOf(
  context: Context,
  directory: string,
  target: Snapshot | null,
  files: Files | undefined,
  source: SnapshotScope | undefined,
): Promise<ManagedRecord> {
  const outer = [...(source?.outer ?? (await readManifest(context, target))?.outer ?? [])];
  const reached = target?.packs ?? null;
  const record: ManagedRecord = { version: 1, directory, outer, tracked: [], reached, passed: reached };
  if (!files) return record;
  const ignored = await ignoredAt(files.store, files.tree, outer);
  const pace = pacer();
  let seen = 0;
  for (const [path, { mode }] of files.tree) {
    if (ignored(path, mode === MODE.folder)) record.tracked.push(path);
    if (++seen % 500 === 0) await pace();
  }
  return record;
}
