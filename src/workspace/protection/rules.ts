import { type Dirent, lstatSync, readdirSync, readlinkSync, type Stats } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import picomatch from "picomatch";
import { PerdureError } from "../../base/errors.js";
import type { Layout } from "../layout.js";
import { confine, follow } from "../resolve.js";
import { ifReachable, readReal } from "../snapshots/confined.js";
import { isWithin, toRaw } from "../snapshots/raw-path.js";
import { repositoryAt } from "../snapshots/repository.js";
import { matcherOf, patternsFrom } from "./patterns.js";

/** What makes git, or an MCP client, run a program outside the sandbox. `commondir` redirects the first two. */
const GIT_FILES = ["hooks", "config", "config.worktree", "commondir"];
const OF_GIT = GIT_FILES.map((name) => `.git/${name}`);
const ANY_REPOSITORY = /(^|\/)\.git($|\/((modules|worktrees)\/.+\/)?(hooks|config|config\.worktree|commondir)(\/|$))/i;

export interface Entry {
  /** Changes when a person's editor or git replaces the file. */
  identity: string;
  /** The target, when it is a symlink. */
  link: string | undefined;
}

/** A file system gives a freed inode to the next file, so one that is replaced twice has its old number. */
export function identityOf(stats: Stats | undefined): string {
  return stats ? `${stats.ino}@${stats.isFile() ? stats.birthtimeMs : ""}` : "";
}

export function entriesOf(folder: string): Dirent[] {
  return ifReachable(() => readdirSync(folder, { withFileTypes: true })) ?? [];
}

export function statsOf(path: string): Stats | undefined {
  return ifReachable(() => lstatSync(path, { throwIfNoEntry: false }));
}

/** The protected paths of one workspace. Paths are on the host. */
export class Rules {
  private readonly patterns: string[];
  private readonly matches: (path: string) => boolean;

  constructor(
    private readonly layout: Layout,
    configured: readonly string[],
    /** The host paths of the files that git's settings come from. */
    private readonly gitSources: () => readonly string[] = () => [],
    /** The folder that commands can write, when `layout` is of the repository above it. */
    private readonly workspace = layout.root,
  ) {
    const own = workspace === layout.root ? [".mcp.json"] : [];
    this.patterns = [...new Set([...own, ...OF_GIT, ...patternsFrom(layout.visibleRoot, configured)])];
    this.matches = matcherOf(this.patterns);
  }

  /** The rules for `.git` in `top`, a folder above the workspace. */
  static ofRepository(layout: Layout, top: string): Rules {
    return new Rules({ ...layout, root: top, visibleRoot: top }, [], undefined, layout.root);
  }

  /** Whether a path, or a folder that it is in, is named by a rule. */
  covers(path: string): boolean {
    const name = relative(this.layout.root, path);
    return this.matches(name) || this.gitFiles().includes(name);
  }

  /** Files of settings that git includes, and a HEAD, with which git would take the root itself for a repository. */
  private gitFiles(): string[] {
    const { root } = this.layout;
    if (root !== this.workspace) return [];
    const sources = this.gitSources();
    const inside = sources.filter((path) => isWithin(root, path) && path !== root).map((path) => relative(root, path));
    // Where case is ignored, a folder called `head` has that name too.
    return [...inside, ...(statsOf(join(root, "HEAD"))?.isDirectory() ? [] : ["HEAD"])];
  }

  /** The host path that a file tool may write. */
  writable(given: string): string {
    const { path, links } = confine(this.layout, given);
    const isProtected =
      [path, ...links].some((step) => this.covers(step) || ANY_REPOSITORY.test(relative(this.layout.root, step))) ||
      [...this.existing().keys()].some((entry) => isWithin(entry, path));
    if (!isProtected) return path;
    throw new PerdureError("forbidden", `${given} is protected and can't be changed. Ask the user to change it.`);
  }

  /** The outermost protected things that exist now, with every symlink on the way to one. None is behind a symlink. */
  existing(): Map<string, Entry> {
    const found = new Map<string, Entry>();
    const add = (path: string): void => {
      const stats = found.has(path) || this.isHidden(path) ? undefined : statsOf(path);
      const link = stats?.isSymbolicLink() ? ifReachable(() => readlinkSync(path)) : undefined;
      if (stats) found.set(path, { identity: identityOf(stats), link });
    };
    for (const name of new Set([
      ...this.patterns.flatMap((pattern) => this.expand(pattern)),
      ...this.gitParts(),
      ...this.gitFiles(),
    ])) {
      const { path, links } = follow(this.layout, name);
      for (const step of path === undefined ? links : [...links, path]) add(step);
    }
    return found;
  }

  private isHidden(path: string): boolean {
    return this.layout.hidden.some((folder) => isWithin(folder, path));
  }

  private expand(pattern: string): string[] {
    const { base, glob, isGlob } = picomatch.scan(pattern, { unescape: true });
    if (!isGlob) return [base];
    const depth = glob.includes("**") ? Number.POSITIVE_INFINITY : glob.split("/").length;
    if (base !== "" && this.matches(base)) return [base];
    const { path } = follow(this.layout, base);
    // A name such as `app/[id]` also stands for itself.
    return [pattern, ...(path === undefined ? [] : this.walk(path, base, depth))];
  }

  private walk(path: string, folder: string, depth: number): string[] {
    if (depth === 0 || this.isHidden(path)) return [];
    return entriesOf(path).flatMap((entry) => {
      const name = join(folder, entry.name);
      if (this.matches(name)) return [name];
      const descends = entry.isDirectory() && entry.name !== "node_modules" && entry.name !== ".git";
      return descends ? this.walk(join(path, entry.name), name, depth - 1) : [];
    });
  }

  /** A `.git` that points elsewhere, and the settings of submodules and of the person's other work trees. */
  private gitParts(): string[] {
    if (!statsOf(join(this.layout.root, ".git"))?.isDirectory()) return [".git"];
    const inside = (folder: string): string[] => {
      const path = join(this.layout.root, folder);
      const entries = statsOf(path)?.isDirectory() ? entriesOf(path) : [];
      if (entries.some((entry) => entry.name === "HEAD")) {
        return [...GIT_FILES.map((name) => join(folder, name)), ...inside(join(folder, "modules"))];
      }
      return entries.flatMap((entry) => inside(join(folder, entry.name)));
    };
    return [...inside(".git/modules"), ...this.otherWorkTrees()];
  }

  /** Work trees that a command adds lie in the workspace or the sandbox. They are not protected, so it can remove them. */
  private otherWorkTrees(): string[] {
    const { root } = this.layout;
    return entriesOf(join(root, ".git/worktrees")).flatMap(({ name }) => {
      const folder = join(".git/worktrees", name);
      const pointer = readReal(toRaw(join(root, folder, "gitdir")), 8192)?.toString();
      const place = pointer && resolve(root, folder, pointer.trim());
      if (
        !place ||
        isWithin(this.workspace, place) ||
        this.layout.dataFolders.some((data) => isWithin(data, place)) ||
        repositoryAt(toRaw(dirname(place)))?.commonDir !== toRaw(join(root, ".git"))
      )
        return [];
      return ["gitdir", ...GIT_FILES].map((file) => join(folder, file));
    });
  }
}
