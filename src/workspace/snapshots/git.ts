import { delimiter } from "node:path";
import { type GitOptions, runGit, streamGit } from "../../base/git.js";
import { systemFolders } from "../../base/system-program.js";

/** Shuts out all configuration but ours. Only for a repository that Perdure wrote, never a project's. */
function isolated(gitDir: string, options: GitOptions = {}): GitOptions {
  const env = {
    PATH: systemFolders().join(delimiter),
    LC_ALL: "C",
    GIT_DIR: gitDir,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_CONFIG_GLOBAL: "/dev/null",
    GIT_ATTR_NOSYSTEM: "1",
    GIT_NO_REPLACE_OBJECTS: "1",
  };
  return { ...options, cwd: gitDir, env: { ...env, ...options.env } };
}

export function gitOutput(gitDir: string, args: string[], options?: GitOptions): AsyncGenerator<Buffer> {
  return streamGit(args, isolated(gitDir, options));
}

export function git(gitDir: string, args: string[], options?: GitOptions): Promise<Buffer> {
  return runGit(args, isolated(gitDir, options));
}

export function lines(items: Iterable<string>): string {
  return [...items].map((item) => `${item}\n`).join("");
}

/** Those of `ids` that the repository holds. */
export async function present(gitDir: string, ids: Iterable<string>): Promise<Set<string>> {
  const answer = await git(gitDir, ["cat-file", "--batch-check=%(objectname)", "--buffer"], { input: lines(ids) });
  return new Set(answer.toString().match(/^[0-9a-f]+$/gm));
}
