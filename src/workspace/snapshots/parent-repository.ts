// What a fork's repository takes from its parent's, beyond the commits that lead to its own HEAD.
import { chmodSync, existsSync, mkdirSync } from "node:fs";
import { appendFile, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { formatSettings, MAX_SETTINGS_BYTES, parseSettings } from "../git/settings.js";
import { copyReal, readLink, readReal, realPath } from "./confined.js";
import { withScratch } from "./durable.js";
import { git, lines } from "./git.js";
import { mirror } from "./history.js";
import { entriesOf } from "./listing.js";
import { addShallow, writePack } from "./packs.js";
import { isWithin, onDisk, type RawPath, toRaw, toText, under } from "./raw-path.js";
import { GIT_ID, isRefName, packedRefs, type Repository, shallowCommits } from "./repository.js";

/** These describe the parent's own folder. */
const NOT_COPIED =
  /^(core\.(repositoryformatversion|bare|worktree|sparse.*|splitindex)|(extensions|submodule|index)\..+)$/;
const SHARED_REF = /^refs\/(heads|remotes|tags)\//;
/** Hooks and rules, the keys of git-crypt, and the content of Git LFS. */
const FOLDERS = ["hooks", "info", "git-crypt", "lfs/objects"];

function filesUnder(folder: RawPath, path: RawPath, depth = 20): RawPath[] {
  return (entriesOf(under(folder, path)) ?? []).flatMap((entry) => {
    const inner = under(path, entry.name);
    if (!entry.isDirectory()) return [inner];
    return depth > 0 ? filesUnder(folder, inner, depth - 1) : [];
  });
}

/** Copies the settings, hooks and filters' data into the new repository `gitDir`. Returns the files that it wrote. */
export async function copySettings(from: Repository, gitDir: string): Promise<string[]> {
  const text = readReal(under(from.commonDir, "config"), MAX_SETTINGS_BYTES * 16);
  const settings = (await parseSettings(text ?? Buffer.alloc(0))).filter(({ key }) => !NOT_COPIED.test(key));
  await appendFile(join(gitDir, "config"), formatSettings(settings));
  const files = FOLDERS.flatMap((name) => filesUnder(from.commonDir, name));
  const written = ["config"];
  for (const file of files.filter((path) => !/\.sample$|^info\/(?!exclude$|attributes$)/.test(path))) {
    const [path, to] = [under(from.commonDir, file), join(gitDir, toText(file))];
    // A hook is often a link to a script in the project. No other link is followed.
    const target = file.startsWith("hooks/") && readLink(path) ? realPath(toText(path)) : undefined;
    mkdirSync(dirname(to), { recursive: true });
    const stats = await copyReal(target && isWithin(from.workTree, target) ? target : path, onDisk(toRaw(to)));
    if (!stats) continue;
    chmodSync(to, stats.mode & 0o777);
    written.push(toText(file));
  }
  return written;
}

/** With no parent to copy them from, git would skip the filters that the project names, and commit raw content. */
export async function requireFilters(history: string, head: string, gitDir: string): Promise<void> {
  const args = ["grep", "-h", "-E", "^[^#]*filter=", head, "--", ":(glob)**/.gitattributes"];
  const found = (await git(history, args, { accept: () => true })).toString().matchAll(/\sfilter=([\w.-]+)/g);
  const names = new Set([...found].map(([, name]) => name));
  const settings = [...names].map((name) => ({ key: `filter.${name}.required`, value: "true" }));
  await appendFile(join(gitDir, "config"), formatSettings(settings));
}

/** Adds the parent's other branches and its tags to `gitDir`, which holds `head`. Returns the files that it wrote. */
export async function copyRefs(from: Repository, gitDir: string, head: string): Promise<string[]> {
  const loose = filesUnder(from.commonDir, "refs").map((name): [RawPath, string] => [
    name,
    readReal(under(from.commonDir, name), 8192)?.toString("latin1").trim() ?? "",
  ]);
  const all = [...new Map([...packedRefs(from), ...loose])].filter(
    ([name]) => SHARED_REF.test(name) && isRefName(name),
  );
  // The fork's own branch is already written, as a file, and stays at the fork's commit.
  const refs = all.filter(
    ([name, id]) => GIT_ID.test(id) && id.length === head.length && !existsSync(join(gitDir, toText(name))),
  );
  const tips = [...new Set(refs.map(([, id]) => id))].filter((id) => id !== head);
  const files = tips.length > 0 ? await copyObjects(from, gitDir, tips, head) : [];
  await writeFile(join(gitDir, "packed-refs"), lines(refs.map(([name, id]) => `${id} ${name}`)), "latin1");
  const remoteHeads = all.filter(([name, text]) => /^refs\/remotes\/.+\/HEAD$/.test(name) && /^ref: /.test(text));
  for (const [name, text] of remoteHeads) {
    mkdirSync(dirname(join(gitDir, toText(name))), { recursive: true });
    await writeFile(join(gitDir, toText(name)), `${text}\n`, "latin1");
    files.push(toText(name));
  }
  return [...files, "packed-refs"];
}

async function copyObjects(from: Repository, gitDir: string, tips: string[], head: string): Promise<string[]> {
  const shallow = shallowCommits(from, head);
  await addShallow(gitDir, shallow);
  const pack = await withScratch(gitDir, async (scratch) => {
    const { isPartial } = await mirror(under(from.commonDir, "objects"), scratch);
    return writePack(gitDir, gitDir, { tips, known: [head], allowMissing: isPartial, alsoFrom: basename(scratch) });
  });
  return [...pack.map((name) => `objects/pack/${name}`), ...(shallow.length > 0 ? ["shallow"] : [])];
}
