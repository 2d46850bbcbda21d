import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Enclosing } from "../git/enclosing.js";
import { foldersBetween, type Layout, realOf } from "../layout.js";
import { statsOf } from "../protection/rules.js";
import { ifReachable } from "../snapshots/confined.js";
import { isWithin, toRaw, toText } from "../snapshots/raw-path.js";
import { repositoryAt } from "../snapshots/repository.js";
import type { BindMount, Mount } from "./system-mounts.js";

// The parts of git's common directory that a commit reads, and those that it writes.
const READ = ["HEAD", "config", "packed-refs", "shallow", "info", "hooks", "worktrees", "git-crypt"];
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
export function repositoryMounts(root: string, { dataFolders }: Layout): Mount[] {
  const isManaged = dataFolders.some((folder) => isWithin(folder, root));
  const repository = isManaged ? undefined : repositoryAt(toRaw(root));
  if (!repository) return [];
  const [own, common] = [toText(repository.gitDir), toText(repository.commonDir)];
  if (realOf(own) !== own || [root, ...dataFolders].some((folder) => isWithin(folder, common))) return [];
  if (own === common) return isWithin(common, root) ? [] : mounts("read", own, ["."]);

  // A mount needs an existing source. To git, an empty logs/, lfs/ or config.worktree is the same as none.
  for (const name of ["logs", "lfs"]) ifReachable(() => mkdirSync(join(common, name), { recursive: true }));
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

/** `root` is writable, but for `readOnly`. A mount point can't be renamed, so the folders on the way to those are mounted too. */
export function guardedMounts(root: string, readOnly: readonly string[], hidden: readonly string[] = []): BindMount[] {
  const outermost = readOnly.filter((path) => !readOnly.some((other) => other !== path && isWithin(other, path)));
  const pinned = [...outermost, ...hidden].flatMap((path) => (path === root ? [] : foldersBetween(root, path)));
  const writable = [...new Set([root, ...pinned])].filter((path) => !outermost.some((other) => isWithin(other, path)));
  const mount = (kind: "read" | "write", path: string): BindMount => ({ kind, path, source: path });
  return [...writable.map((path) => mount("write", path)), ...outermost.map((path) => mount("read", path))];
}

/** The repository above the workspace. A fork only reads it, and its parent writes `.git` and `modules` too. */
export function enclosingMounts(
  layout: Layout,
  { top, repository }: Enclosing,
  readOnly: string[],
  modules: string[],
): Mount[] {
  const git = join(top, ".git");
  const outer = toText(repository.gitDir) === git ? undefined : repositoryMounts(top, layout);
  const files = mounts("read", top, ["."]);
  if (layout.root !== layout.visibleRoot)
    return [
      ...files,
      ...(outer ?? []).map((mount): Mount => (mount.kind === "write" ? { ...mount, kind: "read" } : mount)),
    ];
  const inGit = readOnly.filter((path) => isWithin(git, path));
  return [
    ...files,
    ...modules.flatMap((path) => mounts("write", path, ["."])),
    ...(outer ?? guardedMounts(git, inGit)),
  ];
}
