import { realpath, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { PerdureError } from "../../base/errors.js";
import { runGit } from "../../base/git.js";
import { temporaryName } from "../../workspace/snapshots/durable.js";

/** Makes `path` hold all that `write` writes, or leaves it as it was. */
export async function writeWhole(path: string, write: (draft: string) => Promise<void>): Promise<void> {
  const file = await realpath(path).catch(() => resolve(path));
  const [folder, existing] = await Promise.all([dirname(file), file].map((path) => stat(path).catch(() => undefined)));
  if (!folder?.isDirectory())
    throw new PerdureError("invalid", `There is no directory ${dirname(file)}. Create it first.`);
  if (existing && !existing.isFile())
    throw new PerdureError("invalid", `${path} is not a file. Give the name of one to write.`);
  const draft = join(dirname(file), temporaryName());
  try {
    await write(draft);
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}

/** Whether `git add` would take the file. */
export async function gitWouldTrack(path: string): Promise<boolean> {
  // Exit code 1 means that it is not ignored. Outside a repository git fails with another.
  const options = { cwd: dirname(resolve(path)), env: process.env, accept: (code: number) => code === 1 };
  return runGit(["check-ignore", "--", `./${basename(path)}`], options).then(
    (ignored) => ignored.length === 0,
    () => false,
  );
}
