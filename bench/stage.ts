import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const PEERS = join(ROOT, "bench", "peers");
const SQLITE = "better-sqlite3";

export function hasSqliteForThisNode(project: string): boolean {
  const load = `require(${JSON.stringify(join(project, "node_modules", SQLITE))})(":memory:")`;
  return spawnSync(process.execPath, ["-e", load]).status === 0;
}

/**
 * Copies the build, so that a run measures one version. SQLite's native module fits one major version of Node, so on
 * another the copy takes the one that was built for the peers, and the checkout stays as it is.
 */
export function stage(target: string, checkout = ROOT): void {
  const sqliteFrom = [checkout, PEERS].find(hasSqliteForThisNode);
  if (!sqliteFrom) throw new Error(`${SQLITE} is not built for Node ${process.version}. Add --peers, which builds it.`);
  const copy = (from: string, path: string): void =>
    cpSync(join(from, path), join(target, path), { recursive: true, filter: (file) => !file.endsWith(".d.ts") });
  copy(checkout, "package.json");
  copy(checkout, "dist");
  copy(ROOT, "bench/dist");
  mkdirSync(join(target, "node_modules"));
  for (const name of readdirSync(join(checkout, "node_modules"))) {
    symlinkSync(
      join(name === SQLITE ? sqliteFrom : checkout, "node_modules", name),
      join(target, "node_modules", name),
    );
  }
}
