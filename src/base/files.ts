import { linkSync, rmSync, writeFileSync } from "node:fs";
import { open, rename, rm, writeFile } from "node:fs/promises";
import { codeOf } from "./errors.js";

/** Flushes a file, or a directory's list of names, to disk. */
export async function syncPath(path: string): Promise<void> {
  const handle = await open(path, "r");
  await handle.sync().finally(() => handle.close());
}

/** Writes a private file by way of `draft`, so that it appears whole or not at all. The caller syncs its directory. */
export async function writeAtomically(path: string, bytes: string | Uint8Array, draft: string): Promise<void> {
  try {
    await writeFile(draft, bytes, { flag: "wx", mode: 0o600, flush: true });
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

/** Writes a private file, whole, unless it exists. A link never replaces a file, so of two processes that race one wins. */
export function writeOnce(path: string, text: string): void {
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, text, { mode: 0o600, flush: true });
  try {
    linkSync(draft, path);
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Stops reading once it is past `limit`, so an endless stream ends too. */
export async function readUpTo(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  limit: number,
): Promise<{ bytes: Buffer; truncated: boolean }> {
  const read: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    read.push(chunk);
    length += chunk.length;
    if (length > limit) return { bytes: Buffer.concat(read, limit), truncated: true };
  }
  return { bytes: Buffer.concat(read), truncated: false };
}
