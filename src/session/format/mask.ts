import { fingerprint } from "../../base/hash.js";

/** In two pieces, so that an agent working on this file can still write it. */
export const MASK = ["[masked", "secret]"].join("-");

// Every repetition is bounded and every shape has a fixed prefix, which keeps the search linear.
const KEY_SHAPES = new RegExp(
  [
    // After a vowel it is the end of a word, as in task-admin-page.
    /sk-(?<![aeiou]sk-)(?:ant|proj|svcacct|admin|or)-[\w-]{20,400}/,
    /\bsk-[A-Za-z0-9]{32,200}/,
    /\b[sr]k_live_[A-Za-z0-9]{20,200}/,
    /gh[pousr]_[A-Za-z0-9]{36,255}/,
    /github_pat_\w{40,255}/,
    /\bpdr_[0-9a-f]{48}\b/,
    /glpat-[\w-]{20,200}/,
    /xox[abeprs]-\d[\w-]{15,250}/,
    /xapp-\d-[\w-]{15,250}/,
    /\bAIza[\w-]{35}(?![\w-])/,
    /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
    /\b(?:npm|hf|gsk)_[A-Za-z0-9]{34,100}/,
    /:AA(?<=\d{8}:AA)[\w-]{32,40}/,
    // In a diff, a removed line starts with a minus.
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[-\s\d\\rn]{0,24}[A-Za-z0-9+/]{40}(?:[A-Za-z0-9+/=\s\\]|(?<=\n)-(?!----END)){0,16000}(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?/,
  ]
    .map((shape) => shape.source)
    .join("|"),
  "g",
);

/** How the shapes above begin. Only a text with one is searched, and a key that is still being written is known by this alone. */
const KEY_STARTS =
  "sk- sk_live_ rk_live_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ pdr_ glpat- xox xapp- AIza AKIA ASIA npm_ hf_ gsk_".split(
    " ",
  );
const PEM_START = "-----BEGIN ";
/** It finds each start by its first rare character, which is several times as fast as by its first letter. */
const ANY_START = new RegExp(
  [...KEY_STARTS, PEM_START, ":AA"].map((start) => start.replace(/^(.*?)([-_Ax])/, "$2(?<=$1$2)")).join("|"),
);
const OPEN_KEY = new RegExp(
  `(?:(?:${KEY_STARTS.join("|")})[\\w-]{0,400}|${PEM_START}(?:(?!-----END [A-Z ]+-----)[^]){0,16200})$`,
);
const PARTIAL_STARTS = [...KEY_STARTS, PEM_START].flatMap((start) =>
  Array.from(start.slice(1), (_, at) => start.slice(0, at + 1)),
);
/** It must begin a word, or else every word that ends in "s" would be held back. */
const PARTIAL_START = new RegExp(`(?<![A-Za-z])(?:${PARTIAL_STARTS.join("|")})$`);

/** What documentation puts where a key would go. */
const PLACEHOLDER = /EXAMPLE$|[-_](?:x{16,}|X{16,})$|[-_](?:your|YOUR)[-_]/;

export type Mask = (text: string) => string;

/** Replaces the given values, also as JSON and URLs spell them, and anything shaped like a well-known key. */
export function createMasker(values: readonly string[]): Mask {
  const spellings = [...new Set(values.filter((value) => value !== "").flatMap(spellingsOf))];
  const maskKey = (key: string): string => (PLACEHOLDER.test(key) ? key : MASK);
  const maskKeys = (text: string): string => (ANY_START.test(text) ? text.replace(KEY_SHAPES, maskKey) : text);
  return (text) => maskKeys(maskValues(text, spellings));
}

/** Where the end of a text that is still being written may be the start of a secret. Its length if nowhere. */
export function unfinishedSecretAt(text: string, values: readonly string[]): number {
  const begun = (value: string): number => {
    for (let at = Math.max(text.length - value.length + 1, 0); at < text.length; at++)
      if (text[at] === value[0] && value.startsWith(text.slice(at))) return at;
    return text.length;
  };
  return Math.min(
    (ANY_START.test(text) ? OPEN_KEY.exec(text)?.index : undefined) ?? text.length,
    // A Telegram token is known by the digits before its colon.
    /\d{3,12}(?::A?|:AA[\w-]{0,40})?$/.exec(text)?.index ?? text.length,
    PARTIAL_START.exec(text)?.index ?? text.length,
    ...values.flatMap(spellingsOf).map(begun),
  );
}

/** Masks every string in a JSON value, keys included. */
export function maskStrings<T>(value: T, mask: Mask): T {
  if (typeof value === "string") return mask(value) as T;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => maskStrings(item, mask)) as T;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [mask(key), maskStrings(item, mask)])) as T;
}

/** Two names that differ only in a secret must stay two names, so a masked one ends in a fingerprint. */
export function maskName(name: string, mask: Mask): string {
  const masked = mask(name);
  return masked === name ? name : `${masked.slice(0, 190)} ${fingerprint(name).slice(0, 8)}`;
}

export function isMaskOf(stored: string | null, name: string): boolean {
  return stored?.endsWith(` ${fingerprint(name).slice(0, 8)}`) ?? false;
}

export function containsMask(text: string): boolean {
  return text.includes(MASK);
}

function spellingsOf(value: string): string[] {
  return [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value.toWellFormed())];
}

/** Occurrences that overlap become one mask, so that no part of either is left. */
function maskValues(text: string, values: readonly string[]): string {
  if (!values.some((value) => text.includes(value))) return text;
  let ahead = values.map((value) => ({ value, at: text.indexOf(value) })).filter(({ at }) => at >= 0);
  let masked = "";
  let done = 0;
  while (ahead.length > 0) {
    const first = ahead.reduce((a, b) => (b.at < a.at ? b : a));
    if (first.at >= done) masked += text.slice(done, first.at) + MASK;
    const end = first.at + first.value.length;
    done = Math.max(done, end);
    first.at = text.indexOf(first.value, end);
    if (first.at < 0) ahead = ahead.filter((other) => other !== first);
  }
  return masked + text.slice(done);
}
