import { randomUUID } from "node:crypto";
import { closeSync, constants, fstatSync, openSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf, PerdureError } from "../base/errors.js";

export const LIST = "feature_list.json";
export const PROGRESS = "progress.md";
export const SETUP = "init.sh";

const MOST_BYTES = 10_000_000;

/** An agent can put anything in a file's place, and this runs outside its sandbox, so no link is followed. */
export function readPlainFile(directory: string, name: string): Buffer | undefined {
  const notPlain = new PerdureError("invalid", `${name} must be an ordinary file, not a link or a directory.`);
  let file: number;
  try {
    file = openSync(join(directory, name), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw codeOf(error) === "ELOOP" ? notPlain : error;
  }
  try {
    const stats = fstatSync(file);
    if (!stats.isFile()) throw notPlain;
    if (stats.size > MOST_BYTES) throw new PerdureError("limit", `${name} is over the limit of ${MOST_BYTES} bytes.`);
    return readFileSync(file);
  } finally {
    closeSync(file);
  }
}

/** Replaces whatever has the name, a link included. A kill leaves the old content or the new. */
export function replaceFile(directory: string, name: string, content: string | Uint8Array): void {
  const draft = join(directory, `.perdure-${randomUUID()}.tmp`);
  try {
    writeFileSync(draft, content, { flag: "wx", flush: true });
    renameSync(draft, join(directory, name));
  } finally {
    rmSync(draft, { force: true });
  }
}
