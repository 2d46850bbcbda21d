// Writes a snapshot into a new directory. No other process can reach it yet, so this needs none of `checkOut`'s care.
import { closeSync, fstatSync, mkdirSync, openSync, type Stats, symlinkSync, writeFile, writeSync } from "node:fs";
import { promisify } from "node:util";
import { isInTheWay } from "./checkout.js";
import { pacer, SLICE_BYTES, statOf } from "./confined.js";
import { isTemporary } from "./durable.js";
import { usualBits } from "./permissions.js";
import { nameOf, onDisk, parentOf, type RawPath, under } from "./raw-path.js";
import type { SavedFolder } from "./saved-stamps.js";
import { type Stamp, stampOf } from "./stamp.js";
import type { Store } from "./store.js";
import { MODE, modeOf, type Tree, type TreeEntry, withBlobs } from "./trees.js";

export type FileStats = Stamp & Pick<Stats, "dev" | "uid" | "gid">;

const NUMBERS = 7;

/** What the file system said of each file that holds exactly its entry. As objects, they would keep the collector busy. */
export class Written {
  private readonly places = new Map<TreeEntry, number>();
  private readonly numbers: Float64Array;

  constructor(readonly tree: Tree) {
    this.numbers = new Float64Array(tree.size * NUMBERS);
  }

  add(entry: TreeEntry, { ctimeMs, mtimeMs, size, ino, dev, uid, gid }: FileStats): void {
    const at = this.places.size * NUMBERS;
    this.numbers.set([ctimeMs, mtimeMs, size, ino, dev, uid, gid], at);
    this.places.set(entry, at);
  }

  statsOf(entry: TreeEntry): FileStats | undefined {
    const at = this.places.get(entry);
    if (at === undefined) return undefined;
    const { numbers } = this;
    return {
      ctimeMs: numbers[at] ?? 0,
      mtimeMs: numbers[at + 1] ?? 0,
      size: numbers[at + 2] ?? 0,
      ino: numbers[at + 3] ?? 0,
      dev: numbers[at + 4] ?? 0,
      uid: numbers[at + 5] ?? 0,
      gid: numbers[at + 6] ?? 0,
    };
  }
}

interface Unpacked {
  written: Written;
  /** Of the folders as they were when they held exactly their trees. */
  folderStamps: Map<RawPath, Stamp | undefined>;
  failed: RawPath[];
}

export async function unpack(store: Store, tree: Tree, root: RawPath): Promise<Unpacked> {
  const written = new Written(tree);
  const failed: RawPath[] = [];
  const [folders, paths, files]: [RawPath[], RawPath[], TreeEntry[]] = [[], [], []];
  let isExact = true;
  const pace = pacer();
  // All folders come first, so that no symlink can take the place of one where names ignore case.
  for (const [path, entry] of tree) {
    if (entry.mode !== MODE.folder) {
      paths.push(path);
      files.push(entry);
      continue;
    }
    try {
      mkdirSync(onDisk(under(root, path)), (entry.restriction ?? usualBits(true)) | 0o700);
      folders.push(path);
    } catch (error) {
      if (!isInTheWay(error)) throw error;
      isExact = false;
      if (!statOf(under(root, path))) failed.push(path);
    }
    await pace();
  }
  let index = 0;
  for await (const [entry, bytes] of withBlobs(store, files)) {
    const { mode, restriction } = entry;
    const path = paths[index++] ?? "";
    const to = onDisk(under(root, path));
    let fd: number | undefined;
    try {
      if (mode === MODE.link) symlinkSync(bytes, to);
      else {
        fd = openSync(to, "wx", restriction ?? usualBits(mode === MODE.program));
        if (bytes.length > SLICE_BYTES) await promisify(writeFile)(fd, bytes);
        else for (let at = 0; at < bytes.length; ) at += writeSync(fd, bytes, at);
        const stats = fstatSync(fd);
        if (modeOf(stats) === mode) written.add(entry, stats);
      }
    } catch (error) {
      if (!isInTheWay(error)) throw error;
      failed.push(path);
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
    const pause = pace();
    if (pause) await pause;
  }
  const folderStamps = await stampsOf(root, isExact && failed.length === 0 ? folders : []);
  return { written, folderStamps, failed: failed.sort() };
}

async function stampsOf(root: RawPath, folders: readonly RawPath[]): Promise<Unpacked["folderStamps"]> {
  const stamps: Unpacked["folderStamps"] = new Map();
  const pace = pacer();
  for (const path of folders) {
    const now = Date.now();
    const stats = statOf(under(root, path));
    stamps.set(path, stats && stampOf(stats, now));
    await pace();
  }
  return stamps;
}

/** What a first scan would learn. Read it while the directory is still out of reach. */
export function* foldersOf(rootId: string, { written, folderStamps }: Unpacked): Iterable<SavedFolder> {
  // A tree lists all that is under a folder right after it, so only the folders above an entry are unfinished.
  const open: SavedFolder[] = [{ path: "", id: rootId, stamp: undefined, entries: [] }];
  const now = Date.now();
  for (const [path, entry] of written.tree) {
    const [parent, name] = [parentOf(path), nameOf(path)];
    while (open.length > 1 && open.at(-1)?.path !== parent) yield* open.splice(-1);
    const folder = open.at(-1);
    const stats = written.statsOf(entry);
    folder?.entries.push({ name, mode: entry.mode, id: entry.id, stamp: stats && stampOf(stats, now) });
    // An imported tree may have such a name, which a scan must find in order to leave it out.
    if (folder && isTemporary(name)) folder.stamp = undefined;
    if (entry.mode === MODE.folder) open.push({ path, id: entry.id, stamp: folderStamps.get(path), entries: [] });
  }
  yield* open;
}
