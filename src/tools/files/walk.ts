import { readdir } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { decodeText } from "../../config/text-file.js";
import { isWithin } from "../../workspace/snapshots/raw-path.js";
import type { WorkspaceFiles } from "../../workspace/workspace.js";
import { readBytes } from "./disk.js";

const MAX_ENTRIES = 200_000;
const MAX_IGNORE_BYTES = 1e6;
const NEVER_ENTERED = new Set([".git", "node_modules"]);

interface Rules {
  directory: string;
  rules: Ignore;
}

export interface Listing {
  /** Host paths, in a stable order. Symlinks are listed and never followed. */
  files: string[];
  complete: boolean;
}

/** The files under `start` that the ignore rules leave. A `start` that is itself ignored was asked for, so it is listed. */
export async function listFiles(
  workspace: WorkspaceFiles,
  start: string,
  signal: AbortSignal,
  most = MAX_ENTRIES,
): Promise<Listing> {
  const files: string[] = [];
  let seen = 0;
  const visit = async (directory: string, above: Rules[]): Promise<void> => {
    signal.throwIfAborted();
    const entries = await readdir(directory, { withFileTypes: true }).catch(() => []);
    const hasRules = entries.some(({ name }) => name === ".gitignore");
    const rules = hasRules ? [...(await rulesIn(directory, ".gitignore")), ...above] : above;
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (++seen > most) return;
      const path = join(directory, entry.name);
      if (NEVER_ENTERED.has(entry.name) || workspace.hidden.includes(path)) continue;
      if (isIgnored(rules, path, entry.isDirectory())) continue;
      if (entry.isDirectory()) await visit(path, rules);
      else if (entry.isFile() || entry.isSymbolicLink()) files.push(path);
    }
  };
  await visit(start, isWithin(workspace.root, start) ? await rulesAbove(workspace.root, start) : []);
  return { files, complete: seen <= most };
}

async function rulesAbove(root: string, start: string): Promise<Rules[]> {
  let rules = await rulesIn(root, ".git/info/exclude");
  let directory = root;
  for (const name of relative(root, start).split(sep).filter(Boolean)) {
    rules = [...(await rulesIn(directory, ".gitignore")), ...rules];
    directory = join(directory, name);
    if (isIgnored(rules, directory, true)) rules = [];
  }
  return rules;
}

async function rulesIn(directory: string, file: string): Promise<Rules[]> {
  const bytes = await readBytes(join(directory, file), MAX_IGNORE_BYTES).catch(() => undefined);
  if (!bytes) return [];
  return [{ directory, rules: ignore({ ignorecase: false, allowRelativePaths: true }).add(decodeText(bytes)) }];
}

/** As in git, the deepest ignore file with a matching pattern decides. */
function isIgnored(nearestFirst: readonly Rules[], path: string, isDirectory: boolean): boolean {
  for (const { directory, rules } of nearestFirst) {
    const { ignored, unignored } = rules.test(
      path.slice(directory.length).replace(/^\//, "") + (isDirectory ? "/" : ""),
    );
    if (ignored || unignored) return ignored;
  }
  return false;
}
