// A project's commits go from its repository into the store, and from there to forks, other machines and bundles.
import { linkSync, lstatSync, mkdirSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { hasCode } from "../../base/errors.js";
import { noteBasePack } from "./base-pack.js";
import { atPath, copyReal, pacer } from "./confined.js";
import { sweep, withScratch } from "./durable.js";
import { git, gitOutput, lines, present } from "./git.js";
import type { HandedKeys } from "./handed-keys.js";
import { entriesOf } from "./listing.js";
import { addShallow, pinsOf, writePack } from "./packs.js";
import { type RawPath, under } from "./raw-path.js";
import { type Repository, shallowCommits } from "./repository.js";
import type { SnapshotScope } from "./scope.js";
import type { Snapshot } from "./snapshots.js";
import type { Store } from "./store.js";

const OBJECT_FILE = /^([0-9a-f]{38}|[0-9a-f]{62}|[\w-]+\.(pack|idx|promisor))$/;

/** Undefined for a directory below the top, whose copies must not get the rest of the repository. */
export function ownRepository(scope: SnapshotScope | undefined): Repository | undefined {
  return scope && scope.repository?.workTree === scope.root ? scope.repository : undefined;
}

/** Copies the commits that lead to the snapshot's HEAD into the store, unless they are there. Returns notes. */
export async function keepHistory(
  store: Store,
  snapshot: Snapshot,
  scope: SnapshotScope | undefined,
): Promise<string[]> {
  const head = snapshot.git?.head;
  const repository = ownRepository(scope);
  if (!head || !repository) return [];
  try {
    return await store.writing(async () => {
      if (!store.has(head) && !(await copyCommits(repository, store, head, scope?.keys)))
        return [
          `The git history up to ${head.slice(0, 12)} holds a hosted agent's key, so copies of these files go without it.`,
        ];
      store.pin(head);
      return [];
    });
  } catch (error) {
    if (!hasCode(error, "failed")) throw error;
    return [`The git history up to ${head.slice(0, 12)} can't be read, so copies of these files go without it.`];
  }
}

/** False when they hold one of the keys, and nothing was copied. */
async function copyCommits(
  from: Repository,
  store: Store,
  head: string,
  keys: HandedKeys | undefined,
): Promise<boolean> {
  const gitDir = await store.openRepository("history", head);
  await sweep(gitDir);
  await addShallow(gitDir, shallowCommits(from, head));
  const known = [...(await present(gitDir, await pinsOf(store)))];
  return withScratch(gitDir, async (scratch) => {
    const { isPartial } = await mirror(under(from.commonDir, "objects"), scratch);
    const alsoFrom = basename(scratch);
    if (keys && (await holdsKey(gitDir, { head, known, alsoFrom }, keys))) return false;
    const names = await writePack(gitDir, gitDir, { tips: [head], known, allowMissing: isPartial, alsoFrom });
    if (known.length === 0 && !isPartial) await noteBasePack(gitDir, { tip: head, names });
    return true;
  });
}

/** Reads only what was committed since an agent first had a key, as a whole history can take minutes. */
async function holdsKey(
  gitDir: string,
  { head, known, alsoFrom }: { head: string; known: readonly string[]; alsoFrom: string },
  keys: HandedKeys,
): Promise<boolean> {
  const env = { GIT_ALTERNATE_OBJECT_DIRECTORIES: alsoFrom };
  const until = `--min-age=${Math.floor(keys.firstAt / 1000) - 1}`;
  const older = (await git(gitDir, ["rev-list", "-1", until, head], { env })).toString().trim();
  if (older === head) return false;
  const range = lines([head, ...[...known, older].filter(Boolean).map((id) => `^${id}`)]);
  const list = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin"];
  const input = await git(gitDir, list, { env, input: range });
  let tail = Buffer.alloc(0);
  for await (const chunk of gitOutput(gitDir, ["cat-file", "--batch", "--buffer"], { env, input })) {
    const bytes = Buffer.concat([tail, chunk]);
    if (keys.foundIn(bytes)) return true;
    tail = bytes.subarray(-keys.longest);
  }
  return false;
}

/** Git would follow symlinks and alternates that an agent left among the objects, so it reads only a mirror of plain files. */
export async function mirror(objects: RawPath, scratch: string): Promise<{ isPartial: boolean }> {
  let isPartial = false;
  const pace = pacer();
  for (const { name: folder } of entriesOf(objects) ?? []) {
    if (!/^([0-9a-f]{2}|pack)$/.test(folder)) continue;
    mkdirSync(join(scratch, folder));
    for (const { name } of entriesOf(under(objects, folder)) ?? []) {
      if (!OBJECT_FILE.test(name)) continue;
      isPartial ||= name.endsWith(".promisor");
      await linkOrCopy(`${objects}/${folder}/${name}`, join(scratch, folder, name));
      await pace();
    }
  }
  return { isPartial };
}

async function linkOrCopy(from: RawPath, to: string): Promise<void> {
  try {
    atPath(from, (anchored) => linkSync(anchored, to));
  } catch {
    await copyReal(from, to);
    return;
  }
  if (!lstatSync(to).isFile()) unlinkSync(to);
}
