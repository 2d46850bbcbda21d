import { ADMIN } from "../../session/format/state.js";
import { isReadOnly } from "../../session/policy/permissions.js";
import { networkOf } from "../../workspace/sandbox/network/hosts.js";
import type { GitState, Workspace } from "../../workspace/workspace.js";
import type { BriefingContext } from "./search-roots.js";

function sandboxLines({ header, settings }: BriefingContext, { sharesHome, sandbox }: Workspace): string[] {
  const isAdmin = header.owner === ADMIN;
  const network = networkOf({ settings, trusted: isAdmin });
  const tmp = sandbox === "bubblewrap" ? "/tmp" : "$TMPDIR";
  const lasts = sharesHome ? "lasts for later sessions and forks" : "is this session's own";
  const mounts = isAdmin ? settings.mounts.map(({ path, writable }) => `${path}${writable ? "" : " (read-only)"}`) : [];
  return [
    `Commands run in a sandbox ${network ? "with" : "without"} network. They can write to the workspace, $HOME and ${tmp}.`,
    ...(Array.isArray(network)
      ? [`They reach only these hosts, through $HTTPS_PROXY: ${network.join(", ") || "none"}`]
      : []),
    `$HOME is not the user's, and ${lasts}. Install tools under ~/.local.`,
    isAdmin
      ? "Missing: the user's other files, credentials, SSH and signing keys, and Docker. Their git settings, registries and toolchains are here."
      : "Missing: all but the system's programs. There are no credentials.",
    ...(mounts.length > 0 ? [`Also mounted: ${mounts.join(", ")}`] : []),
  ];
}

/** It holds no commit id or count, so that it changes seldom. */
function gitLines({ top, readOnly, head, branch, clean }: GitState, { visibleRoot, confined }: Workspace): string[] {
  const place = branch === null ? (head ? "detached HEAD" : "no branch") : `on branch ${branch}`;
  const changes = clean === undefined ? "" : `, ${clean ? "clean" : "with uncommitted changes"}`;
  const limit = readOnly
    ? "Its other files, and its git history, can only be read"
    : "Its other files can only be read";
  return [
    ...(top === visibleRoot
      ? []
      : [`The workspace is a folder of the repository ${top}.${confined ? ` ${limit}.` : ""}`]),
    `Git: ${place}${changes}`,
  ];
}

/** A change is appended to the conversation, so the cached start of the prompt stays. */
export async function environmentOf(context: BriefingContext, runsCommands: boolean): Promise<string> {
  const { settings, workspace } = context;
  if (!workspace) return "";
  const lines = [`Workspace: ${workspace.visibleRoot} (${process.platform})`];
  // A shell that can't write describes itself.
  if (runsCommands && !isReadOnly(context.header))
    lines.push(
      ...(workspace.confined
        ? sandboxLines(context, workspace)
        : ["Commands run directly on the host, with no sandbox."]),
    );
  if (settings.protectedPaths.length > 0) lines.push(`Protected from changes: ${settings.protectedPaths.join(", ")}`);
  const git = runsCommands ? await workspace.gitState() : undefined;
  return [...lines, ...(git ? gitLines(git, workspace) : [])].join("\n");
}
