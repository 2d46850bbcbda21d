import { once } from "node:events";
import { existsSync, mkdirSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { codeOf, PerdureError } from "../base/errors.js";
import { isBusy } from "../store/sqlite/errors.js";
import { openSqliteFile } from "../store/sqlite/open-file.js";

// The kernel drops both locks when the process ends, however it ends, so none is ever stale.

const FILE = "lock";
/** Long enough to wait out the brief lock that `isLocked` takes. */
const PATIENCE_MS = 300;

/** A name that one process of the machine can hold, whatever its home. Only Linux has them. */
async function holdName(directory: string): Promise<() => void> {
  if (process.platform !== "linux") return () => {};
  const { dev, ino } = statSync(directory, { bigint: true });
  const server = createServer((socket) => socket.destroy()).unref();
  await once(server.listen(`\0perdure-project-${dev}-${ino}`), "listening");
  return () => server.close();
}

/** Returns the function that releases the lock. */
export async function lockProject(folder: string, directory: string): Promise<() => void> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const file = openSqliteFile(join(folder, FILE), { timeout: PATIENCE_MS });
  try {
    file.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    const releaseName = await holdName(directory);
    return () => {
      releaseName();
      file.close();
    };
  } catch (error) {
    file.close();
    if (!isBusy(error) && codeOf(error) !== "EADDRINUSE") throw error;
    throw new PerdureError("conflict", `Another run is already working in ${directory}. Wait for it, or stop it.`);
  }
}

export function isLocked(folder: string): boolean {
  if (!existsSync(join(folder, FILE))) return false;
  const file = openSqliteFile(join(folder, FILE), { readonly: true, timeout: 0 });
  try {
    file.pragma("schema_version");
    return false;
  } catch (error) {
    if (isBusy(error)) return true;
    throw error;
  } finally {
    file.close();
  }
}
