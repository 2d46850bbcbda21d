import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { isObject } from "../../base/json.js";
import type { Workspace } from "../../workspace/workspace.js";
import { pathsIn } from "../project-settings/command-words.js";

const MARKS = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules"];
/** Their files are other people's, and must not become instructions. */
const FOREIGN = /(^|\/)(node_modules|site-packages|\.git)(\/|$)/;
const MOST_PATHS = 50;

/**
 * The folders below the workspace's root that have conventions and that a call reached: by its `path`, by a word of
 * its command, or as the shell's directory before or after it. Outer folders come first.
 */
export async function foldersReached(workspace: Workspace, args: unknown, startedIn: string): Promise<string[]> {
  const { path, command } = isObject(args) ? args : {};
  const paths = typeof path === "string" ? [path] : [];
  if (typeof command === "string")
    paths.push(workspace.directory, ...pathsIn(command).map((word) => resolve(startedIn, word)));
  const folders = new Set<string>();
  for (const given of paths.slice(0, MOST_PATHS)) {
    const name = await workspace.resolve(given, "read").then(
      (real) => workspace.nameOf(real),
      () => "",
    );
    for (let folder = name; folder !== "" && folder !== "." && !isAbsolute(folder); folder = dirname(folder))
      if (!FOREIGN.test(folder)) folders.add(folder);
  }
  return [...folders].filter((folder) => MARKS.some((mark) => existsSync(join(workspace.root, folder, mark)))).sort();
}
