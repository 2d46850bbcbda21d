import { renameSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hasCode, PerdureError } from "../../base/errors.js";
import { readUpTo } from "../../base/files.js";
import { copyBasePack } from "./base-pack.js";
import { makeFolders } from "./checkout.js";
import { atPath, statOf } from "./confined.js";
import { withScratch } from "./durable.js";
import { git, gitOutput, present } from "./git.js";
import { addStats } from "./index-stats.js";
import { addShallow, shallowOf, writePack } from "./packs.js";
import { copyRefs, copySettings, requireFilters } from "./parent-repository.js";
import { parentOf, type RawPath, toRaw, toText, under } from "./raw-path.js";
import { headOf, isRefName, type Repository, repositoryAt } from "./repository.js";
import type { Snapshot } from "./snapshots.js";
import { initRepository, type Store } from "./store.js";
import { LISTING_BYTES } from "./trees.js";
import type { Written } from "./unpack.js";

type Head = NonNullable<Snapshot["git"]>;

/**
 * Puts the repository in `root` at a snapshot's HEAD and branch, with nothing staged, and makes it if there is none.
 * It is built in a scratch folder and moved, since git must not run on what an agent could write. Returns notes.
 */
export async function placeRepository(
  store: Store,
  target: Head,
  root: RawPath,
  from: Repository | undefined,
  written?: Written,
): Promise<string[]> {
  const existing = repositoryAt(root);
  const current = existing && headOf(existing);
  if (current?.head === target.head && current.branch === target.branch) return [];
  const missing = [
    "The git history did not come along: its repository is gone, is unreadable, holds an agent's key, or starts above this directory.",
  ];
  if (target.head && !store.has(target.head)) return missing;
  if (statOf(under(root, ".git"))?.isDirectory() === false) return missing;
  const notes: string[] = [];
  try {
    await withScratch(toText(parentOf(root)), async (scratch) => {
      const files = await build(store, target, scratch, current?.head ?? null);
      if (written && target.head?.length === 40) await addStats(join(scratch, "index"), written);
      if (!existing) files.unshift(...(await inherit(store, target, scratch, from, notes)));
      for (const folder of ["objects", "refs"]) makeFolders(root, `.git/${folder}`);
      for (const file of new Set(files)) {
        makeFolders(root, parentOf(`.git/${toRaw(file)}`));
        atPath(`${root}/.git/${toRaw(file)}`, (anchored) => renameSync(join(scratch, file), anchored));
      }
    });
    return notes;
  } catch (error) {
    if (hasCode(error, "failed")) return missing;
    throw error;
  }
}

/** Returns the files that it wrote, in the order in which they can be moved. */
async function build(store: Store, { head, branch }: Head, gitDir: string, known: string | null): Promise<string[]> {
  await initRepository(gitDir, head?.length);
  const ref = branch !== null && isRefName(`refs/heads/${branch}`) ? `refs/heads/${branch}` : undefined;
  const files: string[] = [];
  if (head) {
    const history = store.repository("history", head);
    const isKnown = known?.length === head.length && store.has(known);
    const base = isKnown ? undefined : await copyBasePack(history, gitDir, head);
    const had = isKnown ? known : base?.tip;
    const request = { tips: [head], known: had ? [had] : [], allowMissing: true, asIs: true };
    const pack = [...(base?.names ?? []), ...(base?.tip === head ? [] : await writePack(history, gitDir, request))];
    files.push(...pack.map((name) => `objects/pack/${name}`));
    const shallow = [...(await present(gitDir, await shallowOf(history)))];
    await addShallow(gitDir, shallow);
    if (shallow.length > 0 && !isKnown) files.push("shallow");
    const { truncated } = await readUpTo(gitOutput(history, ["ls-tree", "-r", "-t", "-z", head]), LISTING_BYTES);
    if (truncated) throw new PerdureError("failed", `The commit ${head} holds too many files.`);
    await git(history, ["read-tree", head], { env: { GIT_INDEX_FILE: join(gitDir, "index"), GIT_INDEX_VERSION: "2" } });
    files.push("index");
    if (ref) {
      await git(gitDir, ["update-ref", ref, head], { env: { GIT_OBJECT_DIRECTORY: join(history, "objects") } });
      files.push(ref);
    }
  }
  if (ref || head) await writeFile(join(gitDir, "HEAD"), ref ? `ref: ${ref}\n` : `${head}\n`);
  return [...files, "HEAD"];
}

/** Gives a new repository what its parent has. Returns the files that it wrote. */
async function inherit(
  store: Store,
  { head }: Head,
  gitDir: string,
  from: Repository | undefined,
  notes: string[],
): Promise<string[]> {
  if (!from) {
    if (head) await requireFilters(store.repository("history", head), head, gitDir);
    return ["config"];
  }
  const settings = await copySettings(from, gitDir);
  try {
    return [...settings, ...(head ? await copyRefs(from, gitDir, head) : [])];
  } catch (error) {
    if (!hasCode(error, "failed")) throw error;
    notes.push("The other branches and the tags did not come along, since some of their commits can't be read.");
    return settings;
  }
}
