import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { requiredProgram } from "../../base/system-program.js";
import { formatSettings, type GitSetting } from "../git/settings.js";
import { quote } from "../shell/script.js";
import { isWithin } from "../snapshots/raw-path.js";
import { IDENTITY_EMAIL, IDENTITY_NAME } from "../toolchain.js";
import { GIT_WRAPPER } from "./git-wrapper.js";
import type { SandboxPlan } from "./sandbox.js";

/** The folder in the control folder where commands ask for a change of git's settings. They must be able to write it. */
export const INBOX = "requests";

function identity(name: string | undefined, email: string | undefined): GitSetting[] {
  const pairs = Object.entries({ "user.name": name, "user.email": email });
  return pairs.flatMap(([key, value]) => (value ? [{ key, value: value.replace(/\p{Cc}/gu, " ") }] : []));
}

/** Writes the user's settings as git's system ones, so that a repository's own still win. */
export function writeGitSettings({ toolchain, control, userGit }: SandboxPlan): void {
  const settings = [
    ...identity("Perdure", "perdure@localhost"),
    { key: "include.path", value: "/etc/gitconfig" },
    ...userGit.settings,
    ...identity(toolchain[IDENTITY_NAME], toolchain[IDENTITY_EMAIL]),
  ];
  writeFileSync(join(control, "gitconfig"), formatSettings(settings), { mode: 0o600 });
}

/** Writes `bin/git` in the control folder, which commands see at `seenAt`. Returns `path` with it just ahead of the real git. */
export function wrapGit(
  { control, layout, userGit, gitFolder }: SandboxPlan,
  seenAt: string,
  path: string[],
): string[] {
  const folder = path.find((at) => isAbsolute(at) && !isWithin(layout.visibleRoot, at) && existsSync(join(at, "git")));
  if (!folder || (!gitFolder && !userGit.problem)) return path;
  const git = join(folder, "git");
  const variables = { git, common: gitFolder ?? "", inbox: join(seenAt, INBOX), root: layout.visibleRoot };
  const script = userGit.problem
    ? `echo ${quote(`fatal: git would not act in the sandbox as on the host: ${userGit.problem}.`)} >&2; exit 128`
    : Object.entries(variables).reduce((text, [name, value]) => `${name}=${quote(value)}\n${text}`, GIT_WRAPPER);
  mkdirSync(join(control, "bin"));
  writeFileSync(join(control, "bin/git"), `#!${requiredProgram("bash")}\n${script}`, { mode: 0o700 });
  return path.flatMap((at) => (at === folder ? [join(seenAt, "bin"), at] : [at]));
}
