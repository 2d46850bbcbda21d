// With shared blobs, a snapshot names a manifest: layers of git packs, each holding what the one before it lacks.

import { createHash, randomUUID } from "node:crypto";
import { stat } from "node:fs/promises";
import { z } from "zod";
import { PerdureError } from "../../base/errors.js";
import { tryParseJson } from "../../base/json.js";
import { BlobId } from "../../session/format/content.js";
import type { Blobs } from "../../store/blobs.js";
import { undefinedIfGone } from "./durable.js";
import { present } from "./git.js";
import { OuterRule } from "./ignore-rules.js";
import { addBacklog, BLOCK_BYTES } from "./packer.js";
import { addPack, addShallow, packOf, shallowOf, thinPackOf } from "./packs.js";
import { GIT_ID } from "./repository.js";
import type { Snapshot, TakeOptions } from "./snapshots.js";
import { type Context, type Kind, Store } from "./store.js";
import { readTree, type Tree } from "./trees.js";

const PART_BYTES = 16 << 20;
/** At this many, the layers above the first are replaced by one, which bounds a new machine's downloads. */
const MAX_LAYERS = 32;

const Layer = z.object({ tip: z.string().regex(GIT_ID), parts: z.array(BlobId) });
type Layer = z.infer<typeof Layer>;

const Manifest = z.object({
  version: z.literal(1),
  files: z.array(Layer),
  history: z.array(Layer),
  branch: z.string().nullable(),
  shallow: z.array(z.string().regex(GIT_ID)),
  skipped: z.array(z.string()),
  outer: z.array(OuterRule),
  /** Changes the manifest's id for the same files, so that other machines' copies count as behind. */
  nonce: z.string().optional(),
});
type Manifest = z.infer<typeof Manifest>;

export async function readManifest({ blobs }: Context, snapshot: Snapshot | null): Promise<Manifest | undefined> {
  if (!snapshot?.packs) return undefined;
  const manifest = tryParseJson(Buffer.from(await blobs.get(snapshot.packs)).toString(), Manifest);
  if (manifest) return manifest;
  throw new PerdureError(
    "damaged",
    `The snapshot list ${snapshot.packs} can't be read. A newer Perdure may have written it.`,
  );
}

/** Uploads what `previous` lacks, and returns the manifest. */
export async function upload(
  context: Context,
  snapshot: Snapshot,
  previous: Snapshot | null,
  outer: readonly OuterRule[],
  { afterCrash }: TakeOptions = {},
): Promise<string> {
  const { files, git } = snapshot;
  const isSame = previous?.files === files && previous.git?.head === git?.head && previous.git?.branch === git?.branch;
  if (isSame && previous.packs && !afterCrash) return previous.packs;
  const store = new Store(context, snapshot.store);
  const before = await readManifest(context, previous);
  const [fileLayers, historyLayers] = await Promise.all([
    extend(context.blobs, store, "files", before?.files ?? [], files),
    extend(context.blobs, store, "history", before?.history ?? [], git?.head),
  ]);
  const manifest: Manifest = {
    version: 1,
    files: fileLayers,
    history: historyLayers,
    branch: git?.branch ?? null,
    shallow: git?.head ? await shallowOf(store.repository("history", git.head)) : [],
    skipped: files ? [...store.skippedBy(files)] : [],
    outer: [...outer],
    nonce: afterCrash ? randomUUID() : undefined,
  };
  return context.blobs.put(Buffer.from(JSON.stringify(manifest)));
}

async function extend(
  blobs: Blobs,
  store: Store,
  kind: Kind,
  layers: Layer[],
  tip: string | null | undefined,
): Promise<Layer[]> {
  if (!tip || layers.at(-1)?.tip === tip || !store.has(tip)) return layers;
  const usable = layers.length < MAX_LAYERS ? layers : layers.slice(0, 1);
  const kept = usable.slice(
    0,
    usable.findLastIndex((layer) => layer.tip.length === tip.length && store.has(layer.tip)) + 1,
  );
  const known = kept.slice(-1).map((layer) => layer.tip);
  const gitDir = store.repository(kind, tip);
  const pack = kind === "files" && known[0] ? thinPackOf(gitDir, tip, known[0]) : packOf(gitDir, kind, [tip], known);
  const parts: string[] = [];
  let waiting: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of pack) {
    if (bytes >= PART_BYTES) {
      parts.push(await blobs.put(Buffer.concat(waiting)));
      waiting = [];
      bytes = 0;
    }
    waiting.push(chunk);
    bytes += chunk.length;
  }
  return [...kept, { tip, parts: [...parts, await blobs.put(Buffer.concat(waiting))] }];
}

async function* partsOf(blobs: Blobs, { parts }: Layer): AsyncGenerator<Uint8Array> {
  for (const part of parts) yield await blobs.get(part);
}

/** Brings a snapshot's files or history to this machine, if they were uploaded and are not here. */
export async function download(context: Context, snapshot: Snapshot, kind: Kind): Promise<void> {
  const store = new Store(context, snapshot.store);
  const tip = kind === "files" ? snapshot.files : snapshot.git?.head;
  const manifest = tip && !store.has(tip) ? await readManifest(context, snapshot) : undefined;
  const layers = manifest?.[kind];
  if (!tip || !manifest || layers?.at(-1)?.tip !== tip) return;
  await store.writing(async () => {
    const gitDir = await store.openRepository(kind, tip);
    if (kind === "history") await addShallow(gitDir, manifest.shallow);
    for (const layer of layers.slice(layers.findLastIndex((layer) => store.has(layer.tip)) + 1)) {
      const thin = kind === "files" && layer !== layers[0];
      const name = (await addPack(gitDir, partsOf(context.blobs, layer), { thin })).find((name) =>
        name.endsWith(".pack"),
      );
      // Git completes a thin pack with whole copies of its bases.
      const stats = thin && name && (await stat(store.file("objects", "pack", name)).catch(undefinedIfGone));
      if (stats) addBacklog(store, Math.ceil(stats.size / BLOCK_BYTES));
      store.pin(layer.tip, kind === "files" && layer.tip === tip ? manifest.skipped : []);
    }
  });
}

/** The store that holds a snapshot's files on this machine, and their tree. */
export async function locate(context: Context, snapshot: Snapshot): Promise<{ store: Store; tree: string }> {
  const tree = snapshot.files;
  if (tree === null) {
    throw new PerdureError(
      "conflict",
      "No snapshot of the files was taken at that point, as the directory was gone or past a limit. Choose another entry.",
    );
  }
  const store = new Store(context, snapshot.store);
  await download(context, snapshot, "files");
  // Pins are not synced, so a power cut can take one and leave its tree.
  if (store.has(tree) || (store.exists() && (await present(store.path, [tree])).has(tree))) return { store, tree };
  throw new PerdureError(
    "not_found",
    `The snapshot ${tree} is not in ${store.path}. Restore that folder from a backup.`,
  );
}

/** A snapshot's files on this machine. */
export interface Files {
  store: Store;
  id: string;
  tree: Tree;
}

export async function filesOf(context: Context, snapshot: Snapshot): Promise<Files> {
  const { store, tree: id } = await locate(context, snapshot);
  return { store, id, tree: await readTree(store, id) };
}

/** A blob whose presence tells every machine that some directory was put back to this upload. */
export function rewindMark(packs: string): { id: string; bytes: Buffer } {
  const bytes = Buffer.from(`rewound to ${packs}`);
  return { id: createHash("sha256").update(bytes).digest("hex"), bytes };
}

export async function blobsOf(context: Context, snapshot: Snapshot): Promise<string[]> {
  const manifest = await readManifest(context, snapshot);
  if (!manifest || !snapshot.packs) return [];
  const mark = rewindMark(snapshot.packs).id;
  const parts = [...manifest.files, ...manifest.history].flatMap((layer) => layer.parts);
  return [snapshot.packs, ...parts, ...((await context.blobs.has(mark)) ? [mark] : [])];
}
