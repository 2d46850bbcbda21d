// Hashes files here and not with `git add`, which has no limits, needs a lock, stops at nested repositories and
// can be led outside the workspace by a symlink that appears while it runs.
import { lstatSync, type Stats } from "node:fs";
import { z } from "zod";
import { isGone, isOutOfReach, pacer, readLink, readReal, statOf } from "./confined.js";
import { readJson, writeDurably } from "./durable.js";
import { Listing, type Node, type Scope } from "./listing.js";
import { ObjectWriter } from "./object-writer.js";
import { encodePermissions, PERMISSIONS_NAME, restrictionOf } from "./permissions.js";
import { onDisk, type RawPath } from "./raw-path.js";
import { isUnchanged, stampOf } from "./stamp.js";
import { keyOf, type Store } from "./store.js";
import { encodeTree, MODE, modeOf } from "./trees.js";

/** The most that one scan reads. */
export const MAX_NEW_BYTES = 2 * 2 ** 30;

export type Scan =
  | { outcome: "stored"; tree: string; tooLarge: RawPath[]; unreadable: RawPath[] }
  | { outcome: "too_many_files" | "too_many_bytes" | "unreadable" };

interface Changed {
  node: Node;
  stats: Stats;
}

const Saved = z.object({
  version: z.literal(1),
  epoch: z.string(),
  /** Path, blob, ctime, mtime, size and inode. */
  files: z.array(z.tuple([z.string(), z.string(), z.number(), z.number(), z.number(), z.number()])),
});
type Saved = z.infer<typeof Saved>;

/** Stores one directory again and again, reading only what changed. After a failure it must not be used again. */
export class Scanner {
  private readonly listing: Listing;
  private readonly savedAt: string;
  private isCold = true;
  /** Roughly the bytes that a new process would have to read again. */
  private unsaved = 0;
  /** The blob that lists restricted paths, as last stored. */
  private permissions: string | undefined;

  constructor(
    private readonly store: Store,
    readonly epoch: string,
    readonly root: RawPath,
  ) {
    this.listing = new Listing(root);
    this.savedAt = store.file(`stamps-${keyOf(root)}`);
  }

  async scan(scope: Scope, maxFileBytes: number): Promise<Scan> {
    const listed = await this.listing.update(scope);
    if (!listed) return { outcome: "too_many_files" };
    const { folders, unreadable } = listed;
    if (folders.length === 0) return { outcome: "unreadable" };
    if (this.isCold) await this.load(folders);
    const startedAt = Date.now();
    const { changed, tooLarge } = await findChanged(folders, maxFileBytes, unreadable);
    const bytes = changed.reduce((sum, { stats }) => sum + stats.size, 0);
    if (bytes > MAX_NEW_BYTES) return { outcome: "too_many_bytes" };

    const writer = new ObjectWriter(this.store);
    const rewritten = new Set<Node>();
    const pace = pacer();
    for (const { node, stats } of changed) {
      const content = stats.isSymbolicLink() ? readLink(node.absolute) : readReal(node.absolute, maxFileBytes);
      if (!content) unreadable.push(node.path);
      node.stored = content && { mode: modeOf(stats), id: await writer.add("blob", content, node.stored?.id) };
      node.stamp = content && stampOf(stats, startedAt);
      rewritten.add(node);
      await pace();
    }
    const permissions = await storePermissions(folders, writer, this.permissions);
    if (permissions !== this.permissions) rewritten.add(this.listing.root);
    this.permissions = permissions;
    await storeFolders(folders, rewritten, writer, permissions);
    await writer.flush();
    this.unsaved += bytes + changed.length * 65_536;
    if (this.unsaved > 16 << 20) await this.save(folders);
    const tree = this.listing.root.stored?.id;
    if (!tree) return { outcome: "unreadable" };
    const stillThere = unreadable.filter((path) => !isMissing(`${this.root}/${path}`));
    return { outcome: "stored", tree, tooLarge: tooLarge.sort(), unreadable: stillThere.sort() };
  }

  private async load(folders: Node[]): Promise<void> {
    this.isCold = false;
    const saved = await readJson(this.savedAt, Saved);
    if (saved?.epoch !== this.epoch) return;
    const files = new Map(saved.files.map((file) => [file[0], file]));
    for (const node of filesIn(folders)) {
      const file = files.get(node.path);
      const stats = file && statOf(node.absolute);
      if (!file || !stats) continue;
      const [, id, ctimeMs, mtimeMs, size, ino] = file;
      node.stamp = { ctimeMs, mtimeMs, size, ino };
      node.stored = { mode: modeOf(stats), id };
    }
  }

  private async save(folders: Node[]): Promise<void> {
    this.unsaved = 0;
    const files = filesIn(folders).flatMap(({ path, stored, stamp }): Saved["files"] =>
      stored && stamp ? [[path, stored.id, stamp.ctimeMs, stamp.mtimeMs, stamp.size, stamp.ino]] : [],
    );
    await writeDurably(this.savedAt, JSON.stringify({ version: 1, epoch: this.epoch, files } satisfies Saved));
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

function filesIn(folders: Node[]): Node[] {
  return folders.flatMap(({ folder }) => folder?.covered.filter(({ isFolder }) => !isFolder) ?? []);
}

async function findChanged(
  folders: Node[],
  maxFileBytes: number,
  unreadable: RawPath[],
): Promise<{ changed: Changed[]; tooLarge: RawPath[] }> {
  const changed: Changed[] = [];
  const tooLarge: RawPath[] = [];
  const pace = pacer();
  let visited = 0;
  for (const { folder } of folders) {
    for (const node of folder?.covered ?? []) {
      if (node.isFolder) continue;
      const stats = statOf(node.absolute);
      node.restriction = stats && restrictionOf(stats);
      if (!stats || stats.size > maxFileBytes) {
        (stats ? tooLarge : unreadable).push(node.path);
        node.stamp = node.stored = undefined;
      } else if (!isUnchanged(node.stamp, stats)) changed.push({ node, stats });
      if (++visited % 500 === 0) await pace();
    }
  }
  return { changed, tooLarge };
}

/** Undefined when no path is restricted, which leaves the tree as git would write it. */
async function storePermissions(folders: Node[], writer: ObjectWriter, known?: string): Promise<string | undefined> {
  const restricted = new Map<RawPath, number>();
  for (const { folder } of folders) {
    for (const { path, restriction } of folder?.covered ?? []) {
      if (restriction !== undefined) restricted.set(path, restriction);
    }
  }
  return restricted.size > 0 ? writer.add("blob", encodePermissions(restricted), known) : undefined;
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
