import { PerdureError } from "../base/errors.js";

/** Builds a path, with each value as exactly one segment. */
export function route(parts: TemplateStringsArray, ...values: readonly (string | number)[]): string {
  return String.raw(parts, ...values.map((value) => segment(String(value))));
}

function segment(value: string): string {
  // URLs resolve these away, however they are escaped, and the request would reach another route.
  if (/^\.{0,2}$/.test(value)) throw new PerdureError("not_found", `Nothing has the id or name "${value}".`);
  return encodeURIComponent(value.replace(/\p{Cs}/gu, "\uFFFD"));
}
