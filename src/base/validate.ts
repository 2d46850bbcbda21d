import type { z } from "zod";
import { PerdureError } from "./errors.js";
import { oneLine } from "./text.js";

/** zod adds `async` to a copy of its options, which Node 20 does slowly unless the key is there. */
const UNCOMPILED = { jitless: true, async: false };
const WORTH_COMPILING = 1000;
const SHOWN = 5;
const MANY_VALUES = 1000;
let parses = 0;

/** Options for zod. Compiling its parsers costs more than a short process saves, so that waits for many parses. */
export function parsing(): { jitless: boolean } | undefined {
  return ++parses < WORTH_COMPILING ? UNCOMPILED : undefined;
}

function describeIssue(issue: z.core.$ZodIssue): string {
  const more = issue.code === "unrecognized_keys" && issue.keys.length > SHOWN ? issue.keys : undefined;
  const names = more?.slice(0, SHOWN).map((key) => JSON.stringify(oneLine(key, 40)));
  const message = more
    ? `Unrecognized keys: ${names?.join(", ")} and ${more.length - SHOWN} more`
    : oneLine(issue.message, 300);
  return issue.path.length > 0 ? `${oneLine(issue.path.join("."), 100)}: ${message}` : message;
}

export function describeIssues(error: z.core.$ZodError): string {
  return error.issues.slice(0, SHOWN).map(describeIssue).join("; ");
}

/** Whether it holds more than `MANY_VALUES`. It stops counting there, and looks inside no schema or buffer. */
function isLarge(value: unknown): boolean {
  const found = [value];
  for (const each of found) {
    if (typeof each !== "object" || each === null || ArrayBuffer.isView(each)) continue;
    if (typeof Reflect.get(each, "~standard")?.validate === "function") continue;
    const inside: unknown[] = Array.isArray(each) ? each : Object.values(each);
    if (found.length + inside.length > MANY_VALUES) return true;
    found.push(...inside);
  }
  return false;
}

/** `safeParse` for a value from outside. A large one is given up at its first fault, since each fault costs time. */
export function parseInput<T>(schema: z.ZodType<T>, value: unknown): z.ZodSafeParseResult<T> {
  const options: z.core.ParseContextInternal<z.core.$ZodIssue> = { abortEarly: isLarge(value), ...parsing() };
  return schema.safeParse(value, options);
}

/** Checks a value that came from outside. `what` names it in the error. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = parseInput(schema, value);
  if (parsed.success) return parsed.data;
  throw new PerdureError("invalid", `Invalid ${what}: ${describeIssues(parsed.error)}`);
}
