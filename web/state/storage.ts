import { VISITOR } from "./mount.js";

// Storage can be blocked, full, or hold anything. What it refuses is kept for as long as the page is open.

export const PREFIX = VISITOR ? `perdure-${VISITOR}.` : "perdure.";
const refused = new Map<string, string>();

/** Undefined when the browser refuses. */
function ifAllowed<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

export function stored(key: string): string | null {
  return refused.get(key) ?? ifAllowed(() => localStorage.getItem(PREFIX + key)) ?? null;
}

/** Null removes it. */
export function store(key: string, value: string | null): void {
  refused.delete(key);
  try {
    if (value === null) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, value);
  } catch {
    if (value !== null) refused.set(key, value);
  }
}

export function storedKeys(prefix: string): string[] {
  const keys = ifAllowed(() => Object.keys(localStorage)) ?? [];
  return keys.filter((key) => key.startsWith(PREFIX + prefix)).map((key) => key.slice(PREFIX.length));
}

/** Whose page this tab last showed. It outlasts a reload, and no other tab shares it. */
export function tabOwner(): string | null {
  return ifAllowed(() => sessionStorage.getItem(`${PREFIX}owner`)) ?? null;
}

export function setTabOwner(owner: string): void {
  // With storage blocked no token is stored either, so a reload can't change the owner.
  ifAllowed(() => sessionStorage.setItem(`${PREFIX}owner`, owner));
}
