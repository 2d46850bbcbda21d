import { randomUUID } from "node:crypto";
import { lstatSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PerdureError } from "../base/errors.js";
import { decodeText } from "../config/text-file.js";
import { readReal } from "../workspace/snapshots/confined.js";
import { toRaw } from "../workspace/snapshots/raw-path.js";

export const LIST = "feature_list.json";
export const PROGRESS = "progress.md";
export const SETUP = "init.sh";
/** Names the uncommitted files that checks may use, such as .env, one a line. */
export const LOCAL_FILES = ".perdure-local";
/** With this line, init.sh says that several copies of its servers can run at once. */
export const FREE_PORTS = "# perdure: free ports";

const MOST_BYTES = 10_000_000;

/** An agent can put anything in a file's place, and this runs outside its sandbox, so no link is followed. */
export function readPlainFile(directory: string, name: string): Buffer | undefined {
  const path = join(directory, name);
  const bytes = readReal(toRaw(path), MOST_BYTES);
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (bytes || !stats) return bytes;
  if (stats.size > MOST_BYTES) throw new PerdureError("limit", `${name} is over the limit of ${MOST_BYTES} bytes.`);
  throw new PerdureError("invalid", `${name} must be an ordinary file that can be read, not a link or a directory.`);
}

/** Empty for anything but an ordinary file. */
export function readText(directory: string, name: string): string {
  return decodeText(readReal(toRaw(join(directory, name)), MOST_BYTES) ?? Buffer.of()).trim();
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
