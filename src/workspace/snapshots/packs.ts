import { readFile, rename } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { syncPath } from "../../base/files.js";
import { makeFolder, namesIn, undefinedIfGone, withScratch, writeDurably } from "./durable.js";
import { git, gitOutput, lines } from "./git.js";
import type { Kind, Store } from "./store.js";

/** A partial clone lacks old files by design. */
function packArgs(allowMissing: boolean): string[] {
  return ["pack-objects", "--revs", "--quiet", "--delta-base-offset", ...(allowMissing ? ["--missing=allow-any"] : [])];
}

function revisions(tips: readonly string[], known: readonly string[]): string {
  return lines([...tips, ...known.map((id) => `^${id}`)]);
}

/** A git pack of all that `tips` need, apart from what `known` need. */
export function packOf(
  gitDir: string,
  kind: Kind,
  tips: readonly string[],
  known: readonly string[] = [],
): AsyncGenerator<Buffer> {
  return gitOutput(gitDir, [...packArgs(kind === "history"), "--stdout"], { input: revisions(tips, known) });
}

/** Like `packOf` for one tree, but a changed file may be a delta of its version in `known`, which the pack lacks. */
export async function* thinPackOf(gitDir: string, tip: string, known: string): AsyncGenerator<Buffer> {
  // `--thin` takes bases only from commits. In a list of objects, a tree with a minus sign gives them.
  const listed = await git(gitDir, ["rev-list", "--objects", "--stdin"], { input: revisions([tip], [known]) });
  // Git can't read back a line that is longer than a path may be.
  const input = Buffer.from(
    `-${known}\n${listed.toString("latin1").replace(/^([^\n]{1000})[^\n]+/gm, "$1")}`,
    "latin1",
  );
  yield* gitOutput(gitDir, ["pack-objects", "--quiet", "--delta-base-offset", "--stdout"], { input });
}

interface PackRequest {
  tips: readonly string[];
  known?: readonly string[];
  allowMissing: boolean;
  /** A further folder of objects to read, relative to the repository. */
  alsoFrom?: string;
  /** Keeps the deltas that there are, and looks for no more. */
  asIs?: boolean;
}

/** Writes a pack with its index into the repository `into`, and returns the names of its files. */
export function writePack(gitDir: string, into: string, request: PackRequest): Promise<string[]> {
  const { tips, known = [], allowMissing, alsoFrom, asIs } = request;
  return publish(into, (objects) =>
    git(gitDir, [...packArgs(allowMissing), ...(asIs ? ["--window=0"] : []), join(objects, "pack", "pack")], {
      input: revisions(tips, known),
      env: {
        GIT_OBJECT_DIRECTORY: objects,
        GIT_ALTERNATE_OBJECT_DIRECTORIES: alsoFrom ? `objects${delimiter}${alsoFrom}` : "objects",
      },
    }),
  );
}

/** A `thin` pack may hold deltas of objects that are only in the repository. Returns the names of its files. */
export function addPack(gitDir: string, pack: AsyncIterable<Uint8Array>, { thin = false } = {}): Promise<string[]> {
  return publish(gitDir, (objects) =>
    git(gitDir, ["index-pack", "--stdin", ...(thin ? ["--fix-thin"] : [])], {
      input: pack,
      env: { GIT_OBJECT_DIRECTORY: objects, ...(thin && { GIT_ALTERNATE_OBJECT_DIRECTORIES: "objects" }) },
    }),
  );
}

async function publish(gitDir: string, write: (objects: string) => Promise<unknown>): Promise<string[]> {
  const packs = join(gitDir, "objects", "pack");
  const names = await stagePack(gitDir, write, (path, name) => rename(path, join(packs, name)));
  await syncPath(packs);
  return names;
}

/** Git leaves its temporary files when it is killed, so it writes in a folder that gets swept. */
export function stagePack(
  gitDir: string,
  write: (objects: string) => Promise<unknown>,
  move: (path: string, name: string) => Promise<void>,
): Promise<string[]> {
  return withScratch(gitDir, async (objects) => {
    const folder = join(objects, "pack");
    await makeFolder(folder);
    await write(objects);
    // Git uses a pack once its index exists, so the index is moved last.
    const names = (await namesIn(folder)).sort().reverse();
    for (const name of names) await move(join(folder, name), name);
    return names;
  });
}

export function pinsOf(store: Store): Promise<string[]> {
  return namesIn(store.file("pins"));
}

/** The commits whose parents a shallow clone left out. */
export async function shallowOf(gitDir: string): Promise<string[]> {
  return (await readFile(join(gitDir, "shallow"), "latin1").catch(undefinedIfGone))?.match(/\w+/g) ?? [];
}

export async function addShallow(gitDir: string, ids: readonly string[]): Promise<void> {
  const known = new Set(await shallowOf(gitDir));
  if (ids.every((id) => known.has(id))) return;
  await writeDurably(join(gitDir, "shallow"), lines(new Set([...known, ...ids])));
}
