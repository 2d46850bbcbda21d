import { chmodSync, existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf, PerdureError } from "../base/errors.js";
import { explainFileError } from "./errors.js";

export const PRIVATE_DIRECTORY = 0o700;
export const PRIVATE_FILE = 0o600;
const STICKY = 0o1000;

export function databasePath(home: string): string {
  return join(home, "perdure.db");
}

/** Never opens a file that exists: closing it again would drop the locks that SQLite holds on it in this process. */
export function createPrivateFile(path: string, content = ""): void {
  try {
    if (!existsSync(path)) writeFileSync(path, content, { flag: "wx", mode: PRIVATE_FILE });
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
}

/** Makes the home exist, private to its user and invisible to git. */
export function prepareHome(home: string): void {
  try {
    mkdirSync(home, { recursive: true, mode: PRIVATE_DIRECTORY });
    const { mode } = statSync(home);
    if (mode & STICKY) {
      const advice = `Set PERDURE_HOME to a directory of its own, such as ${join(home, "perdure")}.`;
      throw new PerdureError("invalid", `${home} is shared by all users, so it can't be the home. ${advice}`);
    }
    if (mode & 0o077) chmodSync(home, PRIVATE_DIRECTORY);
    createPrivateFile(join(home, ".gitignore"), "*\n");
  } catch (error) {
    throw explainFileError(error, home);
  }
}
