import { PATH_PARAMETER, type Route } from "../api/route.js";
import { PerdureError } from "../base/errors.js";
import type { Transport } from "./transport.js";

/** Builds a path, with each value as exactly one segment. */
export function route(parts: TemplateStringsArray, ...values: readonly (string | number)[]): string {
  return String.raw(parts, ...values.map((value) => segment(String(value))));
}

function segment(value: string): string {
  // URLs resolve these away, however they are escaped, and the request would reach another route.
  if (/^\.{0,2}$/.test(value)) throw new PerdureError("not_found", `Nothing has the id or name "${value}".`);
  return encodeURIComponent(value.replace(/\p{Cs}/gu, "\uFFFD"));
}

async function call(
  http: Transport,
  { method, path, body, query, field, wrap }: Route,
  args: unknown[],
): Promise<unknown> {
  const filled = path.replace(PATH_PARAMETER, () => segment(String(args.shift())));
  const given = body || query ? args.shift() : undefined;
  const input = field ? { [field]: given } : given;
  const { signal } = Object(args.shift());
  const answer = await http.json(method, filled, body ? { body: input, signal } : { query: Object(input), signal });
  return wrap ? Object(answer)[wrap] : answer;
}

/** A method for each row of a route table. */
export function methodsOf<Api>(http: Transport, routes: Record<keyof Api, Route>): Api {
  const methods = Object.entries<Route>(routes).map(([name, row]) => [
    name,
    (...args: unknown[]) => call(http, row, args),
  ]);
  return Object.fromEntries(methods);
}
