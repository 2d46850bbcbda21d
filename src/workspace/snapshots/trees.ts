import type { Stats } from "node:fs";
import { PerdureError } from "../../base/errors.js";
import { readUpTo } from "../../base/files.js";
import { decodeText } from "../../config/text-file.js";
import { pacer } from "./confined.js";
import { gitOutput, lines } from "./git.js";
import { IgnoreRules, type OuterRule } from "./ignore-rules.js";
import { decodePermissions, PERMISSIONS_NAME } from "./permissions.js";
import { isGitName, nameOf, parentOf, type RawPath, toText } from "./raw-path.js";
import type { Store } from "./store.js";

export const MODE = { file: "100644", program: "100755", link: "120000", folder: "40000" } as const;
export type Mode = (typeof MODE)[keyof typeof MODE];
export const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

export interface TreeEntry {
  mode: Mode;
  id: string;
  size: number;
  /** Its permission bits, when they were less open than usual. */
  restriction?: number;
}

/** Every path of a snapshot, each folder before what it holds. */
export type Tree = Map<RawPath, TreeEntry>;

export const LISTING_BYTES = 256 << 20;

const LISTED_MODES = new Map<string, Mode>(
  Object.values(MODE).map((mode) => [mode === MODE.folder ? `0${mode} tree ` : `${mode} blob `, mode]),
);
const ID_AT = "100644 blob ".length;
const SIZE_AT = ID_AT + 40;

export function modeOf(stats: Stats): Mode {
  if (stats.isSymbolicLink()) return MODE.link;
  return stats.mode & 0o100 ? MODE.program : MODE.file;
}

export function isSame(one: TreeEntry | undefined, other: TreeEntry | undefined): boolean {
  return one?.mode === other?.mode && (one?.mode === MODE.folder || one?.id === other?.id);
}

export function encodeTree(entries: { name: RawPath; mode: Mode; id: string }[]): Buffer {
  const keyed = entries.map((entry) => ({ ...entry, key: entry.mode === MODE.folder ? `${entry.name}/` : entry.name }));
  keyed.sort((one, other) => (one.key < other.key ? -1 : 1));
  const bytes = Buffer.alloc(entries.reduce((sum, { name, mode }) => sum + mode.length + name.length + 22, 0));
  let at = 0;
  for (const { name, mode, id } of keyed) {
    at += bytes.write(`${mode} ${name}\0`, at, "latin1");
    at += bytes.write(id, at, "hex");
  }
  return bytes;
}

export function isEntryName(name: RawPath): boolean {
  return !/^\.{0,2}$|\//.test(name) && !isGitName(name);
}

/** Refuses a tree that `take` could not have written, such as one with a path that leaves the workspace. */
export async function readTree(store: Store, id: string): Promise<Tree> {
  const tree: Tree = new Map();
  const listing = await readUpTo(gitOutput(store.path, ["ls-tree", "-r", "-t", "-l", "-z", id]), LISTING_BYTES);
  if (listing.truncated) throw new PerdureError("limit", "The snapshot holds too many files (limits.snapshotFiles).");
  const pace = pacer();
  const text = listing.bytes.toString("latin1");
  let placed = "";
  for (let at = 0, end = text.indexOf("\0"); end >= 0; at = end + 1, end = text.indexOf("\0", at)) {
    const tab = text.indexOf("\t", at);
    const path = text.slice(tab + 1, end);
    // Git prints the mode, the type, the id, and the size or a dash.
    const mode = LISTED_MODES.get(text.slice(at, at + ID_AT));
    const size = text[tab - 1] === "-" ? 0 : Number(text.slice(at + SIZE_AT, tab));
    const folder = parentOf(path);
    const isPlaced = folder === placed || folder === "" || tree.get(folder)?.mode === MODE.folder;
    placed = folder;
    if (!mode || Number.isNaN(size) || !isPlaced || tree.has(path) || !isEntryName(nameOf(path))) {
      const entry = JSON.stringify(toText(path));
      throw new PerdureError("damaged", `The snapshot's entry ${entry} is incomplete or is not allowed.`);
    }
    tree.set(path, { mode, id: text.slice(at + ID_AT, at + SIZE_AT), size });
    if (tree.size % 500 === 0) await pace();
  }
  await addRestrictions(store, tree);
  return tree;
}

async function addRestrictions(store: Store, tree: Tree): Promise<void> {
  const list = tree.get(PERMISSIONS_NAME);
  if (list?.mode !== MODE.file) return;
  tree.delete(PERMISSIONS_NAME);
  for await (const [, bytes] of withBlobs(store, [list])) {
    for (const [path, restriction] of decodePermissions(bytes)) {
      const entry = tree.get(path);
      if (entry) entry.restriction = restriction;
    }
  }
}

/** Each item with its content, holding a bounded amount in memory. */
export async function* withBlobs<T extends TreeEntry>(store: Store, items: readonly T[]): AsyncGenerator<[T, Buffer]> {
  if (items.length === 0) return;
  const output = gitOutput(store.path, ["cat-file", "--batch", "--buffer"], {
    input: lines(items.map(({ id }) => id)),
  });
  let [bytes, at]: [Buffer, number] = [Buffer.alloc(0), 0];
  /** The next `length` bytes, or fewer at the end. They may span git's chunks. */
  async function gather(length: number): Promise<Buffer> {
    const gathered = Buffer.allocUnsafe(length);
    for (let filled = 0; ; ) {
      const copied = bytes.copy(gathered, filled, at);
      [filled, at] = [filled + copied, at + copied];
      const next = filled < length ? await output.next() : undefined;
      if (!next || next.done) return gathered.subarray(0, filled);
      [bytes, at] = [next.value, 0];
    }
  }
  try {
    for (const item of items) {
      const header = `${item.id} ${item.mode === MODE.folder ? "tree" : "blob"} ${item.size}\n`;
      const length = header.length + item.size + 1;
      const isHere = at + length <= bytes.length;
      const record = isHere ? bytes.subarray(at, at + length) : await gather(length);
      if (isHere) at += length;
      if (record.length < length || record.toString("latin1", 0, header.length) !== header) {
        throw new PerdureError("damaged", `The snapshot store ${store.path} lacks the file ${item.id}.`);
      }
      yield [item, record.subarray(header.length, -1)];
    }
    await output.next();
  } finally {
    await output.return(undefined);
  }
}

/**
 * Tells what the ignore rules of a snapshot's moment left out, for any path.
 * `unrecorded` gives the text of a folder's ignore file when the snapshot has none.
 */
export async function ignoredAt(
  store: Store,
  tree: Tree,
  outer: readonly OuterRule[],
  unrecorded: (folder: RawPath) => string = () => "",
): Promise<(path: RawPath, isFolder: boolean) => boolean> {
  const files: (TreeEntry & { folder: RawPath })[] = [];
  for (const [path, entry] of tree) {
    const isRules = path === ".gitignore" || path.endsWith("/.gitignore");
    if (isRules && entry.mode.startsWith("100")) files.push({ ...entry, folder: parentOf(path) });
  }
  const texts = new Map<RawPath, string>();
  for await (const [{ folder }, bytes] of withBlobs(store, files)) texts.set(folder, decodeText(bytes));
  const textOf = (folder: RawPath): string => texts.get(folder) ?? unrecorded(folder);
  const known = new Map<RawPath, IgnoreRules | null>([["", IgnoreRules.from(outer).inside("", textOf(""))]]);
  /** Null in an ignored folder. */
  const rulesIn = (folder: RawPath): IgnoreRules | null => {
    if (!known.has(folder)) {
      const above = rulesIn(parentOf(folder));
      known.set(folder, above && !above.ignores(folder, true) ? above.inside(folder, textOf(folder)) : null);
    }
    return known.get(folder) ?? null;
  };
  return (path, isFolder) => rulesIn(parentOf(path))?.ignores(path, isFolder) ?? true;
}
