import { mkdir } from "node:fs/promises";
import { PerdureError } from "../../base/errors.js";
import { type Changes, checkOut } from "./checkout.js";
import { readReal, statOf } from "./confined.js";
import { writeRecord } from "./managed-record.js";
import { objectId } from "./object-writer.js";
import { exceeds } from "./permissions.js";
import { isWithinAny, noteOn, parentOf, type RawPath, under } from "./raw-path.js";
import { headOf } from "./repository.js";
import { type SnapshotScope, scopeOf } from "./scope.js";
import type { Snapshot } from "./snapshots.js";
import type { ScanContext } from "./take.js";
import { ignoredAt, isSame, MODE, readTree, type Tree, type TreeEntry } from "./trees.js";
import { type Files, filesOf, locate, rewindMark } from "./uploads.js";

export async function restore(
  context: ScanContext,
  directory: string,
  target: Snapshot,
  begunFrom?: Snapshot,
): Promise<string[]> {
  if (target.files === null) return ["No snapshot of the files was taken at that point, so they stay as they are."];
  const { scope, notes } = await restoreFiles(context, directory, target, begunFrom);
  if (scope.record && target.packs) {
    await context.blobs.put(rewindMark(target.packs).bytes);
    await writeRecord(context, { ...scope.record, reached: target.packs, passed: target.packs });
  }
  return [...notes, ...notesOnRepository(scope, target)];
}

export async function restoreFiles(
  context: ScanContext,
  directory: string,
  target: Snapshot,
  begunFrom?: Snapshot,
): Promise<{ scope: SnapshotScope; notes: string[] }> {
  const { store, tree } = await locate(context, target);
  await mkdir(directory, { recursive: true });
  const scope = await scopeOf(context, directory);
  const scan = scope && (await context.scanners.scan(context, directory, scope, store));
  if (!scope || scan?.outcome !== "stored") {
    throw new PerdureError(
      "limit",
      `The files in ${directory} can't be saved first, so none was changed. They are unreadable or past limits.snapshotFiles: ignore or remove what is generated, and try again.`,
    );
  }
  if (scan.tree === tree) return { scope, notes: [] };
  const [now, then] = await Promise.all([readTree(store, scan.tree), readTree(store, tree)]);
  const { changes, unsaved } = await planRestore(scope, now, { store, id: tree, tree: then });
  const edited = begunFrom?.files ? spareEdits(changes, (await filesOf(context, begunFrom)).tree, now, then) : [];
  const failed = await checkOut(store, scope, changes);
  const notes = [
    ...noteOn(edited, "Left as they are, since they changed after the rewind began"),
    ...noteOn(unsaved, "Left as they are, since they are now ignored, unreadable or too large to save, or hold a key"),
    ...noteOn(failed, "Could not be restored, since something is in the way or may not be changed"),
  ];
  return { scope, notes };
}

/**
 * Only what `now` holds may be removed or replaced, since nothing else could be brought back.
 * `unsaved` differ from the target but stay, since no snapshot holds them as they are now.
 */
export async function planRestore(
  { root, outer }: Pick<SnapshotScope, "root" | "outer">,
  now: Tree,
  { store, id, tree: then }: Files,
): Promise<{ changes: Changes; unsaved: RawPath[] }> {
  const wasIgnored = await ignoredAt(store, then, outer);
  const skipped = store.skippedBy(id);
  const wasLeftOut = (path: RawPath, isFolder: boolean): boolean =>
    isWithinAny(skipped, path) || wasIgnored(path, isFolder);
  const changes: Changes = { removals: [], writes: [] };
  const unsaved: RawPath[] = [];
  for (const [path, { mode }] of now) {
    const isFolder = mode === MODE.folder;
    const wanted = then.get(path);
    const goes = wanted ? (wanted.mode === MODE.folder) !== isFolder : !wasLeftOut(path, isFolder);
    if (goes) changes.removals.push(path);
  }
  for (const [path, entry] of then) {
    const current = now.get(path);
    if (isSame(entry, current) && !exceeds(current?.restriction ?? 0o777, entry.restriction)) continue;
    const isNewFile = entry.mode !== MODE.folder && !now.has(path);
    const stats = isNewFile && !isBelowFile(now, path) ? statOf(under(root, path)) : undefined;
    if (!stats) changes.writes.push({ ...entry, path });
    else if (stats.size !== entry.size || !holds(under(root, path), entry)) unsaved.push(path);
  }
  return { changes, unsaved };
}

/** Takes out of `changes`, and returns, the paths that are neither as they were `before` a restore nor as it left them. */
function spareEdits(changes: Changes, before: Tree, now: Tree, then: Tree): RawPath[] {
  const edited = new Set<RawPath>();
  const mayChange = (path: RawPath): boolean => {
    const [old, current, wanted] = [before.get(path), now.get(path), then.get(path)];
    // A restore removes a file or folder before it puts the other kind in its place.
    const isOurs = current ? isSame(current, old) || isSame(current, wanted) : !isSame(old, wanted);
    if (!isOurs) edited.add(path);
    return isOurs;
  };
  changes.removals = changes.removals.filter(mayChange);
  changes.writes = changes.writes.filter(({ path }) => mayChange(path));
  return [...edited].sort();
}

function holds(path: RawPath, { id, size }: TreeEntry): boolean {
  const bytes = readReal(path, size);
  return bytes !== undefined && objectId("blob", bytes) === id;
}

/** Whether the path is reached only through a file or symlink of the tree. */
export function isBelowFile(tree: Tree, path: RawPath): boolean {
  const folder = parentOf(path);
  return folder !== "" && ((tree.get(folder)?.mode ?? MODE.folder) !== MODE.folder || isBelowFile(tree, folder));
}

function notesOnRepository({ repository }: SnapshotScope, { git: then }: Snapshot): string[] {
  const now = repository && headOf(repository);
  if (!now?.head || (now.head === then?.head && now.branch === then.branch)) return [];
  const describe = (head: string, branch: string | null): string => head.slice(0, 12) + (branch ? ` on ${branch}` : "");
  const stays = `Commits stay in place: HEAD is still ${describe(now.head, now.branch)}`;
  if (!then?.head) return [`${stays}, and there was no commit at that point.`];
  const range = `${then.head.slice(0, 12)}..${now.head.slice(0, 12)}`;
  const advice = now.head === then.head ? "" : ` "git log ${range}" lists those made since.`;
  return [`${stays}, and was ${describe(then.head, then.branch)} at that point.${advice}`];
}
