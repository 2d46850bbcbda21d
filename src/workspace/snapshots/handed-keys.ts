// A hosted agent's commands can write its key into any file, and such a file must enter no snapshot. The process that
// takes the snapshot may not have the key, or may have a newer one, so each key leaves a fingerprint in the home.

import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { syncPath } from "../../base/files.js";
import { hashOf } from "../../base/secrets.js";
import { makeFolder, writeDurably } from "./durable.js";

export const HANDED_KEYS_FOLDER = "handed-keys";
/** An empty file's name: the key's length, its first bytes, which keep a search quick, and its hash. */
const FINGERPRINT = /^(\d+)-((?:[0-9a-f]{2})+)-([0-9a-f]{64})$/;

export interface HandedKeys {
  /** Changes when a key is added. */
  id: string;
  /** When the first and the last were added, in epoch milliseconds. */
  firstAt: number;
  lastAt: number;
  longest: number;
  foundIn(bytes: Buffer): boolean;
}

/** Keeps `key` out of this home's snapshots from now on, also as JSON and URLs spell it. */
export async function recordHandedKey(home: string, key: string): Promise<void> {
  const folder = join(home, HANDED_KEYS_FOLDER);
  for (const spelling of [key, JSON.stringify(key).slice(1, -1), encodeURIComponent(key.toWellFormed())]) {
    const bytes = Buffer.from(spelling);
    const start = bytes.toString("hex", 0, Math.min(8, Math.ceil(bytes.length / 4)));
    const path = join(folder, `${bytes.length}-${start}-${hashOf(bytes)}`);
    if (existsSync(path)) continue;
    await makeFolder(folder);
    await Promise.all([writeDurably(path, ""), syncPath(home)]);
  }
}

/** Undefined in a home where no hosted agent has had a key. */
export function handedKeys(home: string): HandedKeys | undefined {
  const folder = join(home, HANDED_KEYS_FOLDER);
  const keys = (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => {
    const [, length, start = "", hash] = FINGERPRINT.exec(name) ?? [];
    if (!hash) return [];
    return { length: Number(length), start: Buffer.from(start, "hex"), hash, at: statSync(join(folder, name)).mtimeMs };
  });
  if (keys.length === 0) return undefined;
  return {
    id: keys.map(({ hash }) => hash).join(),
    firstAt: Math.min(...keys.map(({ at }) => at)),
    lastAt: Math.max(...keys.map(({ at }) => at)),
    longest: Math.max(...keys.map(({ length }) => length)),
    foundIn: (bytes) =>
      keys.some(({ length, start, hash }) => {
        for (let at = bytes.indexOf(start); at >= 0; at = bytes.indexOf(start, at + 1))
          if (hashOf(bytes.subarray(at, at + length)) === hash) return true;
        return false;
      }),
  };
}
