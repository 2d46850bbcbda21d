import { PerdureError } from "../../base/errors.js";
import { SANDBOXES, type SandboxName, type Settings } from "../../config/settings.js";
import type { Sandbox } from "./sandbox.js";

export interface ChosenSandbox {
  name: SandboxName;
  sandbox: Sandbox;
  /** Why it can't start. */
  problem?: string;
  /** The sandbox that `auto` prefers, when it had to take one that does not confine. */
  insteadOf?: ChosenSandbox;
}

async function load(name: SandboxName): Promise<Sandbox> {
  const { sandbox }: { sandbox: Sandbox } = await import(`./kinds/${name}.js`);
  return sandbox;
}

async function probe(name: SandboxName): Promise<ChosenSandbox> {
  const sandbox = await load(name);
  return { name, sandbox, problem: await sandbox.problem?.() };
}

export async function chooseSandbox(
  setting: Settings["sandbox"],
  platform: NodeJS.Platform = process.platform,
): Promise<ChosenSandbox> {
  if (setting !== "auto") return probe(setting);
  let first: ChosenSandbox | undefined;
  for (const name of SANDBOXES) {
    if (((await load(name)).platform ?? platform) !== platform) continue;
    const next = await probe(name);
    if (!next.problem) return next.sandbox.confines ? next : { ...next, insteadOf: first };
    first ??= next;
  }
  return first ?? probe(SANDBOXES[0]);
}

const warned = new WeakSet<ChosenSandbox>();

/** Call before a process starts. Throws when it must not run. */
export function admit(chosen: ChosenSandbox, trusted: boolean, warn: (message: string) => void): void {
  const { name, sandbox, problem, insteadOf } = chosen;
  if (!trusted && !sandbox.confines) {
    const advice = `Ask the admin to install ${insteadOf?.name ?? SANDBOXES[0]}, as perdure doctor says.`;
    throw new PerdureError("forbidden", `Your commands need a sandbox, and this server has none. ${advice}`);
  }
  if (problem) {
    const advice = `${sandbox.fix ?? `Install or repair ${name}.`} Or set PERDURE_SANDBOX=none.`;
    throw new PerdureError("unavailable", `The sandbox can't start: ${problem}. ${advice}`);
  }
  if (!insteadOf || warned.has(chosen)) return;
  warned.add(chosen);
  const advice = `${insteadOf.sandbox.fix ?? ""} Or set PERDURE_SANDBOX=none to accept that.`;
  warn(`Commands run with no sandbox and all your rights: ${insteadOf.problem}. ${advice}`);
}
