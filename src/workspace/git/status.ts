import { readUpTo } from "../../base/files.js";
import { systemProgram } from "../../base/system-program.js";
import { settlesWithin } from "../../base/wait.js";
import { rebase } from "../layout.js";
import { toText } from "../snapshots/raw-path.js";
import { headOf } from "../snapshots/repository.js";
import type { Surroundings } from "../surroundings.js";
import type { GitState, Process, Workspace } from "../workspace.js";

const WAIT_MS = 2000;

/** It takes no lock, and starts nothing for a submodule or a file watcher. */
const STATUS = [
  ...["-c", "core.fsmonitor=false", "--no-optional-locks"],
  ...["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"],
];

/** Undefined when git fails, or is too slow to hold a run up for. */
async function isClean(status: Process): Promise<boolean | undefined> {
  status.stdin.end();
  status.stderr.resume();
  const answer = readUpTo(status.stdout, 0).then(
    async ({ truncated }) => (truncated ? false : (await status.exited) === 0 || undefined),
    () => undefined,
  );
  if (await settlesWithin(answer, WAIT_MS)) return answer;
  await status.kill();
  return undefined;
}

/** Nobody allows this git. So it is the system's, it reads no settings that the agent wrote, and with no sandbox it starts no filter. */
export async function gitStateOf(workspace: Workspace, around: Surroundings): Promise<GitState | undefined> {
  const repository = around.repository();
  if (!repository) return undefined;
  const { root, visibleRoot, confined } = workspace;
  const top = toText(repository.workTree);
  const env: Record<string, string> = confined ? { GIT_CONFIG_GLOBAL: "/dev/null" } : {};
  const git = systemProgram("git");
  const asked = git && (confined || !around.userGit().hasFilters) ? workspace.spawn(git, STATUS, env) : undefined;
  return {
    top: rebase(top, root, visibleRoot) ?? top,
    readOnly: top !== root && root !== visibleRoot,
    head: null,
    branch: null,
    ...headOf(repository),
    clean: await asked?.then(isClean, () => undefined),
  };
}
