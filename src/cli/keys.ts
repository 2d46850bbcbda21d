import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PerdureError } from "../base/errors.js";
import { syncPath } from "../base/files.js";
import type { Settings } from "../config/settings.js";
import { KEYS_FILE, readKeys } from "../config/stored-keys.js";
import { didYouMean } from "../config/suggest.js";
import { FAMILY_NAMES, type FamilyName, givenKey } from "../model/families.js";

export const LONGEST_KEY = 8192;

export const RESTART_GATEWAY = "The running gateway reads keys only when it starts, so restart it.";

/** The word may be a key that was pasted in the wrong place, so it is not repeated. */
export function providerNamed(word: string): FamilyName {
  const name = word.toLowerCase();
  const found = FAMILY_NAMES.find((family) => family === name);
  if (found) return found;
  const advice = didYouMean(name, FAMILY_NAMES);
  throw new PerdureError("invalid", `The provider must be one of ${FAMILY_NAMES.join(", ")}.${advice}`);
}

async function writeKeys(home: string, keys: Record<string, string>): Promise<void> {
  const file = join(home, KEYS_FILE);
  const temporary = `${file}.${process.pid}`;
  await mkdir(home, { recursive: true, mode: 0o700 });
  try {
    await writeFile(temporary, `${JSON.stringify(keys, null, 2)}\n`, { mode: 0o600 });
    await syncPath(temporary);
    await rename(temporary, file);
  } finally {
    await rm(temporary, { force: true });
  }
  await syncPath(home);
}

/** Returns what to tell the person. */
export async function storeKey(settings: Settings, provider: FamilyName, typed: string): Promise<string> {
  const key = typed.replace(/^\uFEFF/, "").trim();
  if (key === "") throw new PerdureError("invalid", "No key was given, so nothing was stored.");
  if (key.length > LONGEST_KEY || /[^\x21-\x7e]|^["']|^[A-Z_]+_(KEY|TOKEN)=/.test(key)) {
    throw new PerdureError(
      "invalid",
      "That is no key, so nothing was stored. Give the key alone: no name, quotes or spaces.",
    );
  }
  await writeKeys(settings.home, { ...readKeys(settings.home), [provider]: key });
  const given = givenKey(provider, settings);
  const outranked = given ? ` ${given.name} is set too, and is used instead.` : "";
  return `The key for ${provider} is stored in ${join(settings.home, KEYS_FILE)}.${outranked}`;
}

/** False when none was stored. */
export async function removeKey(home: string, provider: FamilyName): Promise<boolean> {
  const { [provider]: removed, ...others } = readKeys(home);
  if (removed !== undefined) await writeKeys(home, others);
  return removed !== undefined;
}
