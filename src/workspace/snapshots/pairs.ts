import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { deflate } from "node:zlib";
import type { Comparison } from "../../api/comparison.js";
import { decodeText, isBinary } from "../../config/text-file.js";
import { readChanges, readPatch, SUMMARY } from "./diff.js";
import { withScratch } from "./durable.js";
import { gitOutput } from "./git.js";
import { objectId } from "./object-writer.js";
import { type RawPath, toText } from "./raw-path.js";
import type { Detail } from "./snapshots.js";
import type { Store } from "./store.js";
import { encodeTree, MODE, type TreeEntry, withBlobs } from "./trees.js";

/** A file's content: in a store, or at hand. */
export type Version = TreeEntry & ({ store: Store } | { bytes: Buffer });

export interface Pair {
  path: RawPath;
  before: Version | undefined;
  after: Version | undefined;
}

type Files = Map<RawPath, Version>;

const FILE_PATCH_BYTES = 8 << 20;
/** Guessing an encoding is slow, so larger files, and those past the total, are compared as they are. */
const DECODED_BYTES = { file: 1 << 20, total: 8 << 20 };

/** Lets git compare any set of files, as two trees in a scratch folder of objects. No store changes. */
export async function describePairs(
  pairs: readonly Pair[],
  stores: readonly Store[],
  { path, exact }: Detail,
): Promise<Omit<Comparison, "leftOut">> {
  const [store] = stores;
  if (!store || pairs.length === 0) return { files: [], patch: "", truncated: false };
  return withScratch(store.path, async (scratch) => {
    const alternates = stores.map(({ name }) => `../${name}/objects`).join(":");
    const env = { GIT_OBJECT_DIRECTORY: scratch, GIT_ALTERNATE_OBJECT_DIRECTORIES: alternates };
    const treesOf = async (chosen: readonly Pair[]): Promise<string[]> => {
      const sides = (["before", "after"] as const).map(
        (side): Files => new Map(chosen.flatMap((pair) => (pair[side] ? [[pair.path, pair[side]]] : []))),
      );
      const trees: string[] = [];
      for (const files of sides) trees.push(await writeTree(scratch, exact ? files : await decoded(files)));
      return trees;
    };
    const renames = exact ? "--no-renames" : "--find-renames";
    const compare = (trees: string[], format: readonly string[]): AsyncIterable<Buffer> =>
      gitOutput(store.path, ["diff-tree", "-r", renames, ...format, ...trees], { env });
    const trees = await treesOf(pairs);
    const all = await readChanges(compare(trees, SUMMARY));
    if (path === undefined) {
      const patch = exact ? await readPatch(compare(trees, ["--patch"])) : { patch: "", truncated: false };
      return { files: all, ...patch };
    }
    const files = all.filter((file) => file.path === path);
    const own = pairs.filter((pair) => [path, files[0]?.from].includes(toText(pair.path)));
    return { files, ...(await readPatch(compare(await treesOf(own), ["--patch"]), FILE_PATCH_BYTES)) };
  });
}

/** The same files, with text in other encodings as UTF-8. */
async function decoded(files: Files): Promise<Files> {
  const result = new Map(files);
  const decode = (path: RawPath, version: Version, raw: Buffer): void => {
    if (isBinary(raw)) return;
    const bytes = Buffer.from(decodeText(raw));
    if (!bytes.equals(raw))
      result.set(path, { mode: version.mode, id: objectId("blob", bytes), size: bytes.length, bytes });
  };
  const stored = new Map<Store, (Version & { path: RawPath })[]>();
  let total = 0;
  for (const [path, version] of files) {
    if (version.size > DECODED_BYTES.file || total > DECODED_BYTES.total) continue;
    total += version.size;
    if ("bytes" in version) decode(path, version, version.bytes);
    else if (!stored.get(version.store)?.push({ ...version, path })) stored.set(version.store, [{ ...version, path }]);
  }
  for (const [store, versions] of stored) {
    for await (const [version, bytes] of withBlobs(store, versions)) decode(version.path, version, bytes);
  }
  return result;
}

async function writeObject(objects: string, type: "blob" | "tree", bytes: Buffer): Promise<string> {
  const id = objectId(type, bytes);
  const whole = Buffer.concat([Buffer.from(`${type} ${bytes.length}\0`), bytes]);
  await mkdir(join(objects, id.slice(0, 2)), { recursive: true });
  await writeFile(join(objects, id.slice(0, 2), id.slice(2)), await promisify(deflate)(whole, { level: 1 }));
  return id;
}

async function writeTree(objects: string, files: Files): Promise<string> {
  const entries: Parameters<typeof encodeTree>[0] = [];
  const folders = new Map<RawPath, Files>();
  for (const [path, version] of files) {
    const [name = "", ...rest] = path.split("/");
    if (rest.length > 0) folders.set(name, (folders.get(name) ?? new Map()).set(rest.join("/"), version));
    else {
      if ("bytes" in version) await writeObject(objects, "blob", version.bytes);
      entries.push({ name, mode: version.mode, id: version.id });
    }
  }
  for (const [name, inner] of folders) entries.push({ name, mode: MODE.folder, id: await writeTree(objects, inner) });
  return writeObject(objects, "tree", encodeTree(entries));
}
