import { join } from "node:path";
import { requiredProgram } from "../../../base/system-program.js";
import { IDENTITY_EMAIL } from "../../toolchain.js";
import { baseEnvironment } from "../environment.js";
import { writeGitSettings } from "../git-setup.js";
import type { Sandbox } from "../sandbox.js";
import { startSupervisor } from "../supervisor.js";

export const sandbox: Sandbox = {
  confines: false,
  remapsPaths: false,
  start(plan) {
    const env = baseEnvironment(plan, plan.settings.env);
    // git finds the identity by itself, unless it came from a terminal with other settings than the gateway's.
    if (plan.toolchain[IDENTITY_EMAIL] && process.platform === "linux" && !env.GIT_CONFIG_SYSTEM) {
      writeGitSettings(plan);
      env.GIT_CONFIG_SYSTEM = join(plan.control, "gitconfig");
    }
    return startSupervisor(plan, { program: requiredProgram("bash"), args: [], env });
  },
};
