import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { codeOf, PerdureError } from "./errors.js";

const SYSTEM_FOLDERS = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin"];

/** The PATH for programs run outside the sandbox. `npx` and virtualenvs add folders that an agent can write. */
export function systemFolders(): string[] {
  const inherited = (process.env.PATH ?? "").split(delimiter);
  return [...SYSTEM_FOLDERS, ...inherited.filter((folder) => isAbsolute(folder) && !/node_modules|venv/.test(folder))];
}

export function systemProgram(name: string): string | undefined {
  return systemFolders()
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

export function requiredProgram(name: string): string {
  const path = systemProgram(name);
  if (path) return path;
  throw new PerdureError("unavailable", `Commands need ${name}, which was not found. Install it and try again.`);
}

/** Another user's process counts too. */
export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}
