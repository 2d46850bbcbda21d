import { VISITOR } from "./mount.js";

// Storage can be blocked, full, or hold anything. What it refuses is kept for as long as the page is open.

export const PREFIX = VISITOR ? `perdure-${VISITOR}.` : "perdure.";
const refused = new Map<string, string>();

export function stored(key: string): string | null {
  try {
    return refused.get(key) ?? localStorage.getItem(PREFIX + key);
  } catch {
    return null;
  }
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
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + prefix));
    return keys.map((key) => key.slice(PREFIX.length));
  } catch {
    return [];
  }
}

/** Whose page this tab last showed. It outlasts a reload, and no other tab shares it. */
export function tabOwner(): string | null {
  try {
    return sessionStorage.getItem(`${PREFIX}owner`);
  } catch {
    return null;
  }
}

export function setTabOwner(owner: string): void {
  try {
    sessionStorage.setItem(`${PREFIX}owner`, owner);
  } catch {
    // With storage blocked no token is stored either, so a reload can't change the owner.
  }
}
