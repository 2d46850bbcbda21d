// Which of a repository's settings a command may write. Git reads them on the host too, with the user's rights.
import { dirname, join, resolve } from "node:path";
import type { GitSetting } from "../git/settings.js";
import { realOf } from "../layout.js";
import { isWithin } from "../snapshots/raw-path.js";

/** None of these names a program, a file or an address. */
const PLAIN = new RegExp(
  `^(${[
    "core\\.(filemode|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol|safecrlf|quotepath|abbrev)",
    "core\\.(commentchar|whitespace|longpaths|untrackedcache)|user\\.(name|email)|init\\.defaultbranch",
    "pull\\.(rebase|ff)|push\\.(default|autosetupremote|followtags)|fetch\\.prune|merge\\.(ff|conflictstyle)",
    "rebase\\.(autostash|autosquash|updaterefs)|rerere\\.(enabled|autoupdate)|diff\\.(algorithm|renames|colormoved)",
    "(color|advice|status|column|gui)\\..+|commit\\.verbose|gc\\.auto|branch\\.(autosetupmerge|autosetuprebase|sort)",
    "branch\\..+\\.(merge|rebase|description|(vscode|gh)-merge-base|github-pr-[a-z-]+)",
    "remote\\..+\\.(fetch|tagopt|prune|gh-resolved)|lfs\\.(repositoryformatversion|.+\\.(access|locksverify))",
  ].join("|")})$`,
);
/** What `git init` and `git clone` write besides. */
export const FORMAT = /^(core\.(repositoryformatversion|bare)|extensions\.(objectformat|refstorage))$/;
export const ADDRESS = /^remote\.(\w[\w.-]*)\.(url|pushurl)$/;
const NAMES_REMOTE = /^(branch\..+\.(remote|pushremote)|remote\.pushdefault)$/;
/** Any other scheme, and `ext::`, starts a program. */
const NETWORK = /^((https?|ssh|git):\/\/[\w[]|(\w[\w.-]*@)?\w[\w.-]*:(?!:|\/\/))[^\s\p{Cc}]*$/u;
const PLAIN_PATH = /^(\/|(\.\.\/)+)(?!(.*\/)?\.\.?(\/|$))[^:%\p{Cc}]+$/u;

export interface Reach {
  /** Where git starts a relative path. */
  top: string;
  /** The folders that commands can write. */
  writable: readonly string[];
}

function realAsFarAsItExists(path: string): string {
  return realOf(path) ?? join(realAsFarAsItExists(dirname(path)), path.slice(dirname(path).length));
}

/** A push to a folder runs that folder's hooks, so it must be one that no command can write. */
function isSafeAddress(address: string, { top, writable }: Reach): boolean {
  if (NETWORK.test(address) && !address.startsWith("file:")) return true;
  const given = address.replace(/^file:\/\/(?=\/)/, "");
  if (given.length > 1024 || !PLAIN_PATH.test(given)) return false;
  const path = resolve(top, given);
  const tried = [path, `${path}.git`].flatMap((place) => [place, realAsFarAsItExists(place)]);
  return !tried.some((place) => [top, ...writable, "/proc", "/dev"].some((folder) => isWithin(folder, place)));
}

export function remotesIn(settings: readonly GitSetting[]): Set<string> {
  return new Set(settings.flatMap(({ key }) => /^remote\.(.+)\.url$/.exec(key)?.[1] ?? []));
}

/** Git takes the name of a remote that does not exist for a folder. */
export function lacksRemote({ key, value }: GitSetting, remotes: ReadonlySet<string>): boolean {
  return NAMES_REMOTE.test(key) && value !== "." && !remotes.has(value);
}

/** Whether `key` may be given these values. None means that it is removed. */
export function isHarmless(
  key: string,
  values: readonly string[],
  remotes: ReadonlySet<string>,
  reach: Reach,
): boolean {
  if (ADDRESS.test(key)) return values.every((value) => isSafeAddress(value, reach));
  return NAMES_REMOTE.test(key) ? !values.some((value) => lacksRemote({ key, value }, remotes)) : PLAIN.test(key);
}

/** Splits changes into those that may be made and the keys of the others. */
export function sortChanges(
  changes: ReadonlyMap<string, string[]>,
  before: readonly GitSetting[],
  reach: Reach,
): { allowed: Map<string, string[]>; refused: string[] } {
  const remotes = remotesIn(before);
  for (const [key, values] of changes) {
    const [, name = "", kind] = ADDRESS.exec(key) ?? [];
    if (kind !== "url" || !isHarmless(key, values, remotes, reach)) continue;
    if (values.length > 0) remotes.add(name);
    else remotes.delete(name);
  }
  const allowed = new Map([...changes].filter(([key, values]) => isHarmless(key, values, remotes, reach)));
  return { allowed, refused: [...changes.keys()].filter((key) => !allowed.has(key)) };
}
