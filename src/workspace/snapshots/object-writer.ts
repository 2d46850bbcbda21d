import { createHash, type Hash } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import { deflate, deflateSync } from "node:zlib";
import { syncPath } from "../../base/files.js";
import { pacer, SLICE_BYTES } from "./confined.js";
import { writeDurably } from "./durable.js";
import { present } from "./git.js";
import { addBacklog, BLOCK_BYTES } from "./packer.js";
import { addPack } from "./packs.js";
import type { Store } from "./store.js";

type ObjectKind = "blob" | "tree";
interface GitObject {
  kind: ObjectKind;
  bytes: Buffer;
  /** It takes the place of an earlier version. */
  isRevision?: boolean;
}

const BATCH_BYTES = 32 << 20;
const CHUNK_BYTES = 64 << 10;
/** Past this many objects, starting git for one pack is cheaper than syncing a file for each. */
const LOOSE_OBJECTS = 32;

function headerOf({ kind, bytes }: GitObject): Buffer {
  return Buffer.from(`${kind} ${bytes.length}\0`);
}

export function objectId(kind: ObjectKind, bytes: Buffer): string {
  return createHash("sha1").update(headerOf({ kind, bytes })).update(bytes).digest("hex");
}

async function hashInSlices(hash: Hash, bytes: Buffer): Promise<Hash> {
  for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
    if (at > 0) await setImmediate();
    hash.update(bytes.subarray(at, at + SLICE_BYTES));
  }
  return hash;
}

async function compress(bytes: Buffer): Promise<Buffer> {
  return bytes.length < 65_536 ? deflateSync(bytes, { level: 1 }) : promisify(deflate)(bytes, { level: 1 });
}

function packEntryHeader({ kind, bytes }: GitObject): Buffer {
  const header: number[] = [];
  let byte = ((kind === "tree" ? 2 : 3) << 4) | (bytes.length & 15);
  for (let rest = bytes.length >>> 4; rest > 0; rest >>>= 7) {
    header.push(byte | 128);
    byte = rest & 127;
  }
  return Buffer.from([...header, byte]);
}

async function* encodePack(objects: GitObject[]): AsyncGenerator<Buffer> {
  const header = Buffer.from("PACK\0\0\0\x02\0\0\0\0", "latin1");
  header.writeUInt32BE(objects.length, 8);
  const checksum = createHash("sha1");
  const pace = pacer();
  let waiting: Buffer[] = [header];
  let bytes = 0;
  for (const object of objects) {
    const compressed = await compress(object.bytes);
    waiting.push(packEntryHeader(object), compressed);
    bytes += compressed.length;
    await pace();
    if (bytes < CHUNK_BYTES && object !== objects.at(-1)) continue;
    for (const chunk of bytes > SLICE_BYTES ? waiting : [Buffer.concat(waiting)]) {
      await hashInSlices(checksum, chunk);
      yield chunk;
    }
    [waiting, bytes] = [[], 0];
  }
  yield checksum.digest();
}

/** Adds objects to a store. They are durable once `flush` resolves. */
export class ObjectWriter {
  private waiting = new Map<string, GitObject>();
  private waitingBytes = 0;

  constructor(private readonly store: Store) {}

  /** `known` is the earlier version, which the store holds. */
  async add(kind: ObjectKind, bytes: Buffer, known?: string): Promise<string> {
    const id = (await hashInSlices(createHash("sha1").update(headerOf({ kind, bytes })), bytes)).digest("hex");
    if (id === known) return id;
    this.waiting.set(id, { kind, bytes, isRevision: known !== undefined });
    this.waitingBytes += bytes.length;
    if (this.waitingBytes > BATCH_BYTES) await this.flush();
    return id;
  }

  async flush(): Promise<void> {
    const objects = this.waiting;
    const isFew = objects.size <= LOOSE_OBJECTS && this.waitingBytes < 1 << 20;
    this.waiting = new Map();
    this.waitingBytes = 0;
    if (isFew) await Promise.all([...objects].map(([id, object]) => this.writeLoose(id, object)));
    else {
      for (const id of await present(this.store.path, objects.keys())) objects.delete(id);
      if (objects.size > 0) await addPack(this.store.path, encodePack([...objects.values()]));
    }
    let blocks = 0;
    for (const { bytes, isRevision } of objects.values())
      if (isRevision) blocks += Math.ceil(bytes.length / BLOCK_BYTES);
    addBacklog(this.store, blocks);
  }

  private async writeLoose(id: string, object: GitObject): Promise<void> {
    const path = this.store.file("objects", id.slice(0, 2), id.slice(2));
    if (existsSync(path)) return;
    const isNewFolder = mkdirSync(dirname(path), { recursive: true, mode: 0o700 }) !== undefined;
    await writeDurably(path, await compress(Buffer.concat([headerOf(object), object.bytes])), this.store.path);
    if (isNewFolder) await syncPath(this.store.file("objects"));
  }
}
