import { codeOf, messageOf, PerdureError } from "../base/errors.js";
import type { Header } from "../session/format/state.js";

export function noSession(id: string): PerdureError {
  return new PerdureError("not_found", `There is no session ${id}. See \`perdure list\` for those that exist.`);
}

export function idTaken(id: string): PerdureError {
  return new PerdureError("conflict", `The session ${id} already exists.`);
}

export function nameTaken({ name }: Header): PerdureError {
  return new PerdureError("conflict", `A session named "${name}" already exists. Choose another name, or rename it.`);
}

export function damaged(what: string, cause?: unknown): PerdureError {
  const advice = "Run `perdure doctor --repair` to save what is readable, or restore a backup.";
  return new PerdureError("damaged", `${what} is damaged. ${advice}`, { cause });
}

export function newerFormat(where: string, found: number, known: number): PerdureError {
  const problem = `${where} was written by a newer Perdure: its format is ${found}, and this version reads up to ${known}.`;
  return new PerdureError("unavailable", `${problem} Upgrade Perdure. Nothing was changed.`);
}

export function storeClosed(): PerdureError {
  return new PerdureError("unavailable", "The store is closed. Open the runtime again to go on.");
}

export function holdLost(): PerdureError {
  const problem =
    "This process was out of touch for so long that `gc` may have freed the files that it had just stored.";
  return new PerdureError("unavailable", `${problem} Nothing was written. Try again.`);
}

/** The database can't be reached just now. It may be back before the lease ends. */
export class StoreAway extends PerdureError {
  constructor(message: string, options?: ErrorOptions) {
    super("unavailable", message, options);
  }
}

export function diskFull(path: string, cause: unknown): PerdureError {
  const advice = "Free some space and try again. What was stored before is safe.";
  return new PerdureError("disk_full", `There is no room to write to ${path}. ${advice}`, { cause });
}

/** A system error as one for people. Anything else is returned as it is. */
export function explainFileError(error: unknown, path: string): unknown {
  const code = codeOf(error);
  if (!(error instanceof Error && "syscall" in error)) return error;
  if (code === "ENOSPC" || code === "EDQUOT" || code === "EFBIG") return diskFull(path, error);
  const advice = "Check that it is a directory that you own and can write to.";
  return new PerdureError("unavailable", `Can't use ${path} (${messageOf(error)}). ${advice}`, { cause: error });
}
