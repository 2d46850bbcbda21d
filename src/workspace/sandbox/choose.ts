import { PerdureError } from "../../base/errors.js";
import type { Settings } from "../../config/settings.js";
import { bubblewrap, bubblewrapProblem } from "./bubblewrap.js";
import { noSandbox } from "./none.js";
import type { Sandbox } from "./sandbox.js";

export interface Choice {
  sandbox: Sandbox;
  /** Call before a process starts. Throws when it must not run. */
  admit(trusted: boolean): void;
}

export async function chooseSandbox(setting: Settings["sandbox"], warn: (message: string) => void): Promise<Choice> {
  const problem = setting === "none" ? undefined : await bubblewrapProblem();
  const sandbox = setting === "none" || (setting === "auto" && problem) ? noSandbox : bubblewrap;
  let warned = false;
  const admit = (trusted: boolean): void => {
    if (!trusted && !sandbox.isolates) {
      const advice = "Ask the admin to install bubblewrap and set PERDURE_SANDBOX=bubblewrap.";
      throw new PerdureError("forbidden", `Your commands need a sandbox, and this server has none. ${advice}`);
    }
    if (problem && sandbox.isolates) {
      const advice = "Install or repair bubblewrap, or set PERDURE_SANDBOX=none.";
      throw new PerdureError("unavailable", `The sandbox can't start: ${problem}. ${advice}`);
    }
    if (!problem || warned) return;
    warned = true;
    warn(`Commands run with no sandbox and all your rights: ${problem}. Set PERDURE_SANDBOX=none to accept that.`);
  };
  return { sandbox, admit };
}
