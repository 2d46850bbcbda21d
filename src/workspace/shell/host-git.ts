// What git would start on the host that the agent can write: hooks, and the settings of repositories inside this one.
import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { PerdureError } from "../../base/errors.js";
import { runGit } from "../../base/git.js";
import { withoutLogins } from "../credentials.js";
import { type GitSetting, settingOf } from "../git/settings.js";
import { foldersBetween, realOf } from "../layout.js";
import { FORMAT, isHarmless, remotesIn } from "../protection/git-config.js";
import { entriesOf, Rules, statsOf } from "../protection/rules.js";
import type { SandboxManagerOptions as Place } from "../sandbox/manager.js";
import { isWithin } from "../snapshots/raw-path.js";

/** Git LFS uploads in this hook, so a push with no hooks at all would leave the large files behind. */
const PRE_PUSH = `#!/bin/sh
objects="$(git rev-parse --git-common-dir)/lfs/objects"
[ -n "$(ls "$objects" 2>/dev/null)$(git config lfs.storage)" ] || exit 0
exec git lfs pre-push "$@"
`;

type Git = (...args: string[]) => Promise<string>;

interface Seen {
  git: Git;
  top: string;
  common: string;
  settings: (GitSetting & { file: string })[];
  hooks: string;
}

function writableFolders({ layout, settings, enclosing }: Place): string[] {
  const mounts = settings.mounts.flatMap(({ path, writable }) => (writable ? [realOf(path) ?? path] : []));
  return [layout.root, enclosing?.top ?? layout.root, ...layout.dataFolders, ...mounts];
}

export function agentCanWrite(place: Place, path: string): boolean {
  const folders = writableFolders(place);
  // Every step counts, since a symlink on the way can be pointed elsewhere.
  const steps = [...foldersBetween("/", resolve(path)), resolve(path)];
  return steps.some((step) => folders.some((folder) => isWithin(folder, realOf(step) ?? step)));
}

/** Its output is empty where git finds no repository that it can read. Any other failure stops the command. */
function gitIn({ settings, toolchain }: Place, cwd: string, GIT_DIR?: string): Git {
  const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = { ...settings.env, ...toolchain?.env };
  const env = { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_DIR };
  return async (...args) => (await runGit(args, { cwd, env, accept: (code) => code === 128 })).toString();
}

async function look(git: Git, cwd: string): Promise<Seen | undefined> {
  const pathOf = async (flag: string): Promise<string> => (await git("rev-parse", flag)).replace(/\n$/, "");
  const common = await pathOf("--git-common-dir");
  if (!common) return undefined;
  const top = (await pathOf("--show-toplevel")) || cwd;
  const listing = await git("config", "--null", "--list", "--includes", "--show-origin");
  const settings = [...listing.matchAll(/([^\0]*)\0([^\0]*)\0/g)].flatMap(([, origin = "", text = ""]) =>
    origin.startsWith("file:") ? [{ file: resolve(cwd, origin.slice("file:".length)), ...settingOf(text) }] : [],
  );
  // The last value is the one that `runGit` sets for itself.
  const named = (await git("config", "--null", "--type=path", "--get-all", "core.hooksPath")).split("\0").at(-3);
  const hooks = named ? resolve(top, named) : resolve(cwd, common, "hooks");
  return { git, top, common: resolve(cwd, common), settings, hooks };
}

/** The repositories that `git status` enters, and those that it would after `git add`. */
async function foldersInside({ git, top }: Seen): Promise<string[]> {
  const list = async (...flags: string[]): Promise<string[]> =>
    (await git("ls-files", "-z", "--full-name", ...flags, "--", ":/")).split("\0");
  const tracked = (await list("--stage")).flatMap((row) => /^160000 [^\t]*\t(.*)$/s.exec(row)?.[1] ?? []);
  const others = (await list("--others", "--exclude-standard")).filter((name) => name.endsWith("/"));
  const folders = [...tracked, ...others].map((name) => resolve(top, name));
  const unnamed = folders.find((folder) => folder.includes("\uFFFD"));
  if (unnamed) throw refusal(unnamed, "name is not UTF-8");
  return folders.filter((folder) => statsOf(join(folder, ".git")));
}

function refusal(folder: string, fault: string): PerdureError {
  return new PerdureError(
    "forbidden",
    `Nothing ran: git would look into ${folder}, a repository that the agent can write and whose ${fault}. ` +
      "Change that, or move it to a folder that git ignores.",
  );
}

/** Throws if a repository inside `outer` has a setting that may name a program. Returns the writable hooks of one. */
async function checkInside(place: Place, outer: Seen): Promise<string | undefined> {
  const { layout, rules, enclosing } = place;
  const above = enclosing ? Rules.ofRepository(layout, enclosing.top).existing().keys() : [];
  const guarded = [...rules.existing().keys(), ...above];
  const isOpen = (path: string): boolean =>
    agentCanWrite(place, path) && !guarded.some((entry) => isWithin(entry, realOf(path) ?? path));
  let hooks: string | undefined;
  const folders = new Set(await foldersInside(outer));
  for (const folder of folders) {
    const inner = await look(gitIn(place, folder, ".git"), folder);
    if (!inner) continue;
    const [remotes, reach] = [remotesIn(inner.settings), { top: folder, writable: writableFolders(place) }];
    const risky = inner.settings.find(
      ({ key, value, file }) => isOpen(file) && !FORMAT.test(key) && !isHarmless(key, [value], remotes, reach),
    );
    if (risky) throw refusal(folder, `setting ${risky.key} could start a program`);
    const installed = entriesOf(inner.hooks).filter(({ name }) => !name.endsWith(".sample"));
    if (installed.some(({ name }) => isOpen(join(inner.hooks, name)))) hooks ??= inner.hooks;
    for (const next of await foldersInside(inner)) folders.add(realOf(next) ?? next);
  }
  return hooks;
}

/** Git takes an unknown remote for a folder, whose hooks a push runs, or reads its address from a file in `.git`. */
function checkRemotes({ top, common, settings }: Seen, command: string): void {
  const remotes = remotesIn(settings);
  for (const [, rest = ""] of command.matchAll(/\b(?:push|pull|fetch)\b([^;&|\n]*)/g)) {
    for (const name of [...(rest.match(/[^\s'"()]+/g) ?? []), "origin"]) {
      if (remotes.has(name) || /[/:]|^\.\.?$/.test(name)) break;
      const places = [top, join(common, "remotes"), join(common, "branches")].map((folder) => join(folder, name));
      const taken = [...places, join(top, `${name}.git`)].find((path) => statsOf(path));
      if (!taken) continue;
      const fault = `${name} is not a remote, and git would use ${taken} instead, which the agent can write`;
      throw new PerdureError("forbidden", `Nothing ran: ${fault}. Name a remote or an address.`);
    }
  }
}

function hasWritableHooks(place: Place, { common, hooks }: Seen): boolean {
  const links = entriesOf(hooks).filter((entry) => entry.isSymbolicLink());
  const targets = links.map(({ name }) => realOf(join(hooks, name)));
  const own = join(common, "hooks");
  return [hooks, ...targets].some((path) => !path || (!isWithin(own, path) && agentCanWrite(place, path)));
}

export function namesGit(command: string): boolean {
  return /\b(git|gh)\b/.test(command);
}

/** Throws if git would start what the agent wrote. Where that is only a hook, it returns the folder, to be turned off. */
export async function checkGit(place: Place, command: string): Promise<string | undefined> {
  const { root } = place.layout;
  const own = await look(gitIn(place, root), root);
  if (!own) return undefined;
  if (namesGit(command)) checkRemotes(own, command);
  const inside = namesGit(command) ? await checkInside(place, own) : undefined;
  return hasWritableHooks(place, own) ? own.hooks : inside;
}

/** The agent can add a remote or change its address. */
export async function remotesOf(place: Place): Promise<string[]> {
  const rows = (await gitIn(place, place.layout.root)("remote", "-v")).matchAll(/^(\S+)\t(.*) \(push\)$/gm);
  return [...rows].map(([, name, address = ""]) => `${name} is ${withoutLogins(address)}`);
}

/** Fills `folder` with the hooks that git gets in place of the project's. */
export function writeStandInHooks(folder: string): Promise<void> {
  return writeFile(join(folder, "pre-push"), PRE_PUSH, { mode: 0o700 });
}
