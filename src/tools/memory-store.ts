import { mkdir, realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { PerdureError } from "../base/errors.js";
import type { Records } from "../base/records.js";
import { oneLine } from "../base/text.js";
import { validate } from "../base/validate.js";
import type { Settings } from "../config/settings.js";
import { decodeText, formatOf } from "../config/text-file.js";
import type { Header } from "../session/format/state.js";
import type { Workspace } from "../workspace/workspace.js";
import { attempt, isMissing, readBytes, replaceFile } from "./files/disk.js";
import { withChange } from "./files/encoding.js";
import { digest, sizeOf } from "./text.js";

const NOTES_PATH = ".perdure/notes.md";
export const MEMORY_TOOL = "memory";
export const MAX_FACT_LENGTH = 2000;
const MAX_BYTES = 2e6;
const LOCK_MS = 10_000;
const SharedMemory = z.object({ format: z.literal(1), text: z.string() });

export interface MemoryContext {
  header: Header;
  settings: Settings;
  records: Records;
  /** Whether other machines serve the same owners. By default, whether blobs are kept outside the home. */
  sharedMemory?: boolean;
}

/** A Markdown document that several sessions may change at once. */
export interface Notebook {
  read(): Promise<string>;
  /** `change` may be called more than once. False when it changed nothing. */
  update(change: (text: string) => string): Promise<boolean>;
}

/** Adds the facts that the owner's memory lacks, and returns their lines. A group, or a session without the memory tool, adds nothing. */
export async function remember(context: MemoryContext, facts: readonly string[]): Promise<string> {
  let added = "";
  if (facts.length === 0 || !context.header.tools.includes(MEMORY_TOOL)) return added;
  await ownerMemory(context)?.update((text) => {
    const grown = withFacts(text, facts);
    added = grown.slice(text.length).trim();
    return grown;
  });
  return added;
}

export function withFacts(text: string, facts: readonly string[]): string {
  const bare = (line: string): string => oneLine(line, MAX_FACT_LENGTH + 2).replace(/^[-*] /, "");
  const known = new Set(text.split("\n").map(bare));
  const fresh = [...new Set(facts.map(bare))].filter((fact) => fact !== "" && !known.has(fact));
  if (fresh.length === 0) return text;
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const gap = text === "" || text.endsWith("\n") ? "" : newline;
  const grown = text + gap + fresh.map((fact) => `- ${fact}${newline}`).join("");
  if (Buffer.byteLength(grown) <= MAX_BYTES) return grown;
  throw new PerdureError("limit", `Memory is at its limit of ${sizeOf(MAX_BYTES)}. Remove what is out of date.`);
}

/** The owner's personal memory. A group has none, since its other members would read it. */
export function ownerMemory({ header, settings, records, sharedMemory }: MemoryContext): Notebook | undefined {
  if (header.group) return undefined;
  const file = memoryFile(header.owner, settings, records);
  return (sharedMemory ?? settings.blobUrl !== undefined) ? sharedNotebook(header.owner, records, file) : file;
}

/** Adds this machine's memory file to what all machines share. */
export async function shareMemory(owner: string, settings: Settings, records: Records): Promise<void> {
  const local = await memoryFile(owner, settings, records).read();
  const shared = sharedNotebook(owner, records, { read: async () => "" });
  await shared.update((text) => (text === "" ? local : withFacts(text, local.split("\n"))));
}

function memoryFile(owner: string, settings: Settings, records: Records): Notebook {
  const path = join(settings.home, "memory", `${fileNameOf(owner)}.md`);
  return fileNotebook(path, records, 0o600, async (access) => {
    if (access === "write") await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    return realpath(path).catch(async () => join(await realpath(dirname(path)), basename(path)));
  });
}

export function projectNotes(workspace: Workspace, records: Records): Notebook {
  return fileNotebook(NOTES_PATH, records, 0o666, (access) => workspace.resolve(NOTES_PATH, access));
}

/** Distinct owners get distinct names, also where the file system ignores case. */
function fileNameOf(owner: string): string {
  return /^[a-z0-9_-]{1,64}$/.test(owner) ? owner : `${owner.replace(/\W/g, "-").slice(0, 64)}.${digest(owner, 16)}`;
}

function fileNotebook(
  name: string,
  records: Records,
  mode: number,
  locate: (access: "read" | "write") => Promise<string>,
): Notebook {
  const load = (): Promise<Buffer> =>
    attempt(`read ${name}`, () =>
      locate("read")
        .then((path) => readBytes(path, MAX_BYTES))
        .catch((error) => (isMissing(error) ? Buffer.alloc(0) : Promise.reject(error))),
    );
  return {
    read: async () => decodeText(await load()),
    async update(change): Promise<boolean> {
      const path = await attempt(`write ${name}`, () => locate("write"));
      return locked(records, digest(path), async () => {
        const bytes = await load();
        const format = formatOf(bytes);
        const before = decodeText(bytes, format.encoding);
        const after = change(before);
        if (after === before) return false;
        const saved = withChange(bytes, format, after);
        if (!saved.ok) throw new PerdureError("invalid", `Can't write ${name}: it must first be saved as UTF-8.`);
        await attempt(`write ${name}`, () => replaceFile(path, saved.bytes, path, mode));
        return true;
      });
    },
  };
}

/** Until its first change it reads as `seed`, so that memory comes along when one machine becomes several. */
function sharedNotebook(owner: string, records: Records, seed: Pick<Notebook, "read">): Notebook {
  const load = async (): Promise<{ text: string; version: number }> => {
    const record = await records.get("memory", owner);
    if (!record) return { text: await seed.read(), version: 0 };
    return { text: validate(SharedMemory, record.value, "stored memory").text, version: record.version };
  };
  return {
    read: async () => (await load()).text,
    async update(change): Promise<boolean> {
      // Compare and swap: a failed put means that another writer got in first, so read again.
      for (;;) {
        const before = await load();
        const text = change(before.text);
        if (text === before.text) return false;
        if (await records.put("memory", owner, { format: 1, text }, { ifVersion: before.version })) return true;
      }
    },
  };
}

/** Keeps out other processes too. The lock of one that died runs out. */
async function locked<T>(records: Records, key: string, work: () => Promise<T>): Promise<T> {
  for (;;) {
    const held = await records.get("memory-lock", key);
    const version = held?.version ?? 0;
    const isFree = typeof held?.value !== "number" || Math.abs(Date.now() - held.value) > LOCK_MS;
    if (isFree && (await records.put("memory-lock", key, Date.now(), { ifVersion: version }))) {
      return work().finally(() => records.put("memory-lock", key, null, { ifVersion: version + 1 }));
    }
    await sleep(10);
  }
}
