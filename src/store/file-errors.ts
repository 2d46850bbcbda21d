import { codeOf, messageOf, PerdureError } from "../base/errors.js";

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
