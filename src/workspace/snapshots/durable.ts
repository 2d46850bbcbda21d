import { randomUUID } from "node:crypto";
import { lstat, mkdir, readdir, readFile, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { z } from "zod";
import { syncPath, writeAtomically } from "../../base/files.js";
import { tryParseJson } from "../../base/json.js";
import { isAlive } from "../../base/system-program.js";
import { isGone } from "./confined.js";

const TEMPORARY = /^\.perdure-tmp-(\d+)-[0-9a-f]{12}$/;
/** After this long a process id may belong to another program. */
const ABANDONED_MS = 6 * 3_600_000;

/** Names its process, so that what a killed one left can be told from work in progress. */
export function temporaryName(): string {
  return `.perdure-tmp-${process.pid}-${randomUUID().slice(-12)}`;
}

export function isTemporary(name: string): boolean {
  return TEMPORARY.test(name);
}

export function processOf(temporary: string): string | undefined {
  return TEMPORARY.exec(temporary)?.[1];
}

export function isAbandoned(name: string, changedAt: number): boolean {
  const pid = processOf(name);
  return pid !== undefined && (!isAlive(Number(pid)) || changedAt < Date.now() - ABANDONED_MS);
}

export function undefinedIfGone(error: unknown): undefined {
  if (isGone(error)) return undefined;
  throw error;
}

export async function namesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(undefinedIfGone)) ?? [];
}

export function removeAll(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 3 });
}

export async function makeFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true, mode: 0o700 });
}

/** Removes what killed processes left in a folder, and returns the temporary names that are still in use. */
export async function sweep(folder: string): Promise<string[]> {
  const inUse: string[] = [];
  for (const name of (await namesIn(folder)).filter(isTemporary)) {
    const stats = await lstat(join(folder, name)).catch(undefinedIfGone);
    if (stats && isAbandoned(name, stats.ctimeMs)) await removeAll(join(folder, name));
    else if (stats) inUse.push(name);
  }
  return inUse;
}

export async function withScratch<T>(parent: string, use: (folder: string) => Promise<T>): Promise<T> {
  const folder = join(parent, temporaryName());
  await makeFolder(folder);
  try {
    return await use(folder);
  } finally {
    await removeAll(folder);
  }
}

/** The file appears whole or not at all. `scratch` is a folder on the same file system that gets swept. */
export async function writeDurably(path: string, bytes: string | Uint8Array, scratch = dirname(path)): Promise<void> {
  await writeAtomically(path, bytes, join(scratch, temporaryName()));
  await syncPath(dirname(path));
}

/** Undefined when the file is missing or is not what the schema describes. */
export async function readJson<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const text = await readFile(path, "utf8").catch(undefinedIfGone);
  return text === undefined ? undefined : tryParseJson(text, schema);
}
