import { z } from "zod";
import { ERROR_STATUS, type ErrorCode, PerdureError, shortened } from "../../base/errors.js";
import type { ModelFailure } from "../../session/format/content.js";

export const ErrorBody = z
  .object({
    error: z.object({ message: z.string(), type: z.string(), param: z.string().nullable(), code: z.string() }),
  })
  .meta({ id: "OpenAiError" });
export type ErrorBody = z.infer<typeof ErrorBody>;

const TYPES: Record<number, string> = { 401: "authentication_error", 403: "permission_error", 429: "rate_limit_error" };

/** OpenAI's clients resend after any 5xx unless they are told not to. */
export const NO_RETRY = { "x-should-retry": "false" };

/** An error that says more than a `PerdureError` can: a parameter, or a code that OpenAI's clients look for. */
export class OpenAiError extends Error {
  readonly body: ErrorBody;
  readonly headers: Record<string, string>;

  constructor(
    readonly status: number,
    code: string,
    message: string,
    more: { param?: string; headers?: Record<string, string> } = {},
  ) {
    super(message);
    const type = TYPES[status] ?? (status < 500 ? "invalid_request_error" : "server_error");
    this.body = { error: { message: shortened(message), type, param: more.param ?? null, code } };
    this.headers = more.headers ?? {};
  }
}

export function openAiError(code: ErrorCode, message: string): ErrorBody {
  return new OpenAiError(ERROR_STATUS[code], code, message).body;
}

export function invalid(param: string, message: string): OpenAiError {
  return new OpenAiError(400, "invalid", message, { param });
}

export function unsupported(param: string, why: string): OpenAiError {
  return new OpenAiError(400, "unsupported_parameter", `Unsupported parameter '${param}': ${why}.`, { param });
}

/** A bad key of ours is a 502, since a 401 would blame the caller's token. */
export function modelError({ kind, message, retryAfterMs }: ModelFailure): OpenAiError {
  if (kind === "overflow") return new OpenAiError(400, "context_length_exceeded", message);
  if (kind === "auth") return new OpenAiError(502, "model_failed", message, { headers: NO_RETRY });
  if (kind !== "transient" && kind !== "unusable") return new OpenAiError(400, "model_refused", message);
  const headers = retryAfterMs === undefined ? undefined : { "retry-after": String(Math.ceil(retryAfterMs / 1000)) };
  return new OpenAiError(503, "unavailable", message, { headers });
}

/** `report` gets what is a bug, whose details stay out of the answer. */
export function toOpenAiError(error: unknown, report: (error: unknown) => void): OpenAiError {
  if (error instanceof OpenAiError) return error;
  if (error instanceof PerdureError) return new OpenAiError(ERROR_STATUS[error.code], error.code, error.message);
  report(error);
  return new OpenAiError(500, "failed", "The request failed inside Perdure. The gateway's log has the cause.");
}
