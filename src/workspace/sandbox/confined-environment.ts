import { delimiter, join } from "node:path";
import type { Env } from "../../config/settings.js";
import { SETTINGS_PLACES } from "../toolchain.js";
import { baseEnvironment } from "./environment.js";
import { wrapGit, writeGitSettings } from "./git-setup.js";
import type { SandboxPlan } from "./sandbox.js";

/**
 * The variables of a sandbox that confines, where commands see their home, their tmp and the control folder at these
 * paths. Writes the files that the variables name.
 */
export function confinedEnvironment(
  plan: SandboxPlan,
  inherited: Env,
  { home, tmp, control }: { home: string; tmp: string; control: string },
): Record<string, string> {
  const base = Object.entries(baseEnvironment(plan, inherited));
  const env = Object.fromEntries(
    base.filter(([name]) => !SETTINGS_PLACES.includes(name) || plan.settings.passEnv.includes(name)),
  );
  writeGitSettings(plan);
  const folders = new Set([...wrapGit(plan, control, env.PATH?.split(delimiter) ?? []), join(home, ".local/bin")]);
  return {
    ...env,
    PATH: [...folders].join(delimiter),
    HOME: home,
    TMPDIR: tmp,
    GIT_CONFIG_SYSTEM: join(control, "gitconfig"),
  };
}
