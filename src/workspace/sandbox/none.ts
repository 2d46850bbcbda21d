import { join } from "node:path";
import { PerdureError } from "../../base/errors.js";
import { systemProgram } from "../../base/system-program.js";
import { IDENTITY_EMAIL } from "../toolchain.js";
import { baseEnvironment, writeGitIdentity } from "./environment.js";
import type { Launch, Plan, Sandbox } from "./sandbox.js";

export function requiredProgram(name: string): string {
  const path = systemProgram(name);
  if (path) return path;
  throw new PerdureError("unavailable", `Commands need ${name}, which was not found. Install it and try again.`);
}

export const noSandbox: Sandbox = {
  kind: "none",
  isolates: false,
  prepare(plan: Plan): Launch {
    const env = baseEnvironment(plan, plan.settings.env);
    // git finds the identity by itself, unless it came from a terminal with other settings than the gateway's.
    if (plan.toolchain[IDENTITY_EMAIL] && process.platform === "linux" && !env.GIT_CONFIG_SYSTEM) {
      writeGitIdentity(plan);
      env.GIT_CONFIG_SYSTEM = join(plan.control, "gitconfig");
    }
    return { program: requiredProgram("bash"), args: [], programEnv: env, input: "", env, control: plan.control };
  },
};
