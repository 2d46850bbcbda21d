import { delimiter, dirname, isAbsolute, join } from "node:path";
import type { CommandResult } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import type { Env } from "../../config/settings.js";
import { foldersBetween, isDirectory } from "../layout.js";
import { statsOf } from "../protection/rules.js";
import { follow } from "../resolve.js";
import { sandbox as none } from "../sandbox/kinds/none.js";
import type { SandboxManagerOptions as Place } from "../sandbox/manager.js";
import { withScratch } from "../snapshots/durable.js";
import type { HostPlan, RunOptions } from "../workspace.js";
import { runApart } from "./apart.js";
import { agentCanWrite, checkGit, namesGit, remotesOf, writeStandInHooks } from "./host-git.js";
import { FRESH, type ShellState } from "./state.js";

// A person allows the text of a command. So nothing that the agent can write may decide what that text runs:
// not the shell's functions and variables, not a folder on the PATH, and not git's hooks.

/** Git reads no repository that it merely happens to stand in, and starts no program to look at one. */
const GIT_SETTINGS = { "safe.bareRepository": "explicit", "core.fsmonitor": "false" };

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

export async function planOnHost(place: Place, state: ShellState, command: string): Promise<HostPlan> {
  if (!place.trusted) throw new PerdureError("forbidden", "Only the admin may run a command outside the sandbox.");
  return {
    directory: directoryOf(place, state),
    skippedHooks: await checkGit(place, command),
    remotes: await remotesOf(place),
  };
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
  const { directory, skippedHooks } = await planOnHost(place, state, command);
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
  const run = (more: Record<string, string>): Promise<CommandResult> => {
    const env = gitVariables(settings.env, { ...GIT_SETTINGS, ...more });
    return runApart(host, { ...FRESH, cwd: directory, env }, command, options);
  };
  if (!skippedHooks) return run({});
  const result = await withScratch(place.folder, async (hooks) => {
    await writeStandInHooks(hooks);
    return run({ "core.hooksPath": hooks });
  });
  if (!namesGit(command)) return result;
  const note = `Git's hooks were off, but for Git LFS's upload, since the agent can write those in ${skippedHooks}. \`git -c core.hooksPath=…\` runs them.`;
  return { ...result, notes: [...result.notes, note] };
}
