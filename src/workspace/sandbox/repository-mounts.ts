import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Layout, realOf } from "../layout.js";
import { statsOf } from "../protection/rules.js";
import { ifReachable } from "../snapshots/confined.js";
import { isWithin, toRaw, toText } from "../snapshots/raw-path.js";
import { repositoryAt } from "../snapshots/repository.js";
import type { Mount } from "./system-mounts.js";

// The parts of git's common directory that a commit reads, and those that it writes.
const READ = ["HEAD", "config", "packed-refs", "shallow", "info", "hooks", "worktrees"];
const WRITTEN = ["objects", "refs", "reftable", "logs", "lfs"];
/** Lock files that are made in advance, so that git fails instead of writing packed-refs or shallow to a tmpfs. */
const LOCKS = ["packed-refs.new", "shallow.lock"];
/** What tells git, outside the sandbox, which settings and hooks a work tree has. */
const POINTERS = ["commondir", "gitdir", "config.worktree"];

function mounts(kind: "read" | "write", folder: string, names: string[]): Mount[] {
  const paths = names.map((name) => join(folder, name)).filter((path) => statsOf(path)?.isSymbolicLink() === false);
  return paths.map((path) => ({ kind, path, source: path }));
}

/** The repository of a linked work tree or a submodule, which lies outside the workspace. A submodule's is only read. */
export function repositoryMounts({ root, dataFolders }: Layout): Mount[] {
  const isManaged = dataFolders.some((folder) => isWithin(folder, root));
  const repository = isManaged ? undefined : repositoryAt(toRaw(root));
  if (!repository) return [];
  const [own, common] = [toText(repository.gitDir), toText(repository.commonDir)];
  if (realOf(own) !== own || [root, ...dataFolders].some((folder) => isWithin(folder, common))) return [];
  if (own === common) return isWithin(common, root) ? [] : mounts("read", own, ["."]);

  // A mount needs an existing source. To git, an empty logs/ or config.worktree is the same as none.
  ifReachable(() => mkdirSync(join(common, "logs"), { recursive: true }));
  if (!statsOf(join(own, "config.worktree"))) ifReachable(() => writeFileSync(join(own, "config.worktree"), ""));
  const pointers = mounts("read", own, POINTERS);
  return [
    // Git takes locks in this folder, so it must be writable. The real one would take hooks and settings too.
    { kind: "tmpfs", path: common },
    ...LOCKS.map((name): Mount => ({ kind: "hide", path: join(common, name), isFile: true })),
    ...mounts("read", common, READ),
    ...mounts("write", common, WRITTEN),
    ...(pointers.length === POINTERS.length ? [...mounts("write", own, ["."]), ...pointers] : []),
  ];
}
