// What a directory's files and folders were last stored as, so that a new process or a new fork need not read them.
import { readFile, stat } from "node:fs/promises";
import { pacer } from "./confined.js";
import { undefinedIfGone, writeDurably } from "./durable.js";
import type { Node } from "./listing.js";
import type { RawPath } from "./raw-path.js";
import type { Stamp } from "./stamp.js";
import { keyOf, type Store } from "./store.js";
import { MODE, type Mode } from "./trees.js";

export interface SavedEntry {
  name: RawPath;
  mode: Mode;
  id: string;
  stamp: Stamp | undefined;
}

/** `entries` are all that the tree `id` lists. */
export interface SavedFolder {
  path: RawPath;
  id: string;
  entries: SavedEntry[];
}

const FOLDER = /^(\w{40}) ([^\0]*)\0/;
const ENTRY = /(100644|100755|120000|40000) (\w{40}) (?:-|(\S+) (\S+) (\d+) (\S+)) ([^\0]+)\0/y;

function pathOf(store: Store, root: RawPath): string {
  return store.file(`stamps-${keyOf(root)}`);
}

function recordOf({ name, mode, id, stamp }: SavedEntry): string {
  return `${mode} ${id} ${stamp ? `${stamp.ctimeMs} ${stamp.mtimeMs} ${stamp.size} ${stamp.ino}` : "-"} ${name}\0`;
}

/** Each record ends with a NUL, and so does each folder's run of records. The first run is the store's epoch. */
export async function saveStamps(
  store: Store,
  epoch: string,
  root: RawPath,
  folders: Iterable<SavedFolder>,
): Promise<void> {
  const runs = [Buffer.from(`${epoch}\0\0`)];
  const pace = pacer();
  for (const { path, id, entries } of folders) {
    runs.push(Buffer.from(`${id} ${path}\0${entries.map(recordOf).join("")}\0`, "latin1"));
    await pace();
  }
  await writeDurably(pathOf(store, root), Buffer.concat(runs));
}

/** Tells freshly listed folders what was saved about them in this epoch, and after the time `savedAfter`. */
export async function loadStamps(
  store: Store,
  epoch: string,
  root: RawPath,
  folders: Node[],
  savedAfter?: number,
): Promise<void> {
  if (savedAfter && ((await stat(pathOf(store, root)).catch(undefinedIfGone))?.mtimeMs ?? 0) <= savedAfter) return;
  const text = await readFile(pathOf(store, root), "latin1").catch(undefinedIfGone);
  if (!text?.startsWith(`${epoch}\0\0`)) return;
  const nodes = new Map(folders.map((node) => [node.path, node]));
  const pace = pacer();
  for (const run of text.split("\0\0").slice(1, -1)) {
    const records = `${run}\0`;
    const [header = "", id, path] = FOLDER.exec(records) ?? [];
    const node = path === undefined ? undefined : nodes.get(path);
    if (node && id) loadFolder(node, id, records.slice(header.length));
    await pace();
  }
}

function loadFolder(node: Node, id: string, records: string): void {
  const { folder } = node;
  if (!folder) return;
  const children = new Map(folder.covered.map((child) => [child.name, child]));
  let isWhole = true;
  for (ENTRY.lastIndex = 0; ENTRY.lastIndex < records.length; ) {
    const [, mode, blob, ctimeMs, mtimeMs, size, ino, name = ""] = ENTRY.exec(records) ?? [];
    if (!blob) return;
    const child = children.get(name);
    if (child?.isFolder !== (mode === MODE.folder)) isWhole = false;
    else children.delete(name);
    if (!child || child.isFolder || mode === MODE.folder) continue;
    child.stored = { mode: mode as Mode, id: blob };
    if (ino) child.stamp = { ctimeMs: Number(ctimeMs), mtimeMs: Number(mtimeMs), size: Number(size), ino: Number(ino) };
  }
  // The root's tree also holds the permissions, so it is always made anew.
  if (!isWhole || node.path === "") return;
  node.stored = { mode: MODE.folder, id };
  folder.recorded = folder.covered.filter(({ name }) => !children.has(name));
}
