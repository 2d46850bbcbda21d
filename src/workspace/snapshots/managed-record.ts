import { existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { z } from "zod";
import { makeFolder, namesIn, readJson, removeAll, sweep, undefinedIfGone, writeDurably } from "./durable.js";
import { OuterRule } from "./ignore-rules.js";
import { type Context, keyOf, snapshotsFolder } from "./store.js";

/** What this machine knows about a managed directory that it filled. */
const ManagedRecord = z.object({
  version: z.literal(1),
  directory: z.string(),
  /** The parent's rules that are not among its files, so that both ignore the same. */
  outer: z.array(OuterRule),
  /** Ignored paths that the parent tracked. */
  tracked: z.array(z.string()),
  /** With shared blobs, the last upload of these files. */
  reached: z.string().nullable(),
  /** The upload before it, which the log still names if it never got the last. */
  passed: z.string().nullable(),
  /** The result of a fill that no wake has finished acting on, as by running the setup command. */
  unfinished: z
    .object({ outcome: z.enum(["created", "updated"]), ignoredMissing: z.boolean(), notes: z.array(z.string()) })
    .optional(),
});
export type ManagedRecord = z.infer<typeof ManagedRecord>;

function pathOf(context: Context, directory: string): string {
  return snapshotsFolder(context, "managed", keyOf(resolve(directory)));
}

export function readRecord(context: Context, directory: string): Promise<ManagedRecord | undefined> {
  return readJson(pathOf(context, directory), ManagedRecord);
}

export async function writeRecord(context: Context, record: ManagedRecord): Promise<void> {
  const path = pathOf(context, record.directory);
  await makeFolder(dirname(path));
  await writeDurably(path, JSON.stringify(record));
}

export function removeRecord(context: Context, directory: string): Promise<void> {
  return removeAll(pathOf(context, directory));
}

/** Removes the records, older than `before`, of directories that are gone. */
export async function removeOrphanRecords(context: Context, before: number): Promise<void> {
  const folder = snapshotsFolder(context, "managed");
  await sweep(folder);
  for (const name of await namesIn(folder)) {
    const record = await readJson(join(folder, name), ManagedRecord);
    const stats = await stat(join(folder, name)).catch(undefinedIfGone);
    if (record && stats && stats.mtimeMs <= before && !existsSync(record.directory))
      await removeAll(join(folder, name));
  }
}
