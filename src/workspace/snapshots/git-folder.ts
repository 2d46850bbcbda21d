import { renameSync } from "node:fs";
import { appendFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hasCode, PerdureError } from "../../base/errors.js";
import { readUpTo } from "../../base/files.js";
import { makeFolders } from "./checkout.js";
import { atPath, readReal, statOf } from "./confined.js";
import { makeFolder, withScratch } from "./durable.js";
import { git, gitOutput, present } from "./git.js";
import { addShallow, shallowOf, writePack } from "./packs.js";
import { parentOf, type RawPath, toRaw, toText, under } from "./raw-path.js";
import { excludeText, headOf, isRefName, type Repository, repositoryAt } from "./repository.js";
import type { Snapshot } from "./snapshots.js";
import { initRepository, type Store } from "./store.js";
import { LISTING_BYTES } from "./trees.js";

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
): Promise<string[]> {
  const existing = repositoryAt(root);
  const current = existing && headOf(existing);
  if (current?.head === target.head && current.branch === target.branch) return [];
  const missing = [
    "The git history did not come along: its repository is gone, is unreadable, or starts above this directory.",
  ];
  if (target.head && !store.has(target.head)) return missing;
  if (statOf(under(root, ".git"))?.isDirectory() === false) return missing;
  try {
    await withScratch(toText(parentOf(root)), async (scratch) => {
      const files = await build(store, target, scratch, current?.head ?? null);
      if (!existing) files.unshift(...(await configure(scratch, from)));
      for (const folder of ["objects", "refs"]) makeFolders(root, `.git/${folder}`);
      for (const file of files) {
        makeFolders(root, parentOf(`.git/${toRaw(file)}`));
        atPath(`${root}/.git/${toRaw(file)}`, (anchored) => renameSync(join(scratch, file), anchored));
      }
    });
    return [];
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
    const pack = await writePack(history, gitDir, { tips: [head], known: isKnown ? [known] : [], allowMissing: true });
    files.push(...pack.map((name) => `objects/pack/${name}`));
    const shallow = [...(await present(gitDir, await shallowOf(history)))];
    await addShallow(gitDir, shallow);
    if (shallow.length > 0 && !isKnown) files.push("shallow");
    const { truncated } = await readUpTo(gitOutput(history, ["ls-tree", "-r", "-t", "-z", head]), LISTING_BYTES);
    if (truncated) throw new PerdureError("failed", `The commit ${head} holds too many files.`);
    await git(history, ["read-tree", head], { env: { GIT_INDEX_FILE: join(gitDir, "index") } });
    files.push("index");
    if (ref) {
      await git(gitDir, ["update-ref", ref, head], { env: { GIT_OBJECT_DIRECTORY: join(history, "objects") } });
      files.push(ref);
    }
  }
  if (ref || head) await writeFile(join(gitDir, "HEAD"), ref ? `ref: ${ref}\n` : `${head}\n`);
  return [...files, "HEAD"];
}

/** Takes over the identity, remotes and ignore rules. Other settings may name the original's paths. */
async function configure(gitDir: string, from: Repository | undefined): Promise<string[]> {
  if (!from) return ["config"];
  const sections =
    readReal(under(from.commonDir, "config"))
      ?.toString()
      .split(/^(?=[ \t]*\[)/m) ?? [];
  const kept = sections.filter((section) => /^\s*\[(user|remote|branch)[\s\]]/i.test(section));
  await appendFile(join(gitDir, "config"), `${kept.join("")}\n`);
  await makeFolder(join(gitDir, "info"));
  await writeFile(join(gitDir, "info", "exclude"), excludeText(from));
  return ["config", "info/exclude"];
}
