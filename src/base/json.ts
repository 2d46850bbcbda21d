import type { z } from "zod";

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Undefined for text that is no JSON, or is not what `schema` describes. */
export function tryParseJson<T = unknown>(text: string, schema?: z.ZodType<T>): T | undefined {
  try {
    const value = JSON.parse(text);
    return schema ? schema.parse(value) : value;
  } catch {
    return undefined;
  }
}

/** For values whose keys are in the same order. Node's `isDeepStrictEqual` takes milliseconds to load. */
export function sameJson(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}
