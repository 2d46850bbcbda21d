import { codeOf, type ErrorCode, hasCode, messageOf, PerdureError } from "../base/errors.js";
import { hasPrinted, note, printJson, printJsonLine } from "./output.js";

export const EXIT = { done: 0, failed: 1, usage: 2, waiting: 3 } as const;

const BAD_INPUT: readonly ErrorCode[] = ["invalid", "not_found", "limit"];

function explained(error: unknown): PerdureError {
  if (error instanceof PerdureError) return error;
  if (codeOf(error) === "ENOSPC") return new PerdureError("disk_full", `The disk is full: ${messageOf(error)}`);
  if (error instanceof Error && "syscall" in error) return new PerdureError("failed", error.message);
  if (process.env.PERDURE_LOG_LEVEL === "debug" && error instanceof Error) note(error.stack ?? "");
  const advice = "This may be a bug in Perdure. Set PERDURE_LOG_LEVEL=debug to see where it happened.";
  return new PerdureError("failed", `${messageOf(error)}\n${advice}`);
}

/** Reports the error that ends a command. With `--json`, stdout still holds one value. */
export function fail(error: unknown, args: readonly string[]): void {
  const { code, message } = explained(error);
  const options = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  note(`error: ${message}`);
  if (options.includes("--stream-json")) printJsonLine({ type: "error", error: { code, message } });
  else if (options.includes("--json") && !hasPrinted()) printJson({ error: { code, message } });
  process.exitCode = BAD_INPUT.includes(code) ? EXIT.usage : EXIT.failed;
}

/** A name that another session has is a conflict to the API, and bad input here. */
export function takenName(error: unknown): never {
  throw hasCode(error, "conflict") ? new PerdureError("invalid", error.message) : error;
}
