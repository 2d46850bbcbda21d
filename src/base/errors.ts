import { head, tail } from "./text.js";

export const ERROR_STATUS = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  limit: 413,
  rate_limited: 429,
  failed: 500,
  damaged: 500,
  unavailable: 503,
  disk_full: 507,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

const LONGEST_REFUSAL = 1500;

/** A refusal may quote its input, which can be of any size. The cause comes first and the advice last, so both stay. */
export function shortened(message: string): string {
  if (message.length <= LONGEST_REFUSAL) return message;
  return `${head(message, LONGEST_REFUSAL / 2)} […] ${tail(message, LONGEST_REFUSAL / 4)}`;
}

/** An error meant for a person: it says what happened, to what, and what to do next. Anything else is a bug. */
export class PerdureError extends Error {
  override readonly name = "PerdureError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(ERROR_STATUS[code] < 500 ? shortened(message) : message, options);
    this.code = code;
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is PerdureError {
  return error instanceof PerdureError && codes.includes(error.code);
}

/** For `catch`: turns errors with these codes, ours or the system's, into undefined, and throws the rest. */
export function ignoring(...codes: (ErrorCode | `E${string}`)[]): (error: unknown) => undefined {
  return (error) => {
    if (!codes.some((code) => code === codeOf(error))) throw error;
    return undefined;
  };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system or driver error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

export function isDiskFull(error: unknown): boolean {
  return ["disk_full", "ENOSPC", "EDQUOT"].includes(codeOf(error) ?? "");
}
