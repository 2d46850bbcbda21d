import { createHash, randomUUID } from "node:crypto";
import { type FileHandle, mkdir, open, readdir, readFile, rm, stat, utimes } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ignoring, PerdureError } from "../base/errors.js";
import { syncPath, writeAtomically } from "../base/files.js";
import { damagedBlob, hashBlob, isBlobId, missingBlob, verifiedBlob } from "./blob-id.js";
import type { Blobs } from "./blobs.js";
import { explainFileError } from "./errors.js";
import { PRIVATE_DIRECTORY } from "./home.js";

const PARTIAL = ".partial";
const ABANDONED_AFTER_MS = 3_600_000;
const PIECE_BYTES = 1 << 18;

async function* piecesOf(file: FileHandle): AsyncIterable<Uint8Array> {
  const piece = Buffer.allocUnsafe(PIECE_BYTES);
  for (let at = 0; ; ) {
    const { bytesRead } = await file.read(piece, 0, piece.length, at);
    if (bytesRead === 0) return;
    at += bytesRead;
    yield piece.subarray(0, bytesRead);
  }
}

/** Returns the folders above its own that have changed too. */
async function writeWhole(file: string, bytes: Uint8Array): Promise<string[]> {
  const firstMade = await mkdir(dirname(file), { recursive: true, mode: PRIVATE_DIRECTORY });
  await writeAtomically(file, bytes, `${file}.${randomUUID()}${PARTIAL}`);
  return firstMade ? [...new Set([dirname(dirname(file)), dirname(firstMade)])] : [];
}

/** Blobs as plain files, `<path>/<first two digits>/<id>`. */
export function directoryBlobs(path: string, options: { shared?: boolean } = {}): Blobs {
  const fileOf = (id: string): string => join(path, id.slice(0, 2), id);

  function fail(error: unknown): never {
    throw explainFileError(error, path);
  }

  function ifThere<T>(work: Promise<T>): Promise<T | undefined> {
    return work.catch(ignoring("ENOENT")).catch(fail);
  }

  /** False when the blob is missing or damaged, and so has to be written. */
  async function renew(file: string, bytes: Uint8Array): Promise<boolean> {
    if (!(await ifThere(readFile(file)))?.equals(bytes)) return false;
    const now = new Date();
    return (await ifThere(utimes(file, now, now).then(() => true))) ?? false;
  }

  return {
    shared: options.shared ?? false,

    async put(bytes: Uint8Array): Promise<string> {
      const id = await hashBlob(bytes);
      const file = fileOf(id);
      const above = (await renew(file, bytes)) ? [] : await writeWhole(file, bytes).catch(fail);
      await Promise.all([dirname(file), ...above].map(syncPath)).catch(fail);
      return id;
    },

    async get(id: string): Promise<Uint8Array> {
      const bytes = isBlobId(id) ? await ifThere(readFile(fileOf(id))) : undefined;
      if (!bytes) throw missingBlob(id, path);
      return verifiedBlob(id, bytes, path);
    },

    /** It reads the file twice, so that no piece of a damaged one is given out. */
    async *pieces(id: string): AsyncIterable<Uint8Array> {
      const file = isBlobId(id) ? await ifThere(open(fileOf(id))) : undefined;
      if (!file) throw missingBlob(id, path);
      try {
        const hash = createHash("sha256");
        for await (const piece of piecesOf(file)) hash.update(piece);
        if (hash.digest("hex") !== id) throw damagedBlob(id, path);
        yield* piecesOf(file);
      } catch (error) {
        if (error instanceof PerdureError) throw error;
        fail(error);
      } finally {
        await file.close();
      }
    },

    async has(id: string): Promise<boolean> {
      return isBlobId(id) && (await ifThere(stat(fileOf(id)))) !== undefined;
    },

    async remove(id: string): Promise<void> {
      if (isBlobId(id)) await rm(fileOf(id), { force: true }).catch(fail);
    },

    /** Also sweeps up what killed writers left, which nothing else would ever find. */
    async *list(): AsyncIterable<{ id: string; bytes: number; storedAt: number }> {
      const groups = ((await ifThere(readdir(path))) ?? []).filter((name) => /^[0-9a-f]{2}$/.test(name));
      for (const group of groups) {
        for (const name of (await ifThere(readdir(join(path, group)))) ?? []) {
          const file = join(path, group, name);
          const found = await ifThere(stat(file));
          if (!found) continue;
          if (isBlobId(name)) yield { id: name, bytes: found.size, storedAt: Math.round(found.mtimeMs) };
          else if (name.endsWith(PARTIAL) && Date.now() - found.mtimeMs > ABANDONED_AFTER_MS) await ifThere(rm(file));
        }
      }
    },
  };
}
