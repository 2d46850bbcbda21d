import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import type { CommandResult } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { runGitSync } from "../../base/git.js";
import type { Env } from "../../config/settings.js";
import { withoutLogins } from "../credentials.js";
import { foldersBetween, isDirectory, realOf } from "../layout.js";
import { entriesOf, statsOf } from "../protection/rules.js";
import { follow } from "../resolve.js";
import { sandbox as none } from "../sandbox/kinds/none.js";
import type { SandboxManagerOptions as Place } from "../sandbox/manager.js";
import { isWithin } from "../snapshots/raw-path.js";
import type { HostPlan, RunOptions } from "../workspace.js";
import { runApart } from "./apart.js";
import { FRESH, type ShellState } from "./state.js";

// A person allows the text of a command. So nothing that the agent can write may decide what that text runs:
// not the shell's functions and variables, not a folder on the PATH, and not git's hooks.

/** Git reads no repository that it merely happens to stand in, and starts no program to look at one. */
const GIT_SETTINGS = { "safe.bareRepository": "explicit", "core.fsmonitor": "false" };

function agentCanWrite({ layout, settings, enclosing }: Place, path: string): boolean {
  const mounts = settings.mounts.flatMap(({ path, writable }) => (writable ? [realOf(path) ?? path] : []));
  const folders = [layout.root, enclosing?.top ?? layout.root, ...layout.dataFolders, ...mounts];
  // Every step counts, since a symlink on the way can be pointed elsewhere.
  const steps = [...foldersBetween("/", resolve(path)), resolve(path)];
  return steps.some((step) => folders.some((folder) => isWithin(folder, realOf(step) ?? step)));
}

function gitIn({ settings, toolchain }: Place, cwd: string): (...args: string[]) => string {
  const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = { ...settings.env, ...toolchain?.env };
  return (...args) => runGitSync(args, { cwd, env: { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } });
}

/** The agent can add a remote or change its address. */
function remotesOf(place: Place): string[] {
  const rows = gitIn(place, place.layout.root)("remote", "-v").matchAll(/^(\S+)\t(.*) \(push\)$/gm);
  return [...rows].map(([, name, address = ""]) => `${name} is ${withoutLogins(address)}`);
}

function writableHooks(place: Place): string | undefined {
  const { root } = place.layout;
  const git = gitIn(place, root);
  // The last value is the one that `runGitSync` sets for itself.
  const named = git("config", "--null", "--type=path", "--get-all", "core.hooksPath").split("\0").at(-3);
  const [common, top = root] = git("rev-parse", "--git-common-dir", "--show-toplevel").split("\n");
  if (!common) return undefined;
  const own = resolve(root, common, "hooks");
  const folder = named ? resolve(top, named) : own;
  const links = entriesOf(folder).filter((entry) => entry.isSymbolicLink());
  const targets = links.map(({ name }) => realOf(join(folder, name)));
  const isOpen = (path: string | undefined): boolean => !path || (!isWithin(own, path) && agentCanWrite(place, path));
  return [folder, ...targets].some(isOpen) ? folder : undefined;
}

/** The shell's directory if that is in the workspace, and otherwise the root. */
function directoryOf({ layout }: Place, { cwd }: ShellState): string {
  const directory = follow(layout, cwd).path;
  if (directory === undefined || directory === layout.root || !isDirectory(directory)) return layout.root;
  const nested = [...foldersBetween(layout.root, directory), directory].find((step) => statsOf(join(step, ".git")));
  if (nested === undefined) return directory;
  throw new PerdureError(
    "forbidden",
    `Nothing ran: the shell is in ${nested}, a repository whose settings are not protected. ` +
      `Go to ${dirname(nested)} first, and put the cd in the command, where the user sees it.`,
  );
}

export function planOnHost(place: Place, state: ShellState): HostPlan {
  if (!place.trusted) throw new PerdureError("forbidden", "Only the admin may run a command outside the sandbox.");
  return { directory: directoryOf(place, state), skippedHooks: writableHooks(place), remotes: remotesOf(place) };
}

function withSafePath<T extends Env>(place: Place, env: T): T {
  const folders = env.PATH?.split(delimiter).filter((path) => isAbsolute(path) && !agentCanWrite(place, path));
  return folders ? { ...env, PATH: folders.join(delimiter) } : env;
}

/** They follow the user's own `GIT_CONFIG_KEY_n`, and yield to a `git -c` in the command. */
function gitVariables(env: Env, settings: Record<string, string>): ShellState["env"] {
  const first = Number(env.GIT_CONFIG_COUNT) || 0;
  const pairs = Object.entries(settings).flatMap(([key, value], at): ShellState["env"] => [
    [`GIT_CONFIG_KEY_${first + at}`, key],
    [`GIT_CONFIG_VALUE_${first + at}`, value],
  ]);
  return [...pairs, ["GIT_CONFIG_COUNT", String(first + pairs.length / 2)]];
}

export async function runOnHost(
  place: Place,
  state: ShellState,
  command: string,
  options: RunOptions,
): Promise<CommandResult> {
  const { settings, layout, toolchain } = place;
  const { directory, skippedHooks } = planOnHost(place, state);
  const host: Place = {
    ...place,
    choice: { name: "none", sandbox: none },
    layout: { ...layout, visibleRoot: layout.root },
    settings: {
      ...settings,
      env: withSafePath(place, settings.env),
      passEnv: [...settings.passEnv, ...settings.secrets],
    },
    toolchain: { env: withSafePath(place, toolchain?.env ?? {}) },
  };
  const env = gitVariables(settings.env, { ...GIT_SETTINGS, ...(skippedHooks && { "core.hooksPath": "/dev/null" }) });
  const result = await runApart(host, { ...FRESH, cwd: directory, env }, command, options);
  if (!skippedHooks || !/\b(git|gh)\b/.test(command)) return result;
  const note = `Git's hooks in ${skippedHooks} were off, since the agent can write them. \`git -c core.hooksPath=…\` runs them.`;
  return { ...result, notes: [...result.notes, note] };
}
