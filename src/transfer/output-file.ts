import { execFile } from "node:child_process";
import { realpath, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { PerdureError } from "../base/errors.js";
import { temporaryName } from "../workspace/snapshots/durable.js";
import { systemProgram } from "../workspace/system-program.js";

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

/** Whether `git add` would take the file. Git is kept from running anything that the repository names. */
export async function gitWouldTrack(path: string): Promise<boolean> {
  const git = systemProgram("git");
  if (!git) return false;
  const args = ["-c", "engine.fsmonitor=false", "check-ignore", "--quiet", "--", `./${basename(path)}`];
  return promisify(execFile)(git, args, { cwd: dirname(resolve(path)) }).then(
    () => false,
    (error: { code?: unknown }) => error.code === 1,
  );
}
