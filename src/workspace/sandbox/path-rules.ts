import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { PerdureError } from "../../base/errors.js";
import { realOf } from "../layout.js";
import { statsOf } from "../protection/rules.js";
import { isWithin } from "../snapshots/raw-path.js";
import { Furnisher, LINKED } from "./furnish.js";
import { INBOX } from "./git-setup.js";
import { hostMounts, workspaceMounts } from "./mounts.js";
import { ownFolders, userHome } from "./own-folders.js";
import type { SandboxPlan } from "./sandbox.js";
import { type Mount, systemMounts, systemSecrets } from "./system-mounts.js";
import { furnishHome } from "./user-files.js";

// What bubblewrap mounts, as sandbox-runtime's rules. Those leave every path where it is, and deny what they name.

export interface PathRules {
  denyRead: string[];
  allowRead: string[];
  allowWrite: string[];
  denyWrite: string[];
}

const IS_LINUX = process.platform === "linux";
/** The programs of macOS read all over the system, so there only people's files are denied. */
const DENIED = IS_LINUX ? ["/"] : ["/Users", "/Volumes", "/private/tmp"];
/** sandbox-runtime lets every sandbox write there. */
const SHARED_TMP = "/tmp/claude";

/** The session's home and tmp, at their places on the host. */
export function madeFolders(plan: SandboxPlan): { home: string; tmp: string } {
  const [home = "", tmp = ""] = ownFolders(plan).map(({ source }) => {
    // Nothing is mounted there on macOS, so a command could have left a link to the user's files.
    if (statsOf(source)?.isSymbolicLink()) rmSync(source);
    mkdirSync(source, { recursive: true, mode: 0o700 });
    return realOf(source) ?? source;
  });
  return { home, tmp };
}

/** The user's toolchains and mounts. Those in their home are linked into the private one, where shims look for them. */
function furnished(plan: SandboxPlan, env: Record<string, string>, home: string, system: Mount[]): Mount[] {
  const furnisher = new Furnisher(home, [{ path: home, source: home }]);
  const named = furnishHome(plan, furnisher);
  if (!plan.trusted) return [];
  const mounts = hostMounts(plan, env, system, named);
  for (const { path, source } of mounts) {
    const name = relative(userHome(plan), path);
    const takesInstalls = LINKED.some((folder) => isWithin(folder, name) || isWithin(name, folder));
    if (LINKED.includes(name)) furnisher.link(userHome(plan), name, userHome(plan));
    else if (name !== "" && isWithin(userHome(plan), path) && !takesInstalls) furnisher.point(name, source);
  }
  return mounts;
}

/** A rule can't stand in for a folder that is thrown away, so that one is only read. */
function pathsOf(mounts: Mount[], kinds: Mount["kind"][]): string[] {
  return mounts.flatMap((mount) => (kinds.includes(mount.kind) ? ["source" in mount ? mount.source : mount.path] : []));
}

function checked(rules: PathRules): PathRules {
  const pattern = Object.values(rules)
    .flat()
    .find((path) => /[*?[\]]/.test(path));
  if (pattern === undefined) return rules;
  throw new PerdureError(
    "invalid",
    `sandbox-runtime would take ${pattern} for a pattern. Use a path with no *, ? or brackets.`,
  );
}

/** `helpers` are what sandbox-runtime and the relay must read. */
export function pathRules(plan: SandboxPlan, env: Record<string, string>, helpers: string[]): PathRules {
  const { layout, trusted, control, frozen } = plan;
  const { home, tmp } = madeFolders(plan);
  const system = systemMounts(trusted);
  const project = [...plan.repository, ...workspaceMounts(plan)];
  const user = furnished(plan, env, home, system);
  const written = [
    ...pathsOf([...user, ...project], ["write"]),
    home,
    ...(plan.gitFolder ? [join(control, INBOX)] : []),
  ];
  const allowWrite = [...new Set([...(frozen ? [] : written), tmp])];
  const read = [...pathsOf([...system, ...user, ...project], ["read", "tmpfs"]), control, ...helpers];
  const isWritable = (path: string): boolean => allowWrite.some((folder) => isWithin(folder, path));
  // On Linux a folder that is allowed to be read covers the writable ones in it, unless those are denied and allowed anew.
  const covered = allowWrite.filter(
    (path) => IS_LINUX && read.some((outer) => outer !== path && isWithin(outer, path) && !isWritable(outer)),
  );
  const users = realOf(userHome(plan)) ?? "/";
  const hidden = [
    ...layout.dataFolders,
    ...systemSecrets(trusted),
    ...(users === "/" || users === layout.root ? [] : [users]),
  ];
  const rules = checked({
    denyRead: [...DENIED, ...hidden, ...covered].filter((path) => existsSync(path)),
    allowRead: [...new Set([...read, ...written, tmp])],
    allowWrite,
    denyWrite: [...pathsOf(project, ["read"]).filter(isWritable), SHARED_TMP].filter((path) => existsSync(path)),
  });
  if (IS_LINUX) return rules;
  // Seatbelt takes a write to a pipe for a write to a file, and does not carry a denied read over to writes.
  // It keeps the folders above a denied path from being moved, and so from being swapped for a link.
  const pins = allowWrite.map((folder) => join(folder, ".perdure-pin"));
  const data = layout.hidden.filter((path) => !allowWrite.some((own) => isWithin(path, own)));
  if (data.length < layout.hidden.length)
    throw new PerdureError(
      "invalid",
      `On macOS the Perdure home can't lie in the workspace, ${layout.root}. Start in a folder below it, or set PERDURE_HOME.`,
    );
  return {
    ...rules,
    allowWrite: [...allowWrite, join(control, "pipe-*")],
    denyWrite: [...rules.denyWrite, ...data, ...pins],
  };
}
