// The file is a line of JSON that lists its sections, and then one git pack for each.

import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { z } from "zod";
import { hasCode } from "../../base/errors.js";
import { readUpTo } from "../../base/files.js";
import { tryParseJson } from "../../base/json.js";
import { removeAll, withScratch } from "./durable.js";
import { git, lines } from "./git.js";
import { keepHistory } from "./history.js";
import { checkTrees, damagedPack, measurePack } from "./pack-check.js";
import { addPack, addShallow, packOf, shallowOf } from "./packs.js";
import { GIT_ID } from "./repository.js";
import { scopeOf } from "./scope.js";
import type { Snapshot } from "./snapshots.js";
import { type Context, type Kind, Store } from "./store.js";
import { download, locate, upload } from "./uploads.js";

const HEADER_BYTES = 16 << 20;
const Id = z.string().regex(GIT_ID);
const Section = z.object({
  kind: z.enum(["files", "history"]),
  tips: z.tuple([Id], Id),
  shallow: z.array(Id),
  bytes: z.number().int().min(32),
});
type Section = z.infer<typeof Section>;
const Header = z.object({ version: z.literal(1), sections: z.array(Section).max(1000) });

type Group = Pick<Section, "kind" | "tips"> & { gitDir: string };

export async function exportPack(
  context: Context,
  snapshots: readonly Snapshot[],
  source: string | undefined,
  file: string,
): Promise<{ notes: string[] }> {
  const { groups, notes } = await gather(context, snapshots, source);
  const { limits } = context.settings;
  const budget = { bytes: limits.bundleBytes };
  await withScratch(dirname(file), async (scratch) => {
    const sections: Section[] = [];
    for (const { kind, gitDir, tips } of groups) {
      const path = join(scratch, String(sections.length));
      await pipeline(packOf(gitDir, kind, tips), createWriteStream(path));
      try {
        await measurePack(path, 0, limits, budget);
        sections.push({ kind, tips, shallow: await shallowOf(gitDir), bytes: (await stat(path)).size });
      } catch (error) {
        if (kind === "files" || !hasCode(error, "limit")) throw error;
        notes.add("The git history was left out, since it is past limits.bundleBytes or holds a very large file.");
      }
    }
    async function* content(): AsyncGenerator<string | Buffer> {
      yield `${JSON.stringify({ version: 1, sections })}\n`;
      for (const index of sections.keys()) yield* createReadStream(join(scratch, String(index)));
    }
    await pipeline(content(), createWriteStream(file, { mode: 0o600 }));
  });
  return { notes: [...notes] };
}

/** The snapshots' trees and commits by repository, with the files first. */
async function gather(
  context: Context,
  snapshots: readonly Snapshot[],
  source: string | undefined,
): Promise<{ groups: Group[]; notes: Set<string> }> {
  const scope = await scopeOf(context, source);
  const groups = new Map<string, Group>();
  const seen = new Set<string>();
  const notes = new Set<string>();
  const add = (store: Store, kind: Kind, id: string): void => {
    const gitDir = store.repository(kind, id);
    if (groups.get(gitDir)?.tips.push(id) === undefined) groups.set(gitDir, { kind, gitDir, tips: [id] });
  };
  for (const snapshot of snapshots) {
    if (!snapshot.files || seen.has(snapshot.files)) continue;
    seen.add(snapshot.files);
    add((await locate(context, snapshot)).store, "files", snapshot.files);
  }
  for (const snapshot of snapshots) {
    const head = snapshot.git?.head;
    if (!head || seen.has(head)) continue;
    seen.add(head);
    const store = new Store(context, snapshot.store);
    await download(context, snapshot, "history");
    const [why] = await keepHistory(store, snapshot, scope);
    if (store.has(head)) add(store, "history", head);
    else
      notes.add(
        why ?? "Git history was left out: its repository is gone, is unreadable, or starts above the workspace.",
      );
  }
  return { groups: [...groups.values()], notes };
}

export async function importPack<T extends Snapshot>(
  context: Context,
  file: string,
  snapshots: readonly T[],
): Promise<T[]> {
  const sections = await readSections(context, file);
  const store = new Store(context, `imported-${randomUUID()}`);
  try {
    await store.writing(() => load(context, store, file, sections, snapshots));
  } catch (error) {
    await removeAll(store.path);
    throw hasCode(error, "failed", "damaged") ? damagedPack(error.message) : error;
  }
  const imported: T[] = [];
  for (const original of snapshots) {
    const snapshot = { ...original, store: store.name };
    delete snapshot.packs;
    if (context.blobs.shared) snapshot.packs = await upload(context, snapshot, imported.at(-1) ?? null, []);
    imported.push(snapshot);
  }
  return imported;
}

/** Each with its position, once all are known to be within the limits. */
async function readSections({ settings: { limits } }: Context, file: string): Promise<(Section & { start: number })[]> {
  const { bytes } = await readUpTo(createReadStream(file), HEADER_BYTES);
  let start = bytes.indexOf("\n") + 1;
  const header = tryParseJson(bytes.toString("utf8", 0, start), Header);
  if (!header) throw damagedPack("their list can't be read, or is from a newer Perdure");
  const sections = header.sections.map((section) => {
    start += section.bytes;
    return { ...section, start: start - section.bytes };
  });
  if (start !== (await stat(file)).size) throw damagedPack("the file is cut short or too long");
  const budget = { bytes: limits.bundleBytes };
  for (const section of sections) await measurePack(file, section.start, limits, budget);
  return sections;
}

async function load(
  context: Context,
  store: Store,
  file: string,
  sections: (Section & { start: number })[],
  snapshots: readonly Snapshot[],
): Promise<void> {
  const whole = new Set(snapshots.flatMap(({ files }) => files ?? []));
  for (const { kind, tips, shallow, start, bytes } of sections) {
    const gitDir = await store.openRepository(kind, tips[0]);
    await addPack(gitDir, createReadStream(file, { start, end: start + bytes - 1 }));
    if (kind === "files") continue;
    await addShallow(gitDir, shallow);
    const input = lines(tips.map((tip) => `${tip}^{commit}`));
    await git(gitDir, ["rev-list", "--objects", "--missing=allow-any", "--quiet", "--stdin"], { input });
  }
  await checkTrees(store, whole, context.settings.limits);
  for (const { kind, tips } of sections) if (kind === "history") for (const tip of tips) whole.add(tip);
  for (const id of whole) store.pin(id);
}
