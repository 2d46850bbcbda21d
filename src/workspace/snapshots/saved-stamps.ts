// What a directory's files and folders were last stored as, so that a new process or a new fork need not read them.
// After the header, each folder has: the length of its text, its number of entries, its own stamp and one for each
// entry, and the text. Stamps are binary, since printing and parsing their times costs as much as asking for them.
import { readFile, stat } from "node:fs/promises";
import { pacer } from "./confined.js";
import { undefinedIfGone, writeDurably } from "./durable.js";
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
  /** Set only if the folder held nothing but `entries`. While it stays the same, the folder need not be listed. */
  stamp: Stamp | undefined;
  entries: SavedEntry[];
}

const MODES: readonly Mode[] = [MODE.file, MODE.program, MODE.link, MODE.folder];
const ID_LENGTH = 40;
const LENGTHS_BYTES = 8;
const STAMP_BYTES = 32;

function pathOf(store: Store, root: RawPath): string {
  return store.file(`stamps-${keyOf(root)}`);
}

function headerOf(epoch: string): string {
  return `2 ${epoch}\0`;
}

function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Where a folder's stamp of that index starts. Its text starts where one more would. */
function stampAt(start: number, index: number): number {
  return start + LENGTHS_BYTES + index * STAMP_BYTES;
}

function writeStamp(view: DataView, at: number, stamp: Stamp | undefined): void {
  view.setFloat64(at, stamp?.ctimeMs ?? Number.NaN);
  view.setFloat64(at + 8, stamp?.mtimeMs ?? 0);
  view.setFloat64(at + 16, stamp?.size ?? 0);
  view.setFloat64(at + 24, stamp?.ino ?? 0);
}

function readStamp(view: DataView, at: number): Stamp | undefined {
  const ctimeMs = view.getFloat64(at);
  if (Number.isNaN(ctimeMs)) return undefined;
  return { ctimeMs, mtimeMs: view.getFloat64(at + 8), size: view.getFloat64(at + 16), ino: view.getFloat64(at + 24) };
}

function encode({ path, id, stamp, entries }: SavedFolder): Buffer {
  let text = `${id}${path}\0`;
  for (const entry of entries) text += `${MODES.indexOf(entry.mode)}${entry.id}${entry.name}\0`;
  const textAt = stampAt(0, entries.length + 1);
  const bytes = Buffer.allocUnsafe(textAt + text.length);
  const view = viewOf(bytes);
  view.setUint32(0, text.length);
  view.setUint32(4, entries.length);
  writeStamp(view, stampAt(0, 0), stamp);
  for (let index = 0; index < entries.length; index++) writeStamp(view, stampAt(0, index + 1), entries[index]?.stamp);
  bytes.write(text, textAt, "latin1");
  return bytes;
}

export async function saveStamps(
  store: Store,
  epoch: string,
  root: RawPath,
  folders: Iterable<SavedFolder>,
): Promise<void> {
  const parts: Buffer[] = [Buffer.from(headerOf(epoch))];
  const pace = pacer();
  for (const folder of folders) {
    parts.push(encode(folder));
    await pace();
  }
  await writeDurably(pathOf(store, root), Buffer.concat(parts));
}

/** Decodes each folder only when it is asked for. */
export class SavedStamps {
  private readonly view: DataView;
  private readonly places = new Map<RawPath, { start: number; textAt: number; end: number }>();

  constructor(
    private readonly bytes: Buffer,
    from: number,
  ) {
    this.view = viewOf(bytes);
    for (let start = from; start + LENGTHS_BYTES <= bytes.length; ) {
      const textAt = stampAt(start, this.view.getUint32(start + 4) + 1);
      const end = textAt + this.view.getUint32(start);
      if (end > bytes.length) break;
      const pathAt = textAt + ID_LENGTH;
      this.places.set(bytes.toString("latin1", pathAt, bytes.indexOf(0, pathAt)), { start, textAt, end });
      start = end;
    }
  }

  /** The folder without its entries. */
  summaryOf(path: RawPath): Pick<SavedFolder, "id" | "stamp"> | undefined {
    const place = this.places.get(path);
    if (!place) return undefined;
    const id = this.bytes.toString("latin1", place.textAt, place.textAt + ID_LENGTH);
    return { id, stamp: readStamp(this.view, stampAt(place.start, 0)) };
  }

  folderAt(path: RawPath): SavedFolder | undefined {
    const place = this.places.get(path);
    if (!place) return undefined;
    const { start, textAt, end } = place;
    const text = this.bytes.toString("latin1", textAt, end);
    const count = this.view.getUint32(start + 4);
    const entries: SavedEntry[] = [];
    let at = ID_LENGTH + path.length + 1;
    while (entries.length < count) {
      const mode = MODES[Number(text[at])];
      const nameAt = at + 1 + ID_LENGTH;
      const nameEnd = text.indexOf("\0", nameAt);
      if (!mode || nameEnd <= nameAt) return undefined;
      const stamp = readStamp(this.view, stampAt(start, entries.length + 1));
      entries.push({ name: text.slice(nameAt, nameEnd), mode, id: text.slice(at + 1, nameAt), stamp });
      at = nameEnd + 1;
    }
    if (at !== text.length) return undefined;
    return { path, id: text.slice(0, ID_LENGTH), stamp: readStamp(this.view, stampAt(start, 0)), entries };
  }
}

/** What was saved about a directory in this epoch, and after the time `savedAfter`. */
export async function loadStamps(
  store: Store,
  epoch: string,
  root: RawPath,
  savedAfter?: number,
): Promise<SavedStamps | undefined> {
  const path = pathOf(store, root);
  if (savedAfter && ((await stat(path).catch(undefinedIfGone))?.mtimeMs ?? 0) <= savedAfter) return undefined;
  const bytes = await readFile(path).catch(undefinedIfGone);
  const header = headerOf(epoch);
  return bytes?.toString("latin1", 0, header.length) === header ? new SavedStamps(bytes, header.length) : undefined;
}
