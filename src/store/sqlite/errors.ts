import { codeOf, messageOf, PerdureError } from "../../base/errors.js";
import { damaged, diskFull, explainFileError } from "../errors.js";

export function isBusy(error: unknown): boolean {
  return /^SQLITE_(BUSY|PROTOCOL)/.test(codeOf(error) ?? "");
}

/** A failure of SQLite or the disk as an error for people. Anything else is returned as it is. */
export function explain(error: unknown, path: string): unknown {
  const code = codeOf(error) ?? "";
  const unavailable = (message: string): PerdureError => new PerdureError("unavailable", message, { cause: error });
  if (/^SQLITE_(FULL|IOERR_SHMSIZE)/.test(code)) return diskFull(path, error);
  if (/^SQLITE_(CORRUPT|NOTADB)/.test(code)) return damaged(`The database ${path}`, error);
  if (code === "SQLITE_TOOBIG") return new PerdureError("limit", `A value is too large to store in ${path}.`);
  if (isBusy(error)) return unavailable(`Another process keeps ${path} locked. Try again when it has finished.`);
  if (/^SQLITE_(IOERR|CANTOPEN|READONLY|PERM|NOMEM)/.test(code)) {
    return unavailable(`Can't use ${path} (${messageOf(error)}). Check its permissions, its disk and your quota.`);
  }
  if (code === "ERR_DLOPEN_FAILED" || messageOf(error).startsWith("Could not locate the bindings file")) {
    const advice = 'Run "npm rebuild better-sqlite3" where Perdure is installed, and allow its install script.';
    return unavailable(`SQLite's native module is not built for Node ${process.version}. ${advice}`);
  }
  return explainFileError(error, path);
}
