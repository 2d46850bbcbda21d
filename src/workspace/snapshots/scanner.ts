// Hashes files here and not with `git add`, which has no limits, needs a lock, stops at nested repositories and
// can be led outside the workspace by a symlink that appears while it runs.
import { lstatSync, type Stats } from "node:fs";
import { isGone, isOutOfReach, pacer, readLarge, readLink, readReal, SLICE_BYTES, statOf } from "./confined.js";
import type { HandedKeys } from "./handed-keys.js";
import { Listing, type Node, type Scope } from "./listing.js";
import { ObjectWriter } from "./object-writer.js";
import { encodePermissions, PERMISSIONS_NAME, restrictionOf } from "./permissions.js";
import { onDisk, type RawPath } from "./raw-path.js";
import { loadStamps, type SavedFolder, saveStamps } from "./saved-stamps.js";
import { isUnchanged, stampOf } from "./stamp.js";
import type { Store } from "./store.js";
import { encodeTree, MODE, modeOf } from "./trees.js";

/** The most that one scan reads. */
export const MAX_NEW_BYTES = 2 * 2 ** 30;

export type Scan =
  | { outcome: "stored"; tree: string; tooLarge: RawPath[]; unreadable: RawPath[]; withKey: RawPath[] }
  | { outcome: "too_many_files" | "too_many_bytes" | "unreadable" };

interface Changed {
  node: Node;
  stats: Stats;
}

/** Stores one directory again and again, reading only what changed. After a failure it must not be used again. */
export class Scanner {
  private readonly listing: Listing;
  private isCold = true;
  /** Roughly the bytes that a new process would have to read again. */
  private unsaved = 0;
  /** The blob that lists restricted paths, as last stored. */
  private permissions: string | undefined;

  constructor(
    private readonly store: Store,
    readonly epoch: string,
    readonly root: RawPath,
    readonly keys: HandedKeys | undefined,
  ) {
    this.listing = new Listing(root);
  }

  async scan(scope: Scope, maxFileBytes: number): Promise<Scan> {
    const saved = this.isCold ? await loadStamps(this.store, this.epoch, this.root, this.keys?.lastAt) : undefined;
    this.isCold = false;
    const listed = await this.listing.update(scope, saved);
    if (!listed) return { outcome: "too_many_files" };
    const { folders, unreadable } = listed;
    if (folders.length === 0) return { outcome: "unreadable" };
    const startedAt = Date.now();
    const { changed, tooLarge, withKey, restricted } = await findChanged(folders, maxFileBytes, unreadable);
    const bytes = changed.reduce((sum, { stats }) => sum + stats.size, 0);
    if (bytes > MAX_NEW_BYTES) return { outcome: "too_many_bytes" };
    // The next process must know a large file, or it would not count its next version as one to pack.
    const hasLargeNewFile = changed.some(({ node, stats }) => !node.stored && stats.size > 256 << 10);

    const writer = new ObjectWriter(this.store);
    const rewritten = new Set<Node>();
    const pace = pacer();
    for (const { node, stats } of changed) {
      const content = await contentOf(node.absolute, stats, maxFileBytes);
      if (!content) unreadable.push(node.path);
      const holdsKey = content && this.keys?.foundIn(content);
      if (holdsKey) withKey.push(node.path);
      node.stored =
        content && !holdsKey
          ? { mode: modeOf(stats), id: await writer.add("blob", content, node.stored?.id) }
          : undefined;
      node.stamp = content && stampOf(stats, startedAt);
      rewritten.add(node);
      await pace();
    }
    // With no restricted path there is no list, which leaves the tree as git would write it.
    const permissions =
      restricted.size > 0 ? await writer.add("blob", encodePermissions(restricted), this.permissions) : undefined;
    if (permissions !== this.permissions) rewritten.add(this.listing.root);
    this.permissions = permissions;
    await storeFolders(folders, rewritten, writer, permissions);
    await writer.flush();
    this.unsaved += bytes + changed.length * 65_536;
    if (this.unsaved > 16 << 20 || hasLargeNewFile) {
      this.unsaved = 0;
      await saveStamps(this.store, this.epoch, this.root, asSaved(folders));
    }
    const tree = this.listing.root.stored?.id;
    if (!tree) return { outcome: "unreadable" };
    const stillThere = unreadable.filter((path) => !isMissing(`${this.root}/${path}`));
    return {
      outcome: "stored",
      tree,
      tooLarge: tooLarge.sort(),
      unreadable: stillThere.sort(),
      withKey: withKey.sort(),
    };
  }
}

function contentOf(path: RawPath, stats: Stats, limit: number): Promise<Buffer | undefined> | Buffer | undefined {
  if (stats.isSymbolicLink()) return readLink(path);
  return stats.size > SLICE_BYTES ? readLarge(path, limit) : readReal(path, limit);
}

function* asSaved(folders: Node[]): Iterable<SavedFolder> {
  for (const { path, stored, stamp, folder } of folders) {
    const entries = folder?.recorded.flatMap(({ name, stored, stamp, isFolder }) =>
      stored ? [{ name, mode: stored.mode, id: stored.id, stamp: isFolder ? undefined : stamp }] : [],
    );
    if (!stored || !folder || !entries) continue;
    const isWhole = !folder.hasOthers && entries.length === folder.children.length;
    yield { path, id: stored.id, stamp: isWhole ? stamp : undefined, entries };
  }
}

function isMissing(path: RawPath): boolean {
  try {
    lstatSync(onDisk(path));
    return false;
  } catch (error) {
    if (!isOutOfReach(error)) throw error;
    return isGone(error);
  }
}

async function findChanged(
  folders: Node[],
  maxFileBytes: number,
  unreadable: RawPath[],
): Promise<{ changed: Changed[]; tooLarge: RawPath[]; withKey: RawPath[]; restricted: Map<RawPath, number> }> {
  const changed: Changed[] = [];
  const tooLarge: RawPath[] = [];
  const withKey: RawPath[] = [];
  const restricted = new Map<RawPath, number>();
  const pace = pacer();
  let visited = 0;
  for (const { folder } of folders) {
    if (!folder) continue;
    for (const node of folder.covered) {
      if (!node.isFolder) {
        const stats = statOf(node.absolute);
        node.restriction = stats && restrictionOf(stats);
        if (!stats || stats.size > maxFileBytes) {
          (stats ? tooLarge : unreadable).push(node.path);
          node.stamp = node.stored = folder.compared = undefined;
        } else if (!isUnchanged(node.stamp, stats)) {
          changed.push({ node, stats });
          folder.compared = undefined;
        } else if (!node.stored) withKey.push(node.path);
      }
      if (node.restriction !== undefined) restricted.set(node.path, node.restriction);
      if (++visited % 500 === 0) await pace();
    }
  }
  return { changed, tooLarge, withKey, restricted };
}

/** Writes the trees of the folders in which something changed, deepest first. */
async function storeFolders(
  folders: Node[],
  rewritten: Set<Node>,
  writer: ObjectWriter,
  permissions: string | undefined,
): Promise<void> {
  const pace = pacer();
  for (const node of folders.toReversed()) {
    const { folder } = node;
    if (!folder) continue;
    const isSettled = (each: Node): boolean => each.stored !== undefined && !rewritten.has(each);
    if (folder.compared === folder.covered && isSettled(node) && folder.inner.every(isSettled)) continue;
    folder.compared = folder.covered;
    const children = folder.covered.filter(({ stored }) => stored);
    const isCurrent =
      !rewritten.has(node) &&
      children.length === folder.recorded.length &&
      children.every((child, index) => child === folder.recorded[index] && !rewritten.has(child));
    if (node.stored && isCurrent) continue;
    const entries = children.flatMap(({ name, stored }) => (stored ? [{ name, ...stored }] : []));
    if (permissions && node.path === "") entries.push({ name: PERMISSIONS_NAME, mode: MODE.file, id: permissions });
    node.stored = { mode: MODE.folder, id: await writer.add("tree", encodeTree(entries), node.stored?.id) };
    folder.recorded = children;
    rewritten.add(node);
    await pace();
  }
}
