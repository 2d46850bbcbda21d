import type { CommandResult } from "../../api/workspace-views.js";
import type { Enclosing } from "../git/enclosing.js";
import type { Layout } from "../layout.js";
import { isWithin, toRaw, toText } from "../snapshots/raw-path.js";
import { repositoryOf } from "../snapshots/repository.js";

const LOOKED_AT = 20_000;
const LOCK_FILE = /\bEROFS\b.*\/(pnpm-lock\.yaml|package-lock\.json|yarn\.lock)/;

/** Explains what git and package managers say of the sandbox's limits, which they word as faults of the disk or the project. */
export function hintsFor(
  { root, visibleRoot, dataFolders }: Layout,
  enclosing: Enclosing | undefined,
  { output }: CommandResult,
): string[] {
  const [home = ""] = dataFolders;
  const end = output.slice(-LOOKED_AT);
  if (/could not (write|lock) config file .*(Device or resource busy|Resource busy|Read-only file system)/.test(end))
    return ["The repository's settings are protected, and were not changed. Try git config, or git -c NAME=VALUE."];
  const lockFile = enclosing && LOCK_FILE.exec(end)?.[1];
  if (enclosing && lockFile && end.includes(`${enclosing.top}/${lockFile}`))
    return [
      `${lockFile} is outside ${visibleRoot}, so it can only be read, and the dependencies can't be changed here. ` +
        `Ask the user to start a session in ${enclosing.top}. Or edit package.json, ` +
        `${lockFile === "pnpm-lock.yaml" ? "run `pnpm install --lockfile-only --ignore-scripts --ignore-pnpmfile`" : "update the lock file"} with host: true, and install here.`,
    ];
  if (
    enclosing &&
    /Read-only file system|\bEROFS\b/.test(end) &&
    (end.includes(enclosing.top) || /^(error|fatal|warning): /m.test(end))
  )
    return [
      `Outside ${visibleRoot}, the repository can only be read. If git was changing files there, they are as they were: see git status. ` +
        `Use host: true for that, or ask the user to start a session in ${enclosing.top}.`,
    ];
  if (!/not a git repository/i.test(end) || dataFolders.some((folder) => isWithin(folder, root))) return [];
  const repository = repositoryOf(toRaw(root), toRaw(home));
  const top = repository && toText(repository.workTree);
  if (!top || top === root || enclosing) return [];
  return [`The sandbox shows only ${root}, and its repository starts above that. For git, start a session in ${top}.`];
}
