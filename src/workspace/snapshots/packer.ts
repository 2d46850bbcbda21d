// A snapshot stores each new version of a file whole, which is quick. Afterwards git merges the newest packs and the
// loose objects into one pack, in which the versions are deltas. No object is dropped, so writers need not know.
import { randomUUID } from "node:crypto";
import { appendFileSync, createReadStream, statSync } from "node:fs";
import { lstat, rename, truncate } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../base/errors.js";
import { syncPath } from "../../base/files.js";
import { namesIn, undefinedIfGone } from "./durable.js";
import { git, lines } from "./git.js";
import { stagePack } from "./packs.js";
import type { Context, Store } from "./store.js";

/** A file with one byte for each block of new versions, so that all processes add to one count without a lock. */
export const BACKLOG = "backlog";
export const BLOCK_BYTES = 4096;
const DUE_BLOCKS = 1024;
/** Packs of up to this many times the backlog are merged, so the work depends on what changed and not on the store. */
const REACH = 4;
/** One version in this many stays whole, which bounds the time to read an old one. */
const MAX_DELTAS = 200;

export function addBacklog(store: Store, blocks: number): void {
  if (blocks > 0) appendFileSync(store.file(BACKLOG), Buffer.alloc(blocks), { mode: 0o600 });
}

function backlogOf(store: Store): number {
  return statSync(store.file(BACKLOG), { throwIfNoEntry: false })?.size ?? 0;
}

/** Packs stores in the background. */
export class Packer {
  private readonly running = new Map<string, { directories: Set<string>; done: Promise<void> }>();

  constructor(private readonly warn: Context["warn"]) {}

  /** Call after a snapshot of `directory`. */
  startIfDue(store: Store, directory: string): void {
    if (this.running.get(store.name)?.directories.add(directory) || backlogOf(store) < DUE_BLOCKS) return;
    const done = packWhileDue(store)
      .catch((error: unknown) => this.warn?.(`The snapshots in ${store.path} stay unpacked: ${messageOf(error)}`))
      .finally(() => this.running.delete(store.name));
    this.running.set(store.name, { directories: new Set([directory]), done });
  }

  /** Waits for the packing that follows the snapshots of `directory`. */
  async finish(directory: string): Promise<void> {
    for (const { directories, done } of [...this.running.values()]) if (directories.has(directory)) await done;
  }
}

async function packWhileDue(store: Store): Promise<void> {
  for (let isOurs = true; isOurs && backlogOf(store) >= DUE_BLOCKS; ) {
    isOurs = await store.packing(async (gate) => {
      const blocks = backlogOf(store);
      try {
        await merge(store, gate, blocks * BLOCK_BYTES * REACH);
      } finally {
        // After a failure too, or every snapshot would try again. A kill leaves the work to the next process.
        await truncate(store.file(BACKLOG), Math.max(backlogOf(store) - blocks, 0));
      }
    });
  }
}

/** Every file enters and leaves the store's objects by way of `gate`. */
async function merge(store: Store, gate: string, maxBytes: number): Promise<void> {
  const objects = store.file("objects");
  const packs = join(objects, "pack");
  const [merged, loose] = await Promise.all([newestPacks(packs, maxBytes), looseIds(objects)]);
  const ids = [lines(loose)];
  for (const name of merged) {
    const index = await git(store.path, ["show-index"], { input: createReadStream(join(packs, `${name}.idx`)) });
    ids.push(index.toString("latin1").replace(/^\d+ (\w+).*$/gm, "$1"));
  }
  const options = ["--quiet", "--delta-base-offset", "--threads=1", `--depth=${MAX_DELTAS}`];
  // Git names a pack by its bytes. With a name of its own, this one is never a pack that someone is about to remove.
  const prefix = `pack-${randomUUID().slice(-12)}`;
  await stagePack(
    store.path,
    (scratch) =>
      git(store.path, ["pack-objects", ...options, join(scratch, "pack", prefix)], {
        input: ids.join(""),
        env: { GIT_OBJECT_DIRECTORY: scratch, GIT_ALTERNATE_OBJECT_DIRECTORIES: "objects" },
      }),
    async (path, name) => {
      await rename(path, join(gate, name));
      await rename(join(gate, name), join(packs, name));
    },
  );
  await syncPath(packs);
  const replaced = [
    ...merged.flatMap((name) => ["idx", "pack", "rev"].map((ending) => join(packs, `${name}.${ending}`))),
    ...loose.map((id) => join(objects, id.slice(0, 2), id.slice(2))),
  ];
  for (const [at, path] of replaced.entries()) await rename(path, join(gate, String(at))).catch(undefinedIfGone);
}

async function newestPacks(folder: string, maxBytes: number): Promise<string[]> {
  const packs: { name: string; size: number; mtimeMs: number }[] = [];
  for (const index of (await namesIn(folder)).filter((name) => name.endsWith(".idx"))) {
    const name = index.slice(0, -".idx".length);
    const stats = await lstat(join(folder, `${name}.pack`)).catch(undefinedIfGone);
    if (stats) packs.push({ name, size: stats.size, mtimeMs: stats.mtimeMs });
  }
  packs.sort((one, other) => other.mtimeMs - one.mtimeMs);
  let bytes = 0;
  const fits = ({ size }: { size: number }): boolean => {
    bytes += size;
    return bytes <= maxBytes;
  };
  return packs.filter(fits).map(({ name }) => name);
}

async function looseIds(objects: string): Promise<string[]> {
  const folders = (await namesIn(objects)).filter((name) => name.length === 2);
  const inside = async (folder: string): Promise<string[]> =>
    (await namesIn(join(objects, folder))).map((name) => folder + name);
  return (await Promise.all(folders.map(inside))).flat().filter((id) => /^[0-9a-f]{40}$/.test(id));
}
