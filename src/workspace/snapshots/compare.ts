import { createHash } from "node:crypto";
import type { Comparison, Conflict } from "../../api/comparison.js";
import type { LeftOut } from "../../api/workspace-views.js";
import { planApply } from "./apply.js";
import { statOf } from "./confined.js";
import { describePairs, type Pair, type Version } from "./pairs.js";
import { isWithinAny, type RawPath, toRaw, toText, under } from "./raw-path.js";
import { isBelowFile, planRestore } from "./restore.js";
import { type SnapshotScope, scopeOf } from "./scope.js";
import type { Compared, Detail, Planned, Snapshot } from "./snapshots.js";
import type { Context, Store } from "./store.js";
import { ignoredAt, isSame, MODE, type Tree } from "./trees.js";
import { filesOf } from "./uploads.js";

// Comparisons and previews. A preview describes the plan that the action itself would make.

interface Side {
  store: Store | undefined;
  tree: Tree;
  skipped: Set<RawPath>;
  scope: SnapshotScope | undefined;
}

async function sideOf(context: Context, { snapshot, directory }: Compared): Promise<Side> {
  const scope = await scopeOf(context, directory);
  if (!snapshot) return { store: undefined, tree: new Map(), skipped: new Set(), scope };
  const { store, id, tree } = await filesOf(context, snapshot);
  return { store, tree, skipped: store.skippedBy(id), scope };
}

function storesOf(...sides: Side[]): Store[] {
  return sides.flatMap(({ store }) => store ?? []);
}

function fileOf({ store, tree }: Pick<Side, "store" | "tree">, path: RawPath): Version | undefined {
  const entry = tree.get(path);
  return store && entry && entry.mode !== MODE.folder ? { ...entry, store } : undefined;
}

function pairsOf(before: Side, after: Side): Pair[] {
  return [...new Set([...before.tree.keys(), ...after.tree.keys()])]
    .map((path) => ({ path, before: fileOf(before, path), after: fileOf(after, path) }))
    .filter((pair) => !isSame(pair.before, pair.after));
}

function reasonFor(path: RawPath, ...sides: Side[]): LeftOut["reason"] {
  return sides.some(({ skipped }) => isWithinAny(skipped, path)) ? "skipped" : "ignored";
}

/** Tells whether a file that only `other` holds was there at `side` too, outside its snapshot. */
async function hiddenAt(side: Side, other: Side): Promise<(path: RawPath) => boolean> {
  const { scope, store, tree } = side;
  if (scope) return (path) => !isBelowFile(tree, path) && statOf(under(scope.root, path))?.isDirectory() === false;
  if (!store || !other.store) return () => false;
  const outer = other.scope?.outer ?? [];
  const [here, there] = [await ignoredAt(store, tree, outer), await ignoredAt(other.store, other.tree, outer)];
  return (path) => isWithinAny(side.skipped, path) || (here(path, false) && !there(path, false));
}

/** Splits the differences into real ones and files that only entered or left the snapshots. */
async function differences(before: Side, after: Side): Promise<{ pairs: Pair[]; leftOut: LeftOut[] }> {
  const [wasHidden, isHidden] = [await hiddenAt(before, after), await hiddenAt(after, before)];
  const hidden = new Set<RawPath>();
  const pairs = pairsOf(before, after).filter((pair) => {
    if ((!pair.before && wasHidden(pair.path)) || (!pair.after && isHidden(pair.path))) hidden.add(pair.path);
    return !hidden.has(pair.path);
  });
  for (const path of after.skipped) {
    if (after.scope ? !after.tree.has(path) && statOf(under(after.scope.root, path)) : !before.skipped.has(path))
      hidden.add(path);
  }
  return { pairs, leftOut: named(hidden, before, after) };
}

function named(paths: Iterable<RawPath>, ...sides: Side[]): LeftOut[] {
  return [...new Set(paths)].sort().map((path) => ({ path: toText(path), reason: reasonFor(path, ...sides) }));
}

function stampOf(pairs: readonly Pair[]): string {
  const hash = createHash("sha256");
  for (const { path, before, after } of pairs)
    hash.update(`${path}\0${before?.mode} ${before?.id} ${after?.mode} ${after?.id}\0`);
  return hash.digest("hex");
}

export async function compare(context: Context, from: Compared, to: Compared, detail: Detail): Promise<Comparison> {
  const [before, after] = [await sideOf(context, from), await sideOf(context, to)];
  const { pairs, leftOut } = await differences(before, after);
  return { ...(await describePairs(pairs, storesOf(after, before), detail)), leftOut };
}

export async function previewRestore(
  context: Context,
  current: Compared & { directory: string },
  target: Snapshot,
  detail: Detail,
): Promise<Planned> {
  const [now, files] = [await sideOf(context, current), await filesOf(context, target)];
  const then: Side = { ...files, skipped: files.store.skippedBy(files.id), scope: undefined };
  const scope = now.scope ?? { root: toRaw(current.directory), outer: [] };
  const { changes, unsaved } = await planRestore(scope, now.tree, files);
  const touched = new Set([...changes.removals, ...changes.writes.map(({ path }) => path)]);
  const all = pairsOf(now, then);
  const pairs = all.filter(({ path }) => touched.has(path));
  const spared = all.filter(({ path, after }) => !after && !touched.has(path)).map(({ path }) => path);
  const skipped = [...now.skipped].filter((path) => !then.tree.has(path) && statOf(under(scope.root, path)));
  const leftOut = named([...unsaved, ...spared, ...skipped.filter((path) => !now.tree.has(path))], now, then);
  return { ...(await describePairs(pairs, storesOf(then, now), detail)), leftOut, stamp: stampOf(pairs) };
}

export async function previewApply(
  context: Context,
  base: Snapshot | null,
  fork: Compared & { snapshot: Snapshot },
  { directory, earlier }: { directory: string; earlier: Snapshot | undefined },
  detail: Detail,
): Promise<Planned & { conflicts: Conflict[] }> {
  const { pairs, conflicts } = await planApply(context, base, fork.snapshot, directory, earlier);
  const [before, after] = [await sideOf(context, { snapshot: base }), await sideOf(context, fork)];
  const touched = new Set(pairs.map(({ path }) => toText(path)));
  const leftOut = (await differences(before, after)).leftOut.filter(({ path }) => !touched.has(path));
  return { ...(await describePairs(pairs, storesOf(after), detail)), leftOut, conflicts, stamp: stampOf(pairs) };
}
