import type { DirectoryEntry, FileView } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { readUpTo } from "../../base/files.js";
import { decodeText, isBinary } from "../../config/text-file.js";
import { gitOutput } from "./git.js";
import { nameOf, parentOf, type RawPath, toRaw, toText, under } from "./raw-path.js";
import type { Snapshot } from "./snapshots.js";
import type { Context, Store } from "./store.js";
import { MODE, type Tree, type TreeEntry } from "./trees.js";
import { filesOf } from "./uploads.js";

const VIEW_BYTES = 1 << 20;
const MAX_LINKS = 40;

export async function view(context: Context, snapshot: Snapshot | null, path: string): Promise<FileView> {
  const located = snapshot?.files ? await filesOf(context, snapshot) : undefined;
  const tree: Tree = located?.tree ?? new Map();
  const found = await follow(located?.store, tree, path);
  const entry = tree.get(found);
  if (!located || !entry || entry.mode === MODE.folder) {
    const entries = [...tree]
      .filter(([inner]) => parentOf(inner) === found)
      .map(([inner, child]) => describe(inner, child));
    return { kind: "directory", path: toText(found), entries };
  }
  const { bytes, truncated } = await contentOf(located.store, entry);
  const text = isBinary(bytes) ? null : decodeText(bytes);
  return { kind: "file", path: toText(found), bytes: entry.size, text, truncated };
}

function contentOf(store: Store, { id }: TreeEntry): ReturnType<typeof readUpTo> {
  return readUpTo(gitOutput(store.path, ["cat-file", "blob", id]), VIEW_BYTES);
}

function describe(path: RawPath, { mode, size }: TreeEntry): DirectoryEntry {
  const kind = mode === MODE.folder ? "directory" : mode === MODE.link ? "symlink" : "file";
  return { name: toText(nameOf(path)), kind, bytes: size };
}

/** Resolves `..` and symlinks within the snapshot. */
async function follow(store: Store | undefined, tree: Tree, path: string): Promise<RawPath> {
  const outside = new PerdureError("forbidden", `${path} leads outside the workspace. Give a path inside it.`);
  if (path.startsWith("/")) throw outside;
  const names = toRaw(path).split("/").reverse();
  let at = "";
  let links = 0;
  for (let name = names.pop(); name !== undefined; name = names.pop()) {
    if (name === "" || name === ".") continue;
    if (name === "..") {
      if (at === "") throw outside;
      at = parentOf(at);
      continue;
    }
    const entry = tree.get(under(at, name));
    if (!store || !entry || links > MAX_LINKS)
      throw new PerdureError("not_found", `There is no ${path} in the workspace.`);
    if (entry.mode !== MODE.link) {
      at = under(at, name);
      continue;
    }
    const target = (await contentOf(store, entry)).bytes.toString("latin1", 0, 4096);
    if (target.startsWith("/")) throw outside;
    names.push(...target.split("/").reverse());
    links++;
  }
  return at;
}
