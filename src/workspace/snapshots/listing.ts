import { type Dirent, opendirSync, unlinkSync } from "node:fs";
import { atPath, ifReachable, inFolder, pacer, statOf } from "./confined.js";
import { isAbandoned, isTemporary } from "./durable.js";
import { IgnoreRules, type OuterRule } from "./ignore-rules.js";
import { restrictionOf } from "./permissions.js";
import { isGitName, nameOf, onDisk, type RawPath, under } from "./raw-path.js";
import { excludeText, ignoreText, type Repository, repositoryAt } from "./repository.js";
import type { SavedFolder, SavedStamps } from "./saved-stamps.js";
import { isUnchanged, type Stamp, stampOf } from "./stamp.js";
import { TrackedFiles, type Tracks } from "./tracked-files.js";
import { MODE, type Mode } from "./trees.js";

/** A file or folder, with what earlier scans learned about it. */
export interface Node {
  name: RawPath;
  /** Relative to the root. */
  path: RawPath;
  absolute: RawPath;
  isFolder: boolean;
  ignored: boolean;
  /** The stamp when the content or listing was last read. */
  stamp: Stamp | undefined;
  /** As last stored. Undefined while the node is not in the snapshot. */
  stored: { mode: Mode; id: string } | undefined;
  folder: Folder | undefined;
  /** Its permission bits at the last scan, when they were less open than usual. */
  restriction: number | undefined;
}

interface Folder {
  children: Node[];
  /** It holds more than `children`, such as a `.git` or a socket. */
  hasOthers: boolean;
  hasIgnoreFile: boolean;
  hasGit: boolean;
  /** Null in an ignored folder, where only tracked files count. */
  rules: IgnoreRules | null;
  /** What `rules` was made from. */
  above: IgnoreRules | null | undefined;
  text: string;
  /** The children to which `rules` have not been applied yet. */
  unjudged: Node[];
  /** The children that belong in the snapshot. It stays the same array while they can't have changed. */
  covered: Node[];
  /** The folders among `covered`. */
  inner: Node[];
  hasIgnored: boolean;
  /** What `covered` was when the stored tree was last compared with it. */
  compared: Node[] | undefined;
  /** The children that the stored tree lists. */
  recorded: Node[];
}

export interface Scope {
  home: RawPath;
  repository: Repository | undefined;
  outer: readonly OuterRule[];
  /** Paths that count as tracked although no index lists them. */
  tracked: ReadonlySet<RawPath>;
  maxFiles: number;
}

export interface Listed {
  /** Each before the folders that it holds. */
  folders: Node[];
  unreadable: RawPath[];
}

function nodeOf(name: RawPath, path: RawPath, absolute: RawPath, isFolder: boolean): Node {
  return {
    name,
    path,
    absolute,
    isFolder,
    ignored: false,
    stamp: undefined,
    stored: undefined,
    folder: undefined,
    restriction: undefined,
  };
}

/** At most `limit` entries, and one more if there are more. */
export function entriesOf(folder: RawPath, limit = Number.POSITIVE_INFINITY): Dirent[] | undefined {
  return ifReachable(() =>
    inFolder(folder, (anchor) => {
      const reader = opendirSync(onDisk(anchor), { encoding: "latin1", bufferSize: 256 });
      const entries: Dirent[] = [];
      try {
        for (let entry = reader.readSync(); entry && entries.length <= limit; entry = reader.readSync()) {
          entries.push(entry);
        }
      } finally {
        reader.closeSync();
      }
      return entries;
    }),
  );
}

/** Finds what a snapshot of one directory covers. A folder is read again, and its rules applied again, only on a change. */
export class Listing {
  readonly root: Node;
  private readonly trackedFiles = new TrackedFiles();
  private outer = { key: "[]", rules: IgnoreRules.from([]) };

  constructor(root: RawPath) {
    this.root = nodeOf("", "", root, true);
  }

  /**
   * Undefined, as soon as that is known, when there are more than `maxFiles` files and folders.
   * `saved` is for the first update only.
   */
  async update(scope: Scope, saved?: SavedStamps): Promise<Listed | undefined> {
    const key = JSON.stringify(scope.outer);
    if (key !== this.outer.key) this.outer = { key, rules: IgnoreRules.from(scope.outer) };
    const listed: Listed = { folders: [], unreadable: [] };
    const queue: [Node, IgnoreRules | null, Tracks | undefined][] = [
      [this.root, this.outer.rules, scope.repository && this.trackedFiles.of(scope.repository)],
    ];
    const pace = pacer();
    let count = 0;
    for (const [node, above, tracksAbove] of queue) {
      const folder = this.read(node, scope, saved?.folderAt(node.path));
      if (folder === "crowded") return undefined;
      if (folder === "unreadable") {
        listed.unreadable.push(node.path);
        node.stamp = node.stored = node.folder = undefined;
        continue;
      }
      const nested = folder.hasGit && node !== this.root ? repositoryAt(node.absolute) : undefined;
      const tracks = nested ? this.trackedFiles.of(nested) : tracksAbove;
      applyRules(node, folder, above, nested);
      const mayDiffer = folder.hasIgnored || folder.unjudged.length > 0;
      while (folder.unjudged.length > 0) {
        judge(folder, folder.unjudged.splice(-500));
        await pace();
      }
      if (mayDiffer || folder.covered.length !== folder.children.length) {
        cover(folder, (child) => scope.tracked.has(child.path) || tracks?.(child.absolute));
      }
      count += folder.covered.length;
      if (count > scope.maxFiles) return undefined;
      listed.folders.push(node);
      for (const child of folder.inner) queue.push([child, child.ignored ? null : folder.rules, tracks]);
      await pace();
    }
    return listed;
  }

  private read(node: Node, scope: Scope, saved: SavedFolder | undefined): Folder | "unreadable" | "crowded" {
    const now = Date.now();
    const stats = statOf(node.absolute);
    if (!stats?.isDirectory()) return "unreadable";
    node.restriction = restrictionOf(stats);
    if (node.folder && isUnchanged(node.stamp, stats)) return node.folder;
    const folder = saved && isUnchanged(saved.stamp, stats) ? recall(node, saved) : list(node, scope, saved);
    if (typeof folder === "string") return folder;
    node.stamp = stampOf(stats, now);
    node.folder = folder;
    // The root's tree also holds the permissions, so it is always made anew.
    if (saved && node !== this.root && folder.recorded.length === saved.entries.length)
      node.stored = { mode: MODE.folder, id: saved.id };
    return folder;
  }
}

function childOf({ path, absolute }: Node, name: RawPath, isFolder: boolean): Node {
  return nodeOf(name, under(path, name), under(absolute, name), isFolder);
}

function folderOf(children: Node[], old: Folder | undefined): Folder {
  return {
    children,
    hasOthers: false,
    hasIgnoreFile: children.some(({ name }) => name === ".gitignore"),
    hasGit: false,
    rules: old?.rules ?? null,
    above: old?.above,
    text: old?.text ?? "",
    unjudged: [],
    covered: [],
    inner: [],
    hasIgnored: false,
    compared: undefined,
    recorded: old?.recorded ?? [],
  };
}

function savedChildOf(node: Node, { name, mode, id, stamp }: SavedFolder["entries"][number]): Node {
  const child = childOf(node, name, mode === MODE.folder);
  if (child.isFolder) return child;
  child.stored = { mode, id };
  child.stamp = stamp;
  return child;
}

/** A folder that has not changed since it was saved. */
function recall(node: Node, { entries }: SavedFolder): Folder {
  const children = entries.map((entry) => savedChildOf(node, entry));
  const folder = folderOf(children, undefined);
  folder.recorded = children;
  return folder;
}

function list(node: Node, { home, maxFiles }: Scope, saved?: SavedFolder): Folder | "unreadable" | "crowded" {
  // Ignored files don't count towards the limit, but a folder can't be allowed to fill the memory.
  const maxEntries = Math.max(maxFiles * 2, 100_000);
  const entries = entriesOf(node.absolute, maxEntries);
  if (!entries) return "unreadable";
  if (entries.length > maxEntries) return "crowded";
  const earlier = node.folder?.children ?? saved?.entries.map((entry) => savedChildOf(node, entry));
  const known = new Map(earlier?.map((child) => [child.name, child]));
  const children: Node[] = [];
  for (const entry of entries) {
    const { name } = entry;
    const isFolder = entry.isDirectory();
    const old = known.get(name);
    if (!(isFolder || entry.isFile() || entry.isSymbolicLink())) continue;
    if (isTemporary(name)) sweepFile(under(node.absolute, name));
    else if (!isGitName(name) && !(isFolder && under(node.absolute, name) === home))
      children.push(old?.isFolder === isFolder ? old : childOf(node, name, isFolder));
  }
  const folder = folderOf(children, node.folder);
  folder.hasOthers = entries.length > children.length;
  folder.hasGit = entries.some(({ name }) => name === ".git");
  folder.unjudged = children.filter((child) => known.get(child.name) !== child);
  if (saved) folder.recorded = children.filter((child) => known.get(child.name) === child);
  return folder;
}

/** A process that was killed while it restored files may have left one half written. */
function sweepFile(path: RawPath): void {
  const stats = statOf(path);
  if (!stats || stats.isDirectory() || !isAbandoned(nameOf(path), stats.ctimeMs)) return;
  ifReachable(() => atPath(path, unlinkSync));
}

function judge({ rules }: Folder, children: Node[]): void {
  for (const child of children) child.ignored = rules?.ignores(child.path, child.isFolder) ?? true;
}

function cover(folder: Folder, isTracked: (child: Node) => boolean | undefined): void {
  folder.hasIgnored = folder.children.some(({ ignored }) => ignored);
  folder.covered = folder.children.filter((child) => !child.ignored || isTracked(child));
  folder.inner = folder.covered.filter(({ isFolder }) => isFolder);
}

function applyRules(node: Node, folder: Folder, above: IgnoreRules | null, nested: Repository | undefined): void {
  const own = folder.hasIgnoreFile ? ignoreText(under(node.absolute, ".gitignore")) : "";
  const text = nested ? `${excludeText(nested)}\n${own}` : own;
  if (folder.above === above && folder.text === text) return;
  folder.above = above;
  folder.text = text;
  folder.rules = above?.inside(node.path, text) ?? null;
  folder.unjudged = [...folder.children];
}
