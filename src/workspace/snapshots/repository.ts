// Reads a project's repository as plain files. Git never runs on it, since an agent may have written any part of it.
import { posix } from "node:path";
import { decodeText } from "../../config/text-file.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import { readReal, statOf } from "./confined.js";
import { IgnoreRules, type OuterRule } from "./ignore-rules.js";
import { isWithin, nameOf, parentOf, type RawPath, toText, under } from "./raw-path.js";

export interface Repository {
  workTree: RawPath;
  /** Holds HEAD and the index. */
  gitDir: RawPath;
  /** Holds objects and refs. It differs from `gitDir` in a linked work tree. */
  commonDir: RawPath;
}

export const GIT_ID = /^[0-9a-f]{40}([0-9a-f]{24})?$/;

export function isRefName(name: string): boolean {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: git forbids them in a ref's name
  return name.startsWith("refs/") && !/[\x00-\x20\x7f~^:?*[\\]|\.\.|\/[./]|@\{|\.lock(\/|$)|[./]$/.test(name);
}

function lineOf(path: RawPath): RawPath | undefined {
  return readReal(path, 8192)
    ?.toString("latin1")
    .replace(/\r?\n$/, "");
}

/** The repository whose work tree starts at `workTree`. */
export function repositoryAt(workTree: RawPath): Repository | undefined {
  const dotGit = under(workTree, ".git");
  const stats = statOf(dotGit);
  if (stats?.isDirectory()) {
    return statOf(under(dotGit, "HEAD")) ? { workTree, gitDir: dotGit, commonDir: dotGit } : undefined;
  }
  const pointer = stats && /^gitdir: (.+)$/.exec(lineOf(dotGit) ?? "")?.[1];
  if (!pointer || pointer.includes("\0")) return undefined;
  // An agent can write a .git file that names any repository, so accept only one that names this work tree too.
  const gitDir = posix.resolve(workTree, pointer);
  const linkedTo = lineOf(under(gitDir, "gitdir"));
  if (linkedTo && posix.resolve(gitDir, linkedTo) === dotGit && nameOf(parentOf(gitDir)) === "worktrees") {
    const commonDir = parentOf(parentOf(gitDir));
    return isWithin(workTree, gitDir) ? undefined : { workTree, gitDir, commonDir };
  }
  const config = readReal(under(gitDir, "config"))?.toString("latin1") ?? "";
  const submoduleAt = /^\s*worktree = (.+)$/m.exec(config)?.[1];
  return submoduleAt && posix.resolve(gitDir, submoduleAt) === workTree
    ? { workTree, gitDir, commonDir: gitDir }
    : undefined;
}

/** The repository that `root` belongs to. A directory inside the Perdure home has only its own. */
export function repositoryOf(root: RawPath, home: RawPath): Repository | undefined {
  if (isWithin(home, root)) {
    const own = repositoryAt(root);
    return own && isWithin(root, own.commonDir) ? own : undefined;
  }
  for (let folder = root; ; folder = parentOf(folder)) {
    const repository = repositoryAt(folder);
    if (repository || folder === "/") return repository;
  }
}

export function packedRefs({ commonDir }: Repository): Map<RawPath, string> {
  const text = readReal(under(commonDir, "packed-refs"), 256 << 20)?.toString("latin1") ?? "";
  return new Map([...text.matchAll(/^([0-9a-f]+) (.+)$/gm)].map(([, id = "", name = ""]) => [name, id]));
}

/** Where a shallow clone's history is cut off. Only ids as long as `head` count. */
export function shallowCommits({ commonDir }: Repository, head: string): string[] {
  const listed = readReal(under(commonDir, "shallow"))?.toString("latin1").split("\n") ?? [];
  return listed.filter((id) => GIT_ID.test(id) && id.length === head.length);
}

export function headOf(repository: Repository): Checkpoint["git"] {
  const head = lineOf(under(repository.gitDir, "HEAD")) ?? "";
  if (GIT_ID.test(head)) return { head, branch: null };
  const ref = head.slice("ref: ".length);
  if (!ref.startsWith("refs/heads/") || !isRefName(ref)) return { head: null, branch: null };
  const id = lineOf(under(repository.commonDir, ref)) ?? packedRefs(repository).get(ref) ?? "";
  return { head: GIT_ID.test(id) ? id : null, branch: toText(ref.slice("refs/heads/".length)) };
}

export function ignoreText(path: RawPath): string {
  const bytes = readReal(path, 1 << 20);
  return bytes ? decodeText(bytes) : "";
}

export function excludeText({ commonDir }: Repository): string {
  return ignoreText(under(commonDir, "info/exclude"));
}

function rulesAbove(repository: Repository, root: RawPath): OuterRule[] {
  const prefixFrom = (folder: RawPath): string => (folder === root ? "" : `${toText(posix.relative(folder, root))}/`);
  const rules: OuterRule[] = [];
  for (let folder = root; folder !== repository.workTree; ) {
    folder = parentOf(folder);
    rules.unshift({ prefix: prefixFrom(folder), text: ignoreText(under(folder, ".gitignore")) });
  }
  return [{ prefix: prefixFrom(repository.workTree), text: excludeText(repository) }, ...rules];
}

export function isIgnoredBy(repository: Repository, folder: RawPath): boolean {
  return folder !== repository.workTree && IgnoreRules.from(rulesAbove(repository, folder)).ignores("", false);
}

/** The repository's rules from above `root`. There are none when they ignore `root` itself, as for a scratch folder. */
export function outerRulesOf(root: RawPath, repository: Repository | undefined): OuterRule[] {
  if (!repository || isIgnoredBy(repository, root)) return [];
  return rulesAbove(repository, root).filter(({ text }) => text !== "");
}
