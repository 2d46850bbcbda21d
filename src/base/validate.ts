import type { z } from "zod";
import { PerdureError } from "./errors.js";

const UNCOMPILED = { jitless: true };
const WORTH_COMPILING = 1000;
let parses = 0;

/** Options for zod. Compiling its parsers costs more than a short process saves, so that waits for many parses. */
export function parsing(): { jitless: boolean } | undefined {
  return ++parses < WORTH_COMPILING ? UNCOMPILED : undefined;
}

export function describeIssues(error: z.core.$ZodError): string {
  return error.issues
    .slice(0, 5)
    .map((issue) => (issue.path.length > 0 ? `${issue.path.join(".")}: ${issue.message}` : issue.message))
    .join("; ");
}

/** Checks a value that came from outside. `what` names it in the error. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value, parsing());
  if (parsed.success) return parsed.data;
  throw new PerdureError("invalid", `Invalid ${what}: ${describeIssues(parsed.error)}`);
}
