import type { CommandResult } from "../../api/workspace-views.js";
import { limitHints, limitsOf } from "./limits.js";
import { networkOf } from "./network/hosts.js";
import type { SandboxPlan } from "./sandbox.js";

const LOOKED_AT = 4000;

/** What programs say when they lack something that a sandbox keeps from them. */
const SIGNS: readonly [RegExp, string][] = [
  [
    /could not read (Username|Password)|Authentication failed for|Permission denied \(publickey|Host key verification failed|gh auth login|\bENEEDAUTH\b|Unable to locate credentials|gpg failed to sign/i,
    "has none of the user's credentials",
  ],
  [
    /connect to the Docker (daemon|API)|docker\.sock|connection to your authentication agent/i,
    "can't reach the host's services",
  ],
  [/Read-only file system|\bEROFS\b|"no new privileges" flag/i, "can write only to the workspace, $HOME and $TMPDIR"],
];
const NO_NETWORK =
  /Could not resolve host|Temporary failure in name resolution|\b(EAI_AGAIN|ENETUNREACH)\b|Network is unreachable/i;

/** Tells the model when a failure looks like the sandbox's doing, and the way out if it has one. */
export function sandboxHints(
  { output, exitCode }: CommandResult,
  place: Pick<SandboxPlan, "settings" | "trusted">,
  confined: boolean,
): string[] {
  const { trusted } = place;
  const openNetwork = networkOf(place) === true;
  const end = output.slice(-LOOKED_AT);
  // A pipe into `tail` hides the exit code, but git's own word for a failure remains.
  if (exitCode === 0 && !/^fatal: /m.test(end)) return [];
  const limits = limitHints(limitsOf(place), exitCode, end);
  if (limits.length > 0 || !confined) return limits;
  const cause =
    SIGNS.find(([sign]) => sign.test(end))?.[1] ?? (!openNetwork && NO_NETWORK.test(end) ? "has no open network" : "");
  const way = trusted ? " If the command must run, call shell with host: true, which asks the user." : "";
  return cause ? [`This may be the sandbox's doing: it ${cause}.${way}`] : [];
}
