// Git sets no bound on what a pack or a tree expands to, so those from a bundle are measured here first.
import { closeSync, openSync, readSync } from "node:fs";
import { inflateSync } from "node:zlib";
import { PerdureError } from "../../base/errors.js";
import type { Limits } from "../../config/settings.js";
import { pacer } from "./confined.js";
import { git } from "./git.js";
import { PERMISSIONS_NAME } from "./permissions.js";
import type { Store } from "./store.js";
import { isEntryName, MODE, type TreeEntry, withBlobs } from "./trees.js";

/** Git holds whole objects in memory. */
const MAX_OBJECT_BYTES = 256 << 20;
/** What an object costs besides its content, so that countless empty ones meet the limit too. */
const OBJECT_OVERHEAD = 512;
const MAX_DEPTH = 1000;
const OFFSET_DELTA = 6;

export function damagedPack(reason: string): PerdureError {
  return new PerdureError("invalid", `The bundle's snapshots are damaged: ${reason}. Export the session again.`);
}

function tooLarge({ bundleBytes }: Limits): PerdureError {
  return new PerdureError("limit", `The bundle's files expand to more than ${bundleBytes} bytes (limits.bundleBytes).`);
}

/** Git's little-endian number of seven bits a byte. Returns it with the position after it. */
function numberAt(bytes: Buffer, start: number, firstBits = 7): [number, number] {
  let at = start;
  let value = bytes.readUInt8(at) & (2 ** firstBits - 1);
  for (let shift = firstBits; bytes.readUInt8(at++) > 127; shift += 7)
    value += (bytes.readUInt8(at) & 127) * 2 ** shift;
  return [value, at];
}

/** Takes what the pack at `start` expands to from `budget`, and throws `limit` when that runs out. */
export async function measurePack(
  file: string,
  start: number,
  limits: Limits,
  budget: { bytes: number },
): Promise<void> {
  const fd = openSync(file, "r");
  const read = (position: number, length: number): Buffer => {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, readSync(fd, bytes, 0, length, position));
  };
  const charge = (bytes: number): void => {
    budget.bytes -= bytes + OBJECT_OVERHEAD;
    if (!(budget.bytes >= 0)) throw tooLarge(limits);
    if (bytes <= Math.max(MAX_OBJECT_BYTES, limits.snapshotFileBytes)) return;
    throw new PerdureError("limit", `The bundle holds a file of ${bytes} bytes, past limits.snapshotFileBytes.`);
  };
  const pace = pacer();
  try {
    let position = start + 12;
    for (let left = read(start, 12).readUInt32BE(8); left > 0; left--) {
      const header = read(position, 32);
      const type = (header.readUInt8(0) >> 4) & 7;
      const [size, afterSize] = numberAt(header, 0, 4);
      if (type > OFFSET_DELTA) throw damagedPack("a pack has an entry of an unknown kind");
      charge(size);
      position += type === OFFSET_DELTA ? numberAt(header, afterSize)[1] : afterSize;
      // With `info`, zlib also tells how much of the input it used. Its typings don't say so.
      const { buffer, engine } = inflateSync(read(position, size + (size >> 3) + 256), {
        info: true,
        maxOutputLength: size + 1,
      }) as unknown as { buffer: Buffer; engine: { bytesWritten: number } };
      position += engine.bytesWritten;
      if (type === OFFSET_DELTA) charge(numberAt(buffer, numberAt(buffer, 0)[1])[0]);
      await pace();
    }
  } catch (error) {
    throw error instanceof PerdureError ? error : damagedPack("a pack can't be read");
  } finally {
    closeSync(fd);
  }
}

interface Extent {
  entries: number;
  bytes: number;
}

/** Checks that each tree is whole, is within the limits, and has only names that stay inside a workspace. */
export async function checkTrees(store: Store, roots: Iterable<string>, limits: Limits): Promise<void> {
  const listing = await git(store.path, ["cat-file", "--batch-all-objects", "--batch-check", "--buffer"]);
  const blobSizes = new Map<string, number>();
  const trees: TreeEntry[] = [];
  for (const [, id = "", type, size] of listing.toString().matchAll(/^(\w+) (\w+) (\d+)$/gm)) {
    if (type === "blob") blobSizes.set(id, Number(size));
    else if (type === "tree") trees.push({ id, mode: MODE.folder, size: Number(size) });
  }
  const folders = new Map<string, Extent & { inner: string[] }>();
  for await (const [{ id }, bytes] of withBlobs(store, trees)) folders.set(id, parseFolder(bytes, blobSizes));
  const extentOf = (id: string, depth: number): Extent => {
    const folder = folders.get(id);
    if (!folder || depth > MAX_DEPTH) throw damagedPack("a folder is missing or lies too deep");
    for (const inner of folder.inner.splice(0)) {
      const { entries, bytes } = extentOf(inner, depth + 1);
      folder.entries += entries;
      folder.bytes += bytes;
    }
    return folder;
  };
  for (const root of roots) {
    const { entries, bytes } = extentOf(root, 0);
    if (bytes > limits.bundleBytes) throw tooLarge(limits);
    if (entries <= limits.snapshotFiles) continue;
    throw new PerdureError("limit", `The bundle holds more than ${limits.snapshotFiles} files (limits.snapshotFiles).`);
  }
}

function parseFolder(bytes: Buffer, blobSizes: Map<string, number>): Extent & { inner: string[] } {
  const folder = { entries: 0, bytes: 0, inner: [] as string[] };
  const names = new Set<string>();
  for (let at = 0; at < bytes.length; ) {
    const end = bytes.indexOf(0, at);
    const [, mode, name = ""] = /^(100644|100755|120000|40000) (.*)$/s.exec(bytes.toString("latin1", at, end)) ?? [];
    if (end < 0 || !isEntryName(name) || names.has(name)) {
      throw damagedPack(`the entry ${JSON.stringify(name.slice(0, 100))} is not allowed`);
    }
    names.add(name);
    if (name !== PERMISSIONS_NAME) folder.entries++;
    at = end + 21;
    const id = bytes.toString("hex", end + 1, at);
    if (mode === MODE.folder) folder.inner.push(id);
    else if (blobSizes.has(id)) folder.bytes += blobSizes.get(id) ?? 0;
    else throw damagedPack(`the content of ${JSON.stringify(name.slice(0, 100))} is missing`);
  }
  return folder;
}
