import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { dirname, isAbsolute } from "node:path";
import { type Area, hostPathIn, isDirectory, type Layout, rebase } from "./layout.js";
import { follow } from "./resolve.js";
import { isWithin } from "./snapshots/raw-path.js";

/** The sandbox's private home and /tmp, for file tools. */
export class Scratch {
  readonly #layout: Layout;
  readonly #folders: readonly Area[];
  readonly #mountedAt: readonly string[];

  /** The home comes first. */
  constructor(layout: Layout, mounts: readonly string[], folders: readonly Area[]) {
    this.#layout = layout;
    this.#folders = folders;
    this.#mountedAt = [layout.visibleRoot, ...mounts.map((path) => this.expand(path))];
  }

  /** The path with `~` or `$HOME` spelled out. */
  expand(given: string): string {
    const home = this.#folders[0]?.path;
    return home === undefined ? given : given.replace(/^(~|\$HOME)(?=\/|$)/, () => home);
  }

  /**
   * The real host path of what a command would find there. A path with nothing behind it was more likely meant for the
   * person's own folders, so it is undefined, except for a new file in a folder that the session has.
   */
  resolve(given: string, access: "read" | "write"): string | undefined {
    const { visibleRoot } = this.#layout;
    if (!isAbsolute(given) || given.includes("\0") || isWithin(visibleRoot, given)) return undefined;
    const folder = hostPathIn(this.#folders, given)?.area;
    if (!folder) return undefined;
    mkdirSync(folder.source, { recursive: true, mode: 0o700 });
    const root = realpathSync(folder.source);
    const { path } = follow({ ...this.#layout, root, visibleRoot: folder.path }, given);
    // Mount points, such as the workspace's, and the folders that lead to them only look like the person's.
    const points = this.#mountedAt.flatMap((at) => rebase(at, folder.path, root) ?? []);
    const isOwn = (at: string): boolean =>
      at === root || !points.some((point) => isWithin(at, point) || isWithin(point, at));
    if (path === undefined || !isOwn(path)) return undefined;
    const isNew = access === "write" && isDirectory(dirname(path)) && isOwn(dirname(path));
    return isNew || existsSync(path) ? path : undefined;
  }

  /** A host path as commands see it. Undefined outside these folders. */
  nameOf(real: string): string | undefined {
    const made = this.#folders.filter(({ source }) => existsSync(source));
    return made.map(({ path, source }) => rebase(real, realpathSync(source), path)).find((name) => name !== undefined);
  }
}
