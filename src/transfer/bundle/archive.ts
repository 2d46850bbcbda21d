import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { extract, pack } from "tar-stream";
import { z } from "zod";
import { PerdureError } from "../../base/errors.js";
import type { Limits } from "../../config/settings.js";
import { Seq, Time } from "../../session/format/content.js";
import { readJson } from "../../workspace/snapshots/durable.js";
import { peek, unpacked } from "../shared/byte-stream.js";

// The container, as docs/bundle.md describes it.

export const VERSION = 2;
export const MANIFEST = "perdure-bundle.json";
export const SNAPSHOTS = "snapshots.pack";
const MEMBER = /^(perdure-bundle\.json|snapshots\.pack|sessions\/\d{1,5}\.jsonl|blobs\/[0-9a-f]{64})$/;
const MANIFEST_BYTES = 4 << 20;
/** What a file costs on disk, so that empty members count against the limit too. */
const MEMBER_OVERHEAD = 4096;
/** A blob is held in memory while it is stored. */
const LARGEST_BLOB = 256 << 20;

export const Manifest = z.object({
  version: z.literal([1, VERSION]),
  exportedAt: Time,
  /** The exported session, then its sub-agents, each after its `parent`, which is an index into this list. */
  sessions: z
    .array(
      z.object({
        id: z.string().max(200),
        name: z.string().max(200).nullable(),
        parent: Seq.nullable(),
        entries: Seq.min(1),
      }),
    )
    .min(1)
    .max(10_000)
    .refine((all) => all.every(({ parent }, at) => (at === 0 ? parent === null : parent !== null && parent < at))),
});
export type Manifest = z.infer<typeof Manifest>;

export function logMember(index: number): string {
  return `sessions/${index}.jsonl`;
}

export function blobMember(id: string): string {
  return `blobs/${id}`;
}

/** Where a member is while the bundle is packed or unpacked. The folder has no subfolders. */
export function memberFile(folder: string, name: string): string {
  return join(folder, name.replace("/", "-"));
}

export function damagedBundle(path: string, reason: string): PerdureError {
  return new PerdureError(
    "invalid",
    `The bundle ${path} is damaged: ${reason}. Nothing was imported. Export it again.`,
  );
}

/** A tar file begins with the name of its first member. */
export async function isBundle(path: string): Promise<boolean> {
  const [, whole] = await peek(unpacked(path));
  for await (const start of whole) return start.toString("latin1", 0, MANIFEST.length + 1) === `${MANIFEST}\0`;
  return false;
}

export type Member = { name: string } & ({ file: string } | { bytes: Uint8Array });

/** Returns what the members count against `limits.bundleBytes`. */
export async function writeArchive(members: AsyncIterable<Member>, file: string): Promise<number> {
  const tar = pack();
  let total = 0;
  async function fill(): Promise<void> {
    for await (const member of members) {
      const size = "file" in member ? (await stat(member.file)).size : member.bytes.length;
      const content = "file" in member ? createReadStream(member.file) : Readable.from([member.bytes]);
      await pipeline(content, tar.entry({ name: member.name, size, mode: 0o600, mtime: new Date(0) }));
      total += size + MEMBER_OVERHEAD;
    }
    tar.finalize();
  }
  const written = pipeline(tar, createGzip(), createWriteStream(file, { mode: 0o600, flush: true }));
  await Promise.all([written, fill().catch((error: unknown) => tar.destroy(error as Error))]);
  return total;
}

export interface Unpacked {
  manifest: Manifest;
  /** The SHA-256 of each member. */
  members: Map<string, string>;
}

async function checkVersion(path: string, file: string): Promise<void> {
  const version = (await readJson(file, z.object({ version: z.number() })))?.version ?? VERSION;
  if (version <= VERSION) return;
  const problem = `${path} is a bundle of version ${version}, and this Perdure reads up to ${VERSION}.`;
  throw new PerdureError("invalid", `${problem} Upgrade Perdure. Nothing was imported.`);
}

/** Unpacks into `folder`, under names of our own choosing, and never more than the limit. */
export async function readArchive(path: string, folder: string, limits: Limits): Promise<Unpacked> {
  const members = new Map<string, string>();
  const tooLarge = new PerdureError(
    "limit",
    `${path} expands to more than ${limits.bundleBytes} bytes (limits.bundleBytes).`,
  );
  async function* bounded(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    let bytes = 0;
    for await (const chunk of chunks) {
      bytes += chunk.length;
      if (bytes > limits.bundleBytes) throw tooLarge;
      yield chunk;
    }
  }
  const tar = extract();
  async function unpack(): Promise<void> {
    let left = limits.bundleBytes;
    for await (const member of tar) {
      const { name, type, size = 0 } = member.header;
      const largest = name.startsWith("blobs/")
        ? Math.max(LARGEST_BLOB, 2 * limits.outputBytes, limits.attachmentBytes)
        : Infinity;
      left -= size + MEMBER_OVERHEAD;
      if (!(left >= 0)) throw tooLarge;
      if (
        type !== "file" ||
        !MEMBER.test(name) ||
        members.has(name) ||
        size > (name === MANIFEST ? MANIFEST_BYTES : largest)
      ) {
        throw damagedBundle(path, `the member ${JSON.stringify(name.slice(0, 100))} is not allowed`);
      }
      const hash = createHash("sha256");
      const hashed = async function* (): AsyncIterable<Buffer> {
        for await (const chunk of member as AsyncIterable<Buffer>) {
          hash.update(chunk);
          yield chunk;
        }
      };
      await pipeline(hashed, createWriteStream(memberFile(folder, name), { flags: "wx", mode: 0o600 }));
      const digest = hash.digest("hex");
      members.set(name, digest);
      if (name === MANIFEST) await checkVersion(path, memberFile(folder, name));
      if (name.startsWith("blobs/") && name !== blobMember(digest)) throw damagedBundle(path, `${name} was changed`);
    }
  }
  const [start, bytes] = await peek(createReadStream(path));
  const source = Readable.from(bytes);
  // A browser may have removed the compression.
  const fed = start[0] === 0x1f ? pipeline(source, createGunzip(), bounded, tar) : pipeline(source, bounded, tar);
  const failures = (await Promise.allSettled([unpack(), fed])).flatMap((end) =>
    end.status === "rejected" ? [end.reason] : [],
  );
  const explained = failures.find(
    (error) => error instanceof PerdureError || (error instanceof Error && "syscall" in error),
  );
  if (failures.length > 0) throw explained ?? damagedBundle(path, "it is cut short, or its bytes were changed");
  const manifest = await readJson(memberFile(folder, MANIFEST), Manifest);
  if (!manifest) throw damagedBundle(path, `${MANIFEST} can't be read`);
  return { manifest, members };
}
