import { realpathSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { PerdureError } from "../base/errors.js";
import type { Settings } from "../config/settings.js";
import { ifReachable } from "./snapshots/confined.js";
import { isWithin } from "./snapshots/raw-path.js";

/** Where a workspace is. Host paths are real paths. */
export interface Layout {
  root: string;
  /** The root as commands see it. */
  visibleRoot: string;
  /** The Perdure home and the blob folder, which commands and tools must not see. */
  dataFolders: string[];
  /** The data folders that lie under the root. */
  hidden: string[];
}

/** A folder that commands see at `path`, and that is `source` on the host. */
export interface Area {
  path: string;
  source: string;
}

/** Where a path that commands see is on the host, by the innermost area that holds it. */
export function hostPathIn(areas: readonly Area[], seen: string): { path: string; area: Area } | undefined {
  const [area] = areas.filter(({ path }) => isWithin(path, seen)).sort((a, b) => b.path.length - a.path.length);
  return area && { path: join(area.source, relative(area.path, seen)), area };
}

export function realOf(path: string): string | undefined {
  return ifReachable(() => realpathSync.native(path));
}

export function isDirectory(path: string): boolean {
  return ifReachable(() => statSync(path).isDirectory()) ?? false;
}

/** The same place under another root, or undefined for a path outside `from`. */
export function rebase(path: string, from: string, to: string): string | undefined {
  return isWithin(from, path) ? join(to, relative(from, path)) : undefined;
}

/** The folders strictly between `root` and `path`, outermost first. */
export function foldersBetween(root: string, path: string): string[] {
  const parent = dirname(path);
  return parent === root || parent === path ? [] : [...foldersBetween(root, parent), parent];
}

export function layoutOf(settings: Settings, directory: string, mountAt: string | undefined): Layout {
  const root = realOf(directory);
  if (root === undefined || !isDirectory(root)) {
    const advice = "If it was moved, continue the session from its new place.";
    throw new PerdureError("not_found", `The workspace ${directory} is missing or is not a directory. ${advice}`);
  }
  const home = realOf(settings.home) ?? settings.home;
  if (isWithin(home, root) && !isWithin(join(home, "workspaces"), dirname(root))) {
    throw new PerdureError("forbidden", `The workspace ${directory} is Perdure's own data. Choose another directory.`);
  }
  const blobs = settings.blobUrl?.startsWith("file:") ? realOf(fileURLToPath(settings.blobUrl)) : undefined;
  const dataFolders = blobs === undefined || isWithin(home, blobs) ? [home] : [home, blobs];
  return {
    root,
    visibleRoot: mountAt ?? root,
    dataFolders,
    hidden: dataFolders.filter((path) => isWithin(root, path)),
  };
}
