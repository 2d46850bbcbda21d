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

interface PackRequest {
  tips: readonly string[];
  known?: readonly string[];
  allowMissing: boolean;
  /** A further folder of objects to read, relative to the repository. */
  alsoFrom?: string;
}

/** Writes a pack with its index into the repository `into`, and returns the names of its files. */
export function writePack(gitDir: string, into: string, request: PackRequest): Promise<string[]> {
  const { tips, known = [], allowMissing, alsoFrom } = request;
  return publish(into, (objects) =>
    git(gitDir, [...packArgs(allowMissing), join(objects, "pack", "pack")], {
      input: revisions(tips, known),
      env: {
        GIT_OBJECT_DIRECTORY: objects,
        GIT_ALTERNATE_OBJECT_DIRECTORIES: alsoFrom ? `objects${delimiter}${alsoFrom}` : "objects",
      },
    }),
  );
}

export async function addPack(gitDir: string, pack: AsyncIterable<Uint8Array>): Promise<void> {
  await publish(gitDir, (objects) =>
    git(gitDir, ["index-pack", "--stdin"], { input: pack, env: { GIT_OBJECT_DIRECTORY: objects } }),
  );
}

/** Git leaves its temporary files when it is killed, so it writes in a folder that gets swept. */
function publish(gitDir: string, write: (objects: string) => Promise<unknown>): Promise<string[]> {
  return withScratch(gitDir, async (objects) => {
    const [from, to] = [join(objects, "pack"), join(gitDir, "objects", "pack")];
    await makeFolder(from);
    await write(objects);
    // Git uses a pack once its index exists, so the index is moved last.
    const names = (await namesIn(from)).sort().reverse();
    for (const name of names) await rename(join(from, name), join(to, name));
    await syncPath(to);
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
