import { isObject } from "../base/json.js";
import { type Kind, object } from "./kinds.js";
import type { Prices } from "./settings.js";

const PROVIDERS = ["anthropic", "openai", "google", "openrouter", "ollama", "compatible"];
const PRICE_NAMES = ["input", "output", "cacheRead", "cacheWrite"];

/** An object, each of whose values `read` accepts. */
function table<T>(expected: string, read: (value: unknown, key: string) => T | undefined): Kind<Record<string, T>> {
  return {
    expected,
    read(value, place) {
      const given = object.read(value, place);
      const rows = Object.entries(given ?? {}).map(([key, each]) => [key, read(each, key)] as const);
      return given && rows.every(([, each]) => each !== undefined)
        ? (Object.fromEntries(rows) as Record<string, T>)
        : undefined;
    },
  };
}

export function checkedHeaders(pairs: [string, unknown][]): Record<string, string> | undefined {
  const valid = pairs.every(
    ([name, value]) => /^[\w.-]+$/.test(name) && typeof value === "string" && /^[ -~]*$/.test(value),
  );
  return valid
    ? Object.fromEntries(pairs.map(([name, value]) => [name.toLowerCase(), String(value).trim()]))
    : undefined;
}

/** Reads lines of `Name: value`. */
export function headerLines(text: string): Record<string, string> | undefined {
  const lines = text.split(/\r?\n/).filter((line) => line.trim() !== "");
  return checkedHeaders(lines.map((line) => [line.split(":")[0]?.trim() ?? "", /:(.*)/s.exec(line)?.[1]]));
}

export const modelHeaders = table(
  `JSON such as {"openai": {"X-Team": "search"}}, with headers in ASCII for any of ${PROVIDERS.join(", ")}`,
  (value, provider) =>
    PROVIDERS.includes(provider) && isObject(value) ? checkedHeaders(Object.entries(value)) : undefined,
);

function isPrices(value: unknown): value is Prices {
  if (!isObject(value) || value.input === undefined || value.output === undefined) return false;
  return Object.entries(value).every(
    ([name, price]) => PRICE_NAMES.includes(name) && Number.isFinite(price) && Number(price) >= 0,
  );
}

export const prices = table(
  'JSON such as {"compatible/qwen3": {"input": 0.3, "output": 1.2}}, in dollars for a million tokens; cacheRead and cacheWrite are optional',
  (value, model) => (/^\w+\/\S/.test(model) && isPrices(value) ? value : undefined),
);
