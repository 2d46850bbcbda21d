import { dirname, join } from "node:path";
import { isDirectory, type Layout, realOf } from "../layout.js";
import { statOf } from "../snapshots/confined.js";
import { isWithin, toRaw, toText } from "../snapshots/raw-path.js";
import { isIgnoredBy, type Repository, repositoryAt } from "../snapshots/repository.js";

/** The repository of which the workspace, or a fork's parent, is a folder. */
export interface Enclosing {
  top: string;
  repository: Repository;
}

/** None that holds the user's home, as one for dotfiles does, and none that ignores the folder. */
export function enclosingRepository({ visibleRoot, dataFolders }: Layout, userHome: string): Enclosing | undefined {
  const isManaged = dataFolders.some((folder) => isWithin(folder, visibleRoot));
  if (isManaged || !isDirectory(visibleRoot) || realOf(visibleRoot) !== visibleRoot) return undefined;
  let top = visibleRoot;
  // The nearest `.git` counts even if it is broken, or a command could break it to see the next one.
  while (top !== "/" && !statOf(toRaw(join(top, ".git")))) top = dirname(top);
  const isTooWide = [realOf(userHome) ?? userHome, "/tmp"].some((folder) => isWithin(top, folder));
  const repository = top === visibleRoot || isTooWide ? undefined : repositoryAt(toRaw(top));
  if (!repository || isIgnoredBy(repository, toRaw(visibleRoot))) return undefined;
  return { top: toText(repository.workTree), repository };
}
