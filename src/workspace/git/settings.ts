// Git parses its own settings, so that no text means one thing here and another to git.
import { runGit, runGitSync } from "../../base/git.js";

/** The section and the name in `key` are in lower case. A key with no value is "true". */
export interface GitSetting {
  key: string;
  value: string;
}

export const MAX_SETTINGS_BYTES = 256 << 10;
const LIST = ["config", "--file", "-", "--no-includes", "--null", "--list"];

export function settingOf(listed: string): GitSetting {
  const at = listed.indexOf("\n");
  return at < 0 ? { key: listed, value: "true" } : { key: listed.slice(0, at), value: listed.slice(at + 1) };
}

function settingsOf(listing: string): GitSetting[] {
  return listing.split("\0").slice(0, -1).map(settingOf);
}

export async function parseSettings(input: Uint8Array): Promise<GitSetting[]> {
  return settingsOf((await runGit(LIST, { input, cwd: "/" })).toString());
}

/** Empty when git refuses the text. */
export function parseSettingsSync(input: Uint8Array): GitSetting[] {
  return settingsOf(runGitSync(LIST, { input, cwd: "/" }));
}

export function formatSettings(settings: readonly GitSetting[]): string {
  const quote = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  let previous = "";
  const lines = settings.map(({ key, value }) => {
    const [first, last] = [key.indexOf("."), key.lastIndexOf(".")];
    const section = `[${key.slice(0, first)}${first < last ? ` ${quote(key.slice(first + 1, last))}` : ""}]\n`;
    const heading = section === previous ? "" : section;
    previous = section;
    return `${heading}\t${key.slice(last + 1)} = ${/^[\w@/.:+*-]+$/.test(value) ? value : quote(value)}\n`;
  });
  return lines.join("");
}

/** The keys whose values differ, each with its new values. A removed key has none. */
export function changesBetween(before: readonly GitSetting[], after: readonly GitSetting[]): Map<string, string[]> {
  const byKey = (settings: readonly GitSetting[]): Map<string, string[]> => {
    const values = new Map<string, string[]>();
    for (const { key, value } of settings) if (!values.get(key)?.push(value)) values.set(key, [value]);
    return values;
  };
  const [old, now] = [byKey(before), byKey(after)];
  const keys = [...new Set([...old.keys(), ...now.keys()])];
  const changed = keys.filter((key) => JSON.stringify(old.get(key)) !== JSON.stringify(now.get(key)));
  return new Map(changed.map((key) => [key, now.get(key) ?? []]));
}

export function withChanges(settings: readonly GitSetting[], changes: ReadonlyMap<string, string[]>): GitSetting[] {
  const added = [...changes].flatMap(([key, values]) => values.map((value) => ({ key, value })));
  return [...settings.filter(({ key }) => !changes.has(key)), ...added];
}
