import { createHash } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { pacer } from "./confined.js";
import type { Written } from "./unpack.js";

const MODE_AT = 24;
const ID_AT = 40;
const ID_BYTES = 20;

/**
 * Puts the times and sizes of the files that are as committed into a SHA-1 index of version 2 from `git read-tree`.
 * Without them, `git status` reads every file.
 */
export async function addStats(path: string, written: Written): Promise<void> {
  const index = await readFile(path);
  const view = new DataView(index.buffer, index.byteOffset, index.length);
  const pace = pacer();
  for (let left = index.readUInt32BE(8), start = 12; left > 0; left--) {
    const nameAt = start + ID_AT + ID_BYTES + 2;
    const end = index.indexOf(0, nameAt);
    const entry = written.tree.get(index.toString("latin1", nameAt, end));
    const mode = index.readUInt32BE(start + MODE_AT);
    const file = entry && written.statsOf(entry);
    const id = index.toString("hex", start + ID_AT, nameAt - 2);
    if (file && entry.id === id && Number.parseInt(entry.mode, 8) === mode) {
      const { ctimeMs, mtimeMs, dev, ino, uid, gid, size } = file;
      const [changedNs, modifiedNs] = [(ctimeMs % 1000) * 1e6, (mtimeMs % 1000) * 1e6];
      const fields = [ctimeMs / 1000, changedNs, mtimeMs / 1000, modifiedNs, dev, ino, mode, uid, gid, size];
      for (let at = 0; at < fields.length; at++) view.setUint32(start + at * 4, fields[at] ?? 0);
    }
    start += (end - start + 8) & ~7;
    if (left % 500 === 0) await pace();
  }
  const checksum = createHash("sha1").update(index.subarray(0, -ID_BYTES));
  checksum.digest().copy(index, index.length - ID_BYTES);
  await writeFile(path, index);
}
