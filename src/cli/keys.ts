import { join } from "node:path";
import { PerdureError } from "../base/errors.js";
import type { Settings } from "../config/settings.js";
import { KEYS_FILE, readKeys } from "../config/stored-keys.js";
import { didYouMean } from "../config/suggest.js";
import { FAMILY_NAMES, type FamilyName, givenKey } from "../model/families.js";
import { makeFolder, writeDurably } from "../workspace/snapshots/durable.js";

export const LONGEST_KEY = 8192;

export const RESTART_GATEWAY = "The running gateway reads keys only when it starts, so restart it.";

/** `claude` is a subscription's token, which only the hosted Claude Code can use. */
export const LOGINS = [...FAMILY_NAMES, "claude"] as const;
type Login = FamilyName | "claude";

export function keyQuestion(provider: Login): string {
  return `Paste ${provider === "claude" ? "the token that `claude setup-token` prints" : `the key for ${provider}`}`;
}

/** The variable that is used in place of a stored key, if one is set. */
export function outrankedBy(provider: Login, settings: Settings): string | undefined {
  if (provider !== "claude") return givenKey(provider, settings)?.name;
  return settings.env.CLAUDE_CODE_OAUTH_TOKEN?.trim() ? "CLAUDE_CODE_OAUTH_TOKEN" : undefined;
}

/** Anthropic's two kinds of key are easily given under each other's name, where neither works. */
function loginFor(named: Login, key: string): Login {
  if (named === "anthropic" && key.startsWith("sk-ant-oat")) return "claude";
  return named === "claude" && key.startsWith("sk-ant-api") ? "anthropic" : named;
}

/** The word may be a key that was pasted in the wrong place, so it is not repeated. */
export function providerNamed(word: string): Login {
  const name = word.toLowerCase();
  const found = LOGINS.find((login) => login === name);
  if (found) return found;
  const advice = didYouMean(name, LOGINS);
  throw new PerdureError("invalid", `The provider must be one of ${LOGINS.join(", ")}.${advice}`);
}

async function writeKeys(home: string, keys: Record<string, string>): Promise<void> {
  await makeFolder(home);
  await writeDurably(join(home, KEYS_FILE), `${JSON.stringify(keys, null, 2)}\n`);
}

/** Returns whose key it is, and what to tell the person. */
export async function storeKey(
  settings: Settings,
  named: Login,
  typed: string,
): Promise<{ provider: Login; text: string }> {
  const key = typed.replace(/^\uFEFF/, "").trim();
  if (key === "") throw new PerdureError("invalid", "No key was given, so nothing was stored.");
  if (key.length > LONGEST_KEY || /[^\x21-\x7e]|^["']|^[A-Z_]+_(KEY|TOKEN)=/.test(key)) {
    throw new PerdureError(
      "invalid",
      "That is no key, so nothing was stored. Give the key alone: no name, quotes or spaces.",
    );
  }
  const provider = loginFor(named, key);
  await writeKeys(settings.home, { ...readKeys(settings.home), [provider]: key });
  const given = outrankedBy(provider, settings);
  const outranked = given ? ` ${given} is set too, and is used instead.` : "";
  const use = provider === "claude" ? " It signs in `perdure --agent claude`, and no other agent." : "";
  return {
    provider,
    text: `The key for ${provider} is stored in ${join(settings.home, KEYS_FILE)}.${use}${outranked}`,
  };
}

/** False when none was stored. */
export async function removeKey(home: string, provider: Login): Promise<boolean> {
  const { [provider]: removed, ...others } = readKeys(home);
  if (removed !== undefined) await writeKeys(home, others);
  return removed !== undefined;
}
