import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { codeOf, messageOf, PerdureError } from "../base/errors.js";
import { isObject, tryParseJson } from "../base/json.js";

/** In the home, which no sandbox or tool sees. Backups leave it out by this name. */
export const KEYS_FILE = "keys.json";

/** The keys that `login` stored, by provider. No error quotes the file. */
export function readKeys(home: string): Record<string, string> {
  const file = join(home, KEYS_FILE);
  let text: string;
  try {
    text = statSync(file, { throwIfNoEntry: false }) ? readFileSync(file, "utf8") : "";
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return {};
    throw new PerdureError("invalid", `Can't read ${file}: ${messageOf(error)}.`);
  }
  const keys = tryParseJson(text.trim() || "{}");
  if (isObject(keys) && Object.values(keys).every((key) => typeof key === "string"))
    return keys as Record<string, string>;
  throw new PerdureError("invalid", `${file} is damaged. Delete it, and run \`perdure login\` again.`);
}
