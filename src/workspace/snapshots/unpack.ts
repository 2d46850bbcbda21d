// Writes a snapshot into a new directory. No other process can reach it yet, so this needs none of `checkOut`'s care.
import { closeSync, fstatSync, mkdirSync, openSync, type Stats, symlinkSync, writeFile, writeSync } from "node:fs";
import { promisify } from "node:util";
import { isInTheWay, type Write } from "./checkout.js";
import { pacer, SLICE_BYTES, statOf } from "./confined.js";
import { usualBits } from "./permissions.js";
import { nameOf, onDisk, parentOf, type RawPath, under } from "./raw-path.js";
import type { SavedFolder } from "./saved-stamps.js";
import { type Stamp, stampOf } from "./stamp.js";
import type { Store } from "./store.js";
import { MODE, modeOf, type Tree, withBlobs } from "./trees.js";

/** A file that holds exactly the blob `id`, with what the file system said of it then. */
export interface Written extends Stamp, Pick<Stats, "dev" | "uid" | "gid"> {
  id: string;
  mode: Write["mode"];
}

interface Unpacked {
  written: Map<RawPath, Written>;
  failed: RawPath[];
}

export async function unpack(store: Store, tree: Tree, root: RawPath): Promise<Unpacked> {
  const written = new Map<RawPath, Written>();
  const failed: RawPath[] = [];
  const files: Write[] = [];
  const pace = pacer();
  // All folders come first, so that no symlink can take the place of one where names ignore case.
  for (const [path, { mode, id, size, restriction }] of tree) {
    if (mode !== MODE.folder) files.push({ path, mode, id, size, restriction });
    else {
      try {
        mkdirSync(onDisk(under(root, path)), (restriction ?? usualBits(true)) | 0o700);
      } catch (error) {
        if (!isInTheWay(error)) throw error;
        if (!statOf(under(root, path))) failed.push(path);
      }
      await pace();
    }
  }
  for await (const [{ path, mode, id, restriction }, bytes] of withBlobs(store, files)) {
    const to = onDisk(under(root, path));
    let fd: number | undefined;
    try {
      if (mode === MODE.link) symlinkSync(bytes, to);
      else {
        fd = openSync(to, "wx", restriction ?? usualBits(mode === MODE.program));
        if (bytes.length > SLICE_BYTES) await promisify(writeFile)(fd, bytes);
        else for (let at = 0; at < bytes.length; ) at += writeSync(fd, bytes, at);
        const stats = fstatSync(fd);
        const { ctimeMs, mtimeMs, size, ino, dev, uid, gid } = stats;
        if (modeOf(stats) === mode) written.set(path, { id, mode, ctimeMs, mtimeMs, size, ino, dev, uid, gid });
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
  return { written, failed: failed.sort() };
}

/** What a first scan would learn. Call it while the directory is still out of reach. */
export async function foldersOf(id: string, tree: Tree, written: Unpacked["written"]): Promise<Iterable<SavedFolder>> {
  const folders = new Map<RawPath, SavedFolder>([["", { path: "", id, entries: [] }]]);
  const now = Date.now();
  const pace = pacer();
  for (const [path, { mode, id }] of tree) {
    const file = written.get(path);
    folders.get(parentOf(path))?.entries.push({ name: nameOf(path), mode, id, stamp: file && stampOf(file, now) });
    if (mode !== MODE.folder) continue;
    folders.set(path, { path, id, entries: [] });
    await pace();
  }
  return folders.values();
}
