import { statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { runGitSync } from "../../base/git.js";
import { systemProgram } from "../../base/system-program.js";
import type { Env } from "../../config/settings.js";
import { CREDENTIAL_NAME, withoutLogins } from "../credentials.js";
import { isDirectory, type Layout, realOf, rebase } from "../layout.js";
import { ifReachable } from "../snapshots/confined.js";
import { isWithin, toRaw, toText } from "../snapshots/raw-path.js";
import { repositoryOf } from "../snapshots/repository.js";
import { type GitSetting, settingOf } from "./settings.js";

/** Git's own sections. Other programs keep tokens in theirs, under any name. */
const CARRIED = new RegExp(
  `^(${[
    "add|advice|alias|am|apply|author|blame|branch|checkout|clean|clone|column|commit|committer|core|diff|feature|fetch",
    "filter|format|fsck|gc|gpg|grep|http|i18n|index|init|lfs|log|mailmap|merge|notes|pack|pretty|protocol|pull|push",
    "rebase|rerere|revert|safe|stash|status|submodule|tag|trailer|transfer|url|user|versionsort|worktree",
  ].join("|")})\\.`,
);
/** Credentials, and programs that need a terminal or a daemon. */
const LEFT_OUT = /^(http\.(.+\.)?(extraheader|cookiefile|sslcert|sslkey)|core\.(askpass|fsmonitor|pager|editor))$/;
const NAMES_PATH =
  /^(core\.(excludesfile|attributesfile|hookspath)|commit\.template|init\.templatedir|http\.sslcainfo)$/;
/** A repository may have come from anyone, so its settings open only a path that is named for their purpose. */
const FIT_FOR_REPOSITORY = /ignore|exclude|attributes|hooks/i;
const INCLUDE = /^include(if\..+)?\.path$/;

/** What git on the host would use in this workspace, and git in a sandbox can't read for itself. */
export interface UserGit {
  /** Without credentials. */
  settings: GitSetting[];
  /** The files and folders outside the repository that its settings name. */
  shown: string[];
  /** Every file that the settings come from, or would if it were made. */
  sources: string[];
  /** Whether looking at the work tree may start a filter other than Git LFS. */
  hasFilters: boolean;
  /** Why git in a sandbox must not run, since it would give other results. */
  problem?: string;
}

export const NO_USER_GIT: UserGit = { settings: [], shown: [], sources: [], hasFilters: false };

interface Listed extends GitSetting {
  scope: string;
  file: string;
}

const MAX_REMEMBERED = 32;
/** Starting git takes a fifth as long as starting a sandbox, so its answer is kept while its files stay the same. */
const remembered = new Map<string, { listed: Listed[]; files: string[]; stamp: string }>();

function stampOf(files: readonly string[]): string {
  const stats = files.map((path) => ifReachable(() => statSync(path, { throwIfNoEntry: false })));
  return stats.map((file) => file && `${file.ino} ${file.size} ${file.ctimeMs}`).join();
}

function expanded(path: string, { HOME = "/" }: Env): string {
  return path.replace(/^~(?=\/|$)/, () => HOME);
}

function includedBy(listed: readonly Listed[], env: Env): string[] {
  return listed.flatMap(({ key, value, file }) =>
    INCLUDE.test(key) ? resolve(dirname(file), expanded(value, env)) : [],
  );
}

/** `known` are the files that git looks at before any include. */
function list(env: Env, cwd: string, top: string, known: string[]): Listed[] {
  const key = JSON.stringify([env, cwd, known]);
  const last = remembered.get(key);
  if (last && last.stamp === stampOf(last.files)) return last.listed;
  const args = ["config", "--null", "--list", "--includes", "--show-scope", "--show-origin"];
  const fields = runGitSync(args, { cwd, env }).matchAll(/([^\0]*)\0(?:file:)?([^\0]*)\0([^\0]*)\0/g);
  const listed = [...fields].map(([, scope = "", file = "", text = ""]) => ({
    scope,
    file: resolve(top, file),
    ...settingOf(text),
  }));
  const origins = listed.flatMap(({ scope, file }) => (scope === "command" ? [] : [file]));
  const files = [...new Set([...known, ...origins, ...includedBy(listed, env)])];
  if (remembered.size >= MAX_REMEMBERED) remembered.clear();
  if (listed.length > 0) remembered.set(key, { listed, files, stamp: stampOf(files) });
  return listed;
}

function isCarried({ key, value }: GitSetting): boolean {
  const name = /^(alias|pretty)\./.test(key) ? "" : key.slice(key.lastIndexOf(".") + 1);
  const holdsLogin = withoutLogins(key) !== key || withoutLogins(value) !== value;
  const isScript = key.startsWith("alias.") && /(token|password|secret)\w*=[^$\s]|authorization:/i.test(value);
  return CARRIED.test(key) && !LEFT_OUT.test(key) && !CREDENTIAL_NAME.test(name) && !holdsLogin && !isScript;
}

/** Git passes a file through unchanged when a filter that is not required can't start, as it may not in a sandbox. */
function requiredFilters(all: readonly GitSetting[]): GitSetting[] {
  const names = new Set(
    all.flatMap(({ key, value }) => (value && /^(filter\..+)\.(clean|process)$/.exec(key)?.[1]) || []),
  );
  return [...names].flatMap((name) => [
    { key: `${name}.required`, value: "true" },
    ...(all.some(({ key }) => key === `${name}.smudge`) ? [] : [{ key: `${name}.smudge`, value: "cat" }]),
  ]);
}

function read(layout: Layout, { HOME = "/", XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL }: Env): UserGit {
  // A fork gets what its parent's directory would, as far as `includeIf` goes.
  const cwd = isDirectory(layout.visibleRoot) ? layout.visibleRoot : layout.root;
  const repository = repositoryOf(toRaw(cwd), toRaw(layout.dataFolders[0] ?? "/"));
  const [top, common] = [toText(repository?.workTree ?? toRaw(cwd)), toText(repository?.commonDir ?? toRaw(cwd))];
  const env = { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL };
  const folder = join(XDG_CONFIG_HOME ?? join(HOME, ".config"), "git");
  const own = GIT_CONFIG_GLOBAL ? [GIT_CONFIG_GLOBAL] : [join(HOME, ".gitconfig"), join(folder, "config")];
  const ofWorkTree = repository ? ["HEAD", "config.worktree"].map((name) => join(toText(repository.gitDir), name)) : [];
  const listed = list(env, cwd, top, [...own, join(common, "config"), ...ofWorkTree]);
  const all = listed.filter(({ scope }) => scope !== "command");
  const expand = (path: string): string => expanded(path, env);
  const isInside = (path: string): boolean => isWithin(top, path) || isWithin(common, path);

  const defaults = [
    { key: "core.excludesfile", value: join(folder, "ignore") },
    { key: "core.attributesfile", value: join(folder, "attributes") },
  ].filter(({ key }) => !all.some((setting) => setting.key === key));
  const carried = all
    .filter(({ scope, file }) => scope === "global" || (scope !== "system" && !isInside(file)))
    .filter(isCarried)
    .map(({ key, value }) => ({ key, value: NAMES_PATH.test(key) ? expand(value) : value }));
  const named = [...new Map(all.filter(({ key }) => NAMES_PATH.test(key)).map((last) => [last.key, last])).values()]
    .map((setting) => ({ ...setting, value: expand(setting.value) }))
    .filter(({ value }) => isAbsolute(value) && !isInside(value) && value !== "/dev/null");
  const closed = named.filter(({ file, value }) => isInside(file) && !FIT_FOR_REPOSITORY.test(basename(value)));
  const lost = closed.find(({ key, value }) => /^core\./.test(key) && ifReachable(() => statSync(value)));
  const sources = [...own, ...includedBy(all, env)].flatMap((path) => [path, realOf(path) ?? path]);
  const unread = listed.length === 0 && "your git settings can't be read. See `git config --list` on the host";
  const unshown = lost && `${lost.key} names ${lost.value}. Set it in your own settings, not the repository's`;
  return {
    settings: [...requiredFilters(all), ...defaults, ...carried],
    shown: [...defaults, ...named.filter((setting) => !closed.includes(setting))].map(({ value }) => value),
    sources: [...new Set(sources)].map((path) => rebase(path, cwd, layout.root) ?? path),
    hasFilters: all.some(({ key, value }) => /^filter\..+\.(clean|process)$/.test(key) && !/^git-lfs /.test(value)),
    problem: unread || unshown || undefined,
  };
}

/** Reads the settings when first asked, and gives a new object only after one of their files has changed. */
export function userGitReader(layout: Layout, env: Env): () => UserGit {
  let last: { git: UserGit; stamp: string } | undefined;
  const stamp = ({ sources, shown }: UserGit): string => stampOf([...sources, ...shown]);
  return () => {
    if (!last && !systemProgram("git")) return NO_USER_GIT;
    const kept = last && last.stamp === stamp(last.git) ? last.git : undefined;
    if (kept && !kept.problem) return kept;
    // A problem may lie in the repository's own settings, which the stamp leaves out.
    const git = read(layout, env);
    if (kept && git.problem === kept.problem) return kept;
    last = { git, stamp: stamp(git) };
    return git;
  };
}
