import type { Conflict } from "../../api/comparison.js";
import { PerdureError } from "../../base/errors.js";
import { matcherOf, patternsFrom } from "../protection/patterns.js";
import { type Changes, checkOut, leadsIntoHome, type Write } from "./checkout.js";
import { pacer, readLink, readReal, statOf } from "./confined.js";
import { git } from "./git.js";
import { entriesOf } from "./listing.js";
import { type Clash, mergeLines } from "./merge-lines.js";
import { objectId } from "./object-writer.js";
import type { Pair } from "./pairs.js";
import { exceeds, usualBits } from "./permissions.js";
import { isWithinAny, listed, parentOf, type RawPath, toText, under } from "./raw-path.js";
import { type SnapshotScope, scopeOf } from "./scope.js";
import type { Applied, Snapshot } from "./snapshots.js";
import type { Context, Store } from "./store.js";
import { withFolders } from "./tracked-files.js";
import { ignoredAt, isSame, MODE, modeOf, type TreeEntry } from "./trees.js";
import { type Files, filesOf } from "./uploads.js";

type Side = Pick<Files, "store" | "tree">;

interface Merge {
  scope: SnapshotScope;
  base: Side;
  changed: Side;
  maxFileBytes: number;
}

type OnDisk = TreeEntry & { bytes: Buffer; bits: number };

export async function apply(
  context: Context,
  base: Snapshot | null,
  changed: Snapshot,
  directory: string,
  earlier?: Snapshot,
): Promise<Applied> {
  const { store, scope, changes, pairs, conflicts } = await planApply(context, base, changed, directory, earlier);
  if (conflicts.length > 0) return { files: [], conflicts: conflicts.map(({ path }) => path) };
  const failed = await checkOut(store, scope, changes);
  if (failed.length === 0) return { files: pairs.map(({ path }) => toText(path)), conflicts: [] };
  throw new PerdureError(
    "failed",
    `The changes were applied to ${directory}, except to ${listed(failed)}. Check the permissions there and apply again.`,
  );
}

/** All that an apply decides, with nothing written. `pairs` are the files that merge, before and after. */
export async function planApply(
  context: Context,
  base: Snapshot | null,
  changed: Snapshot,
  directory: string,
  earlier?: Snapshot,
): Promise<{ store: Store; scope: SnapshotScope; changes: Changes; pairs: Pair[]; conflicts: Conflict[] }> {
  const scope = await scopeOf(context, directory);
  if (!scope) throw new PerdureError("invalid", `${directory} is not a directory. Choose where the changes should go.`);
  const to = await filesOf(context, changed);
  const merge: Merge = {
    scope,
    base: base ? await filesOf(context, base) : { store: to.store, tree: new Map() },
    changed: to,
    maxFileBytes: context.settings.limits.snapshotFileBytes,
  };
  const skipped = to.store.skippedBy(to.id);
  const merges = new Map((await changedPaths(merge, skipped)).map((path) => [path, merge]));
  if (earlier) await startFromEarlier(merges, merge, await filesOf(context, earlier), skipped);
  const { changes, pairs, clashes } = await plan(merges);
  addRestrictedFolders(changes, merge);
  const isProtected = matcherOf([".mcp.json", ...patternsFrom(toText(scope.root), context.settings.protectedPaths)]);
  const removed = new Set(changes.removals);
  for (const write of changes.writes)
    if (isBlocked(scope.root, write, removed)) clashes.set(write.path, clash("blocked"));
  for (const { path } of pairs)
    if (isProtected(toText(path)) || leadsIntoHome(scope, path)) clashes.set(path, clash("protected"));
  const conflicts = [...clashes].sort(byPath).map(([path, why]) => ({ path: toText(path), ...why }));
  return { store: to.store, scope, changes, pairs: pairs.filter(({ path }) => !clashes.has(path)), conflicts };
}

function clash(reason: Clash["reason"]): Clash {
  return { reason, places: [] };
}

function byPath([one]: [RawPath, unknown], [other]: [RawPath, unknown]): number {
  return one < other ? -1 : 1;
}

/** A folder that the directory lacks is made as private as it is in the fork. */
function addRestrictedFolders({ writes }: Changes, { scope, changed }: Merge): void {
  const needed = withFolders(writes.map(({ path }) => path));
  const missing = [...changed.tree].flatMap(([path, entry]): Write[] => {
    const isRestricted = entry.mode === MODE.folder && entry.restriction !== undefined;
    return isRestricted && needed.has(path) && !isRealFolder(scope.root, path) ? [{ ...entry, path }] : [];
  });
  writes.unshift(...missing);
}

/** Whether the fork made a path more private. A strict umask does that to all that a fork starts with, unasked. */
function wasRestricted(base: TreeEntry | undefined, changed: TreeEntry | undefined): boolean {
  if (changed?.restriction === undefined) return false;
  return exceeds((base?.restriction ?? usualBits(changed.mode !== MODE.file)) & ~process.umask(), changed.restriction);
}

/** A file that left the snapshots by growing too large or becoming ignored was not deleted. */
async function changedPaths({ scope, base, changed }: Merge, skipped: Set<RawPath>): Promise<RawPath[]> {
  const wasIgnored = await ignoredAt(base.store, base.tree, scope.outer);
  const isIgnored = await ignoredAt(changed.store, changed.tree, scope.outer);
  return [...new Set([...base.tree.keys(), ...changed.tree.keys()])].filter((path) => {
    const [before, after] = [base.tree.get(path), changed.tree.get(path)];
    if (after) return !isSame(before, after) || wasRestricted(before, after);
    const isFolder = before?.mode === MODE.folder;
    return !isWithinAny(skipped, path) && (!isIgnored(path, isFolder) || wasIgnored(path, isFolder));
  });
}

/** Chooses the merge base: the earlier apply's version where the directory kept it, and otherwise the original base. */
async function startFromEarlier(
  merges: Map<RawPath, Merge>,
  merge: Merge,
  earlier: Side,
  skipped: Set<RawPath>,
): Promise<void> {
  const first = { ...merge, changed: earlier };
  const rest = { ...merge, base: earlier };
  const applied = await changedPaths(first, new Set());
  const undone = new Set((await plan(new Map(applied.map((path) => [path, first])))).pairs.map(({ path }) => path));
  const changedSince = new Set(await changedPaths(rest, skipped));
  for (const path of applied.filter((path) => !undone.has(path))) {
    if (changedSince.has(path)) merges.set(path, rest);
    else if (earlier.tree.get(path)?.mode !== MODE.folder) merges.delete(path);
  }
}

async function plan(
  merges: Map<RawPath, Merge>,
): Promise<{ changes: Changes; pairs: Pair[]; clashes: Map<RawPath, Clash> }> {
  const changes: Changes = { removals: [], writes: [] };
  const pairs: Pair[] = [];
  const clashes = new Map<RawPath, Clash>();
  const asFile = (entry: TreeEntry | undefined): TreeEntry | undefined =>
    entry?.mode === MODE.folder ? undefined : entry;
  const pace = pacer();
  for (const [path, merge] of [...merges].sort(byPath)) {
    const [before, after] = [merge.base.tree.get(path), merge.changed.tree.get(path)];
    const [base, theirs] = [asFile(before), asFile(after)];
    if (before && !base && after?.mode !== MODE.folder && isRealFolder(merge.scope.root, path))
      changes.removals.push(path);
    if (after && !theirs && (!isSame(before, after) || isRealFolder(merge.scope.root, path)))
      changes.writes.push({ ...after, path });
    const ours = base || theirs ? readOurs(merge, path) : undefined;
    const result = ours === "unreadable" ? clash("unreadable") : await resultOf(merge, base, ours, theirs);
    if (result && "reason" in result) clashes.set(path, result);
    else if (ours !== "unreadable") {
      const restriction = !ours || wasRestricted(base, theirs) ? theirs?.restriction : undefined;
      if (!isSame(result, ours) || (ours && exceeds(ours.bits, restriction))) {
        pairs.push({ path, before: ours, after: result && { ...result, store: merge.changed.store } });
        if (!result) changes.removals.push(path);
        else changes.writes.push({ ...(theirs ?? result), mode: result.mode, restriction, path, ...mergedOf(result) });
      }
    }
    await pace();
  }
  return { changes, pairs, clashes };
}

/** What the file should be. Undefined when it should not be there. */
async function resultOf(
  merge: Merge,
  base: TreeEntry | undefined,
  ours: OnDisk | undefined,
  theirs: TreeEntry | undefined,
): Promise<TreeEntry | undefined | Clash> {
  if (isSame(ours, theirs) || isSame(base, theirs)) return ours;
  return isSame(ours, base) ? theirs : mergeFile(merge, base, ours, theirs);
}

function mergedOf(result: TreeEntry | OnDisk): Pick<Write, "merged"> {
  return "bytes" in result ? { merged: result.bytes } : {};
}

function isRealFolder(root: RawPath, path: RawPath): boolean {
  return path === "" || (isRealFolder(root, parentOf(path)) && statOf(under(root, path))?.isDirectory() === true);
}

/** Undefined when the directory has no file at that path. */
function readOurs({ scope, maxFileBytes }: Merge, path: RawPath): OnDisk | "unreadable" | undefined {
  const absolute = under(scope.root, path);
  const stats = isRealFolder(scope.root, parentOf(path)) ? statOf(absolute) : undefined;
  if (!stats || stats.isDirectory()) return undefined;
  const bytes = stats.isSymbolicLink() ? readLink(absolute) : readReal(absolute, maxFileBytes);
  return bytes
    ? { mode: modeOf(stats), id: objectId("blob", bytes), size: bytes.length, bytes, bits: stats.mode }
    : "unreadable";
}

function bytesOf({ store }: Side, { id }: TreeEntry): Promise<Buffer> {
  return git(store.path, ["cat-file", "blob", id]);
}

/** For a file that both sides changed. */
async function mergeFile(
  merge: Merge,
  base: TreeEntry | undefined,
  ours: OnDisk | undefined,
  theirs: TreeEntry | undefined,
): Promise<OnDisk | Clash> {
  if (!ours || !theirs) return clash(ours ? "deleted_in_fork" : "deleted_in_target");
  if ([base, ours, theirs].some((entry) => entry?.mode === MODE.link)) return clash("whole");
  const { store } = merge.changed;
  if (!base) {
    const added = await mergeLines(store, [ours.bytes, Buffer.alloc(0), await bytesOf(merge.changed, theirs)]);
    return "reason" in added ? added : clash("whole");
  }
  const mode = ours.mode === base.mode ? theirs.mode : ours.mode;
  if (theirs.id === base.id || theirs.id === ours.id) return { ...ours, mode };
  const theirBytes = await bytesOf(merge.changed, theirs);
  const bytes =
    ours.id === base.id
      ? theirBytes
      : await mergeLines(store, [ours.bytes, await bytesOf(merge.base, base), theirBytes]);
  return "reason" in bytes ? bytes : { ...ours, mode, id: objectId("blob", bytes), size: bytes.length, bytes };
}

/** Whether something that stays is where the write needs a folder, or where it puts a file. */
function isBlocked(root: RawPath, { path, mode }: Write, removed: Set<RawPath>): boolean {
  let at = "";
  for (const name of path.split("/")) {
    at = under(at, name);
    const stats = statOf(under(root, at));
    if (!stats) return false;
    if (!stats.isDirectory()) return !removed.has(at) && (at !== path || mode === MODE.folder);
  }
  return mode !== MODE.folder && !isEmptied(root, path, removed);
}

function isEmptied(root: RawPath, folder: RawPath, removed: Set<RawPath>): boolean {
  const goes = (entry: { name: RawPath; isDirectory(): boolean }): boolean =>
    entry.isDirectory() ? isEmptied(root, under(folder, entry.name), removed) : removed.has(under(folder, entry.name));
  return removed.has(folder) && entriesOf(under(root, folder))?.every(goes) === true;
}
