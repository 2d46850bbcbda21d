import { join, resolve } from "node:path";
import { parseDuration } from "../base/duration.js";
import { isObject, tryParseJson } from "../base/json.js";
import { LONGEST_TIMER_MS } from "../base/wait.js";
import type { Settings } from "./settings.js";

export interface ReadContext {
  /** What a relative path is relative to. */
  directory: string;
  userHome: string;
  /** Set by code, where a bare number is a duration in milliseconds. */
  typed?: boolean;
}

/** A kind of value. It reads a variable's text or a JSON value, and gives undefined for one that is not valid. */
export interface Kind<T> {
  expected: string;
  read(value: unknown, context: ReadContext): T | undefined;
}

const BYTE_UNITS: Readonly<Record<string, number>> = { "": 1, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30 };

function textual<T>(expected: string, read: (text: string, context: ReadContext) => T | undefined): Kind<T> {
  return {
    expected,
    read: (value, context) =>
      typeof value === "string" && value.trim() !== "" && !value.includes("\0")
        ? read(value.trim(), context)
        : undefined,
  };
}

function numberOf(value: unknown): number {
  if (typeof value === "number") return value;
  return typeof value === "string" && /^\d*\.?\d+$/.test(value.trim()) ? Number(value) : Number.NaN;
}

export const text = textual("text, not blank and with no NUL", (value) => value);

export const word = textual("text with no spaces", (value) => (/[\s\p{Cc}]/u.test(value) ? undefined : value));

export const credential = textual("ASCII text with no spaces", (value) => (/^[!-~]+$/.test(value) ? value : undefined));

export const variableName = textual("a variable's name", (value) => (/^[a-z_]\w*$/i.test(value) ? value : undefined));

export const path = textual("a path", (value, { directory, userHome }) =>
  resolve(directory, value === "~" || value.startsWith("~/") ? join(userHome, value.slice(1)) : value),
);

export const senderId: Kind<string> = {
  expected: "a sender's id",
  // A larger number has lost its last digits by the time it is parsed.
  read: (value, context) => (Number.isSafeInteger(value) ? String(value) : word.read(value, context)),
};

export function choice<const T extends string>(...options: T[]): Kind<T> {
  return textual(`one of ${options.join(", ")}`, (value) => options.find((option) => option === value.toLowerCase()));
}

export function url(...schemes: string[]): Kind<string> {
  const starts = schemes.map((scheme) => `${scheme}://`);
  return textual(`a URL that starts with ${starts.join(" or ")}`, (value) =>
    // A PostgreSQL URL for a Unix socket has a user and no host, which URL refuses.
    starts.some((start) => value.startsWith(start)) && URL.canParse(value.replace("@/", "@socket/"))
      ? value
      : undefined,
  );
}

export const toggle: Kind<boolean> = {
  expected: "true or false",
  read(value) {
    const said = typeof value === "object" ? "" : String(value).trim().toLowerCase();
    if (["true", "1", "yes", "on"].includes(said)) return true;
    return ["false", "0", "no", "off"].includes(said) ? false : undefined;
  },
};

export function count(least: number): Kind<number> {
  return {
    expected: `a whole number, at least ${least}`,
    read: (value) => [numberOf(value)].find((number) => Number.isSafeInteger(number) && number >= least),
  };
}

export const dollars: Kind<number> = {
  expected: "an amount of dollars above 0, such as 2.50",
  read: (value) => [numberOf(value)].find((number) => Number.isFinite(number) && number > 0),
};

export const bytes: Kind<number> = {
  expected: "a size such as 4096, 512KB or 20MB",
  read(value, context) {
    const match = typeof value === "string" ? /^(\d*\.?\d+) ?([kmg]?)i?b?$/.exec(value.trim().toLowerCase()) : null;
    return count(1).read(match ? Math.round(Number(match[1]) * (BYTE_UNITS[match[2] ?? ""] ?? 1)) : value, context);
  },
};

export function duration(leastMs: number): Kind<number> {
  return {
    expected: `a duration with its unit, such as 500ms, 30s or 10m, from ${leastMs}ms to 24d`,
    read(value, { typed }) {
      const hasUnit = numberOf(value) === 0 || (typed && typeof value === "number");
      const written = hasUnit ? `${value}ms` : value;
      const ms = typeof written === "string" ? parseDuration(written.trim()) : undefined;
      return ms !== undefined && ms >= leastMs && ms <= LONGEST_TIMER_MS ? ms : undefined;
    },
  };
}

/** A JSON array, or text with commas between the items. */
export function list<T>(item: Kind<T>): Kind<T[]> {
  return {
    expected: `a list, in which each item is ${item.expected}`,
    read(value, context) {
      // A comma inside braces belongs to a glob.
      const given = typeof value === "string" ? value.split(/,(?![^{}]*\})/).filter((part) => part.trim()) : value;
      if (!Array.isArray(given)) return undefined;
      const items = given.map((each) => item.read(each, context));
      return items.every((each): each is T => each !== undefined) ? items : undefined;
    },
  };
}

const host = textual("a host", (value) => {
  const [, star = "", name = "", port = ""] =
    /^(\*\.)?([^\s*/:@?#\\%]+|\[[\da-f:]+\])(:[1-9]\d{0,4})?$/i.exec(value) ?? [];
  // A mistyped "false" must not pass for a host, so a name has a dot.
  const isHost = star || /[.:]/.test(name) || name.toLowerCase() === "localhost";
  if (!isHost || !URL.canParse(`http://${name}${port}`)) return undefined;
  return `${star}${new URL(`http://${name}`).hostname.replace(/\.$/, "")}${port}`;
});

export const network: Kind<Settings["network"]> = {
  expected: "true or false, or a list of hosts such as registry.npmjs.org,*.github.com,localhost:8080",
  read: (value, context) => toggle.read(value, context) ?? list(host).read(value, context),
};

export const mount: Kind<Settings["mounts"][number]> = {
  expected: 'PATH, PATH:rw or {"path": PATH, "writable": true}',
  read(value, context) {
    const given = typeof value === "string" ? mountOf(value.trim()) : value;
    if (!isObject(given)) return undefined;
    const { path: written, writable = false, ...unknown } = given;
    const resolved = path.read(written, context);
    if (resolved === undefined || typeof writable !== "boolean" || Object.keys(unknown).length > 0) return undefined;
    return { path: resolved, writable };
  },
};

function mountOf(written: string): Settings["mounts"][number] {
  return { path: written.replace(/:r[ow]$/, ""), writable: written.endsWith(":rw") };
}

export const object: Kind<Record<string, unknown>> = {
  expected: "a JSON object",
  read: (value) => [typeof value === "string" ? tryParseJson(value) : value].find(isObject),
};
