import { existsSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { codeOf, messageOf, PerdureError } from "../../base/errors.js";
import type { Env } from "../../config/settings.js";

export interface Source {
  path: string;
  bytes: number;
  /** A person gave this very file, so it is an error if it can't be imported. */
  named: boolean;
}

const IMPORTABLE = /\.(jsonl(\.gz|\.zst)?|perdure)$/i;

/** Where each tool keeps its transcripts, as far as those folders exist. */
export function usualFolders(env: Env): { tool: string; folder: string; exists: boolean }[] {
  const home = env.HOME || homedir();
  const codex = env.CODEX_HOME || join(home, ".codex");
  return [
    { tool: "Claude Code", folder: join(env.CLAUDE_CONFIG_DIR || join(home, ".claude"), "projects") },
    { tool: "Codex", folder: join(codex, "sessions") },
    { tool: "Codex", folder: join(codex, "archived_sessions") },
    { tool: "pi", folder: join(env.PI_CODING_AGENT_DIR || join(home, ".pi", "agent"), "sessions") },
  ].map((place) => ({ ...place, exists: existsSync(place.folder) }));
}

/** Sub-agents come in with their parent, so their folder is passed over, and their loose files go last. */
async function filesUnder(folder: string, warn: (message: string) => void): Promise<Source[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
    warn(`Can't read ${folder}: ${messageOf(error)}`);
    return [];
  });
  const order = (name: string): string => `${name.startsWith("agent-") ? 1 : 0}${name}`;
  const sources: Source[] = [];
  for (const entry of entries.sort((a, b) => (order(a.name) < order(b.name) ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) {
      if (basename(path) === "subagents" && existsSync(`${dirname(path)}.jsonl`)) continue;
      for (const source of await filesUnder(path, warn)) sources.push(source);
    } else if (IMPORTABLE.test(entry.name)) {
      const stats = await stat(path).catch(() => undefined);
      if (stats?.isFile()) sources.push({ path, bytes: stats.size, named: false });
    }
  }
  return sources;
}

export async function sourcesAt(path: string, warn: (message: string) => void): Promise<Source[]> {
  const stats = await stat(path).catch((error: unknown) => {
    const problem =
      codeOf(error) === "ENOENT" ? `There is no file ${path}.` : `Can't read ${path}: ${messageOf(error)}`;
    throw new PerdureError("invalid", problem);
  });
  if (stats.isDirectory()) return filesUnder(path, warn);
  if (!stats.isFile()) throw new PerdureError("invalid", `${path} is a pipe or a device. Save it to a file first.`);
  return [{ path, bytes: stats.size, named: true }];
}
