import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { deflate } from "node:zlib";
import type { ChangedFile, Comparison } from "../../api/comparison.js";
import { PerdureError } from "../../base/errors.js";
import { readUpTo } from "../../base/files.js";
import { decodeText, isBinary } from "../../config/text-file.js";
import { PATCH_BYTES } from "./diff.js";
import { withScratch } from "./durable.js";
import { gitOutput } from "./git.js";
import { objectId } from "./object-writer.js";
import { type RawPath, toText } from "./raw-path.js";
import type { Detail } from "./snapshots.js";
import type { Store } from "./store.js";
import { encodeTree, LISTING_BYTES, MODE, type TreeEntry, withBlobs } from "./trees.js";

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
    const compare = (trees: string[], format: string[], limit: number): ReturnType<typeof readUpTo> => {
      const args = ["diff-tree", "-r", exact ? "--no-renames" : "--find-renames", ...format, ...trees];
      return readUpTo(gitOutput(store.path, args, { env }), limit);
    };
    const trees = await treesOf(pairs);
    const summary = await compare(trees, ["--raw", "--numstat", "-z"], LISTING_BYTES);
    if (summary.truncated)
      throw new PerdureError("limit", "Too many files differ to list them. Compare closer entries.");
    const files = changesIn(summary.bytes.toString()).filter((file) => path === undefined || file.path === path);
    if (path === undefined && !exact) return { files, patch: "", truncated: false };
    const own = ({ path: raw }: Pair): boolean => [path, files[0]?.from].includes(toText(raw));
    const { bytes, truncated } =
      path === undefined
        ? await compare(trees, ["--patch"], PATCH_BYTES)
        : await compare(await treesOf(pairs.filter(own)), ["--patch"], FILE_PATCH_BYTES);
    return { files, patch: bytes.toString("utf8", 0, truncated ? bytes.lastIndexOf("\n") + 1 : undefined), truncated };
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

const STATUSES: Readonly<Record<string, ChangedFile["status"]>> = { A: "added", D: "deleted", R: "renamed" };

/** Git prints each file's modes, ids, status and path, and then the line counts of each. A rename has two paths. */
function changesIn(summary: string): ChangedFile[] {
  const fields = summary.split("\0").reverse();
  const files: ChangedFile[] = [];
  while (fields.at(-1)?.startsWith(":")) {
    const [, , before = "", after = "", letters = ""] = fields.pop()?.split(" ") ?? [];
    const status = STATUSES[letters.charAt(0)] ?? "modified";
    const from = status === "renamed" ? { from: fields.pop() ?? "" } : {};
    const version = `${before.slice(0, 12)}..${after.slice(0, 12)}`;
    files.push({ path: fields.pop() ?? "", status, ...from, version, additions: 0, deletions: 0, binary: false });
  }
  return files.map((file) => {
    const [added, deleted] = fields.pop()?.split("\t") ?? [];
    if (file.status === "renamed") fields.length -= 2;
    return { ...file, additions: Number(added) || 0, deletions: Number(deleted) || 0, binary: added === "-" };
  });
}
