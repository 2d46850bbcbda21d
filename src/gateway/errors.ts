import { ERROR_STATUS, type ErrorCode, PerdureError } from "../base/errors.js";
import type { Logger } from "./log.js";

export interface ErrorBody {
  error: { code: ErrorCode; message: string };
}

/** What the caller is told. Anything but a `PerdureError` is a bug, whose details go only to the log. */
export function explain(error: unknown, logger: Logger): ErrorBody {
  if (error instanceof PerdureError) {
    if (["failed", "damaged", "disk_full"].includes(error.code)) logger.error(error.message, { code: error.code });
    return { error: { code: error.code, message: error.message } };
  }
  logger.error("A request failed unexpectedly.", { error: error instanceof Error ? error.stack : String(error) });
  return { error: { code: "failed", message: "The gateway failed unexpectedly. Its log has the details." } };
}

const HEADERS: Partial<Record<ErrorCode, Record<string, string>>> = {
  unauthorized: { "www-authenticate": "Bearer" },
  unavailable: { "retry-after": "1" },
};

export function errorResponse(code: ErrorCode, body: unknown): Response {
  return Response.json(body, { status: ERROR_STATUS[code], headers: HEADERS[code] });
}
