import { mkdirSync } from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import { PerdureError } from "../../base/errors.js";
import { type Area, hostPathIn, isDirectory, realOf, rebase } from "../layout.js";
import { statsOf } from "../protection/rules.js";
import { isWithin } from "../snapshots/raw-path.js";
import { baseEnvironment } from "./environment.js";
import { Furnisher, LINKED, makeWay, USER_MIRROR } from "./furnish.js";
import { INBOX } from "./git-setup.js";
import { homeOf, ownFolders, userHome } from "./own-folders.js";
import { guardedMounts } from "./repository-mounts.js";
import type { SandboxPlan } from "./sandbox.js";
import { type BindMount, type Mount, systemMounts, systemSecrets } from "./system-mounts.js";
import { toolchainPaths } from "./toolchain-mounts.js";
import { furnishHome } from "./user-files.js";

export const CONTROL = "/run/perdure/control";
const MAX_PROTECTED = 1000;

export function workspaceMounts({ layout, readOnly }: SandboxPlan): Mount[] {
  if (readOnly.length > MAX_PROTECTED) {
    const found = `${readOnly.length} files are protected, and the sandbox takes ${MAX_PROTECTED}`;
    throw new PerdureError("limit", `${found}. In protectedPaths, name their folders instead.`);
  }
  return guardedMounts(layout.root, readOnly, layout.hidden).map((mount) => ({
    ...mount,
    path: rebase(mount.source, layout.root, layout.visibleRoot) ?? mount.source,
  }));
}

/** `named` are the files and folders that the user's settings name. */
export function hostMounts(
  plan: SandboxPlan,
  env: Record<string, string>,
  system: Mount[],
  named: string[],
): BindMount[] {
  const { layout, settings } = plan;
  const home = userHome(plan);
  const isSettled = (path: string): boolean =>
    [layout.root, layout.visibleRoot, ...layout.dataFolders].some((folder) => isWithin(folder, path)) ||
    [home, "/tmp", "/run"].some((folder) => isWithin(path, folder)) ||
    system.some((mount) => isWithin(mount.path, path));
  // The private home's own folder of programs ends the PATH. It opens the user's only if that is on their PATH too.
  const tools = toolchainPaths({ ...env, PATH: baseEnvironment(plan, {}).PATH ?? "" }, home, isSettled, named).filter(
    (path) => !isWithin(realOf(path) ?? "/", home),
  );
  const outermost = tools.filter((path) => !tools.some((other) => other !== path && isWithin(other, path)));
  const configured = settings.mounts.map(({ path: given, writable }) => {
    const path = given.replace(/^~(?=\/|$)/, () => home);
    if (isAbsolute(path) && realOf(path)) return { path: resolve(path), writable };
    throw new PerdureError("invalid", `The setting mounts names ${given}, which is missing or not an absolute path.`);
  });
  return [...outermost.map((path) => ({ path, writable: false })), ...configured].flatMap(
    ({ path, writable }): BindMount[] => {
      const source = realOf(path) ?? path;
      // Skip a mount that would override the workspace's protected paths or expose Perdure's data.
      const isClosed =
        isWithin(layout.visibleRoot, path) ||
        [layout.root, ...layout.dataFolders].some((folder) => isWithin(folder, source));
      return isClosed ? [] : [{ kind: writable ? "write" : "read", path, source }];
    },
  );
}

/** Covers each of `paths` wherever one of the mounts would show it. */
function covers(mounts: Mount[], paths: string[]): Mount[] {
  const seen = new Map<string, Mount>();
  for (const mount of mounts) {
    if (mount.kind !== "read" && mount.kind !== "write") continue;
    for (const source of paths) {
      const path = source === mount.source ? undefined : rebase(source, mount.source, mount.path);
      const isShadowed = (at: string): boolean =>
        mounts.some((other) => other.path.length > mount.path.length && isWithin(other.path, at));
      if (path && !isShadowed(path) && statsOf(source))
        seen.set(path, { kind: "hide", path, isFile: !isDirectory(source) });
    }
  }
  const all = [...seen.values()];
  return all.filter(({ path }) => !all.some((other) => other.path !== path && isWithin(other.path, path)));
}

/** bubblewrap makes mount points with the host's rights, so it must not meet a symlink that a command left. */
function clearTheWay(own: readonly Area[], mounts: Mount[]): void {
  for (const mount of mounts) {
    const point = hostPathIn(
      own.filter(({ path }) => path !== mount.path),
      mount.path,
    );
    const isCovered = (outer: Mount): boolean =>
      outer.path !== mount.path &&
      isWithin(outer.path, mount.path) &&
      outer.path.length > (point?.area.path.length ?? 0);
    if (!point || mounts.some(isCovered)) continue;
    const isFile = "source" in mount ? !isDirectory(mount.source) : mount.kind === "hide" && mount.isFile;
    makeWay(point.area.source, point.path, isFile ? "file" : "folder");
  }
}

/** Moves the user's folders of programs out of the way, and links what they hold into the private home instead. */
function linkedInto(plan: SandboxPlan, furnisher: Furnisher, mounts: BindMount[]): BindMount[] {
  const home = userHome(plan);
  const isLinked = ({ path }: BindMount): boolean =>
    LINKED.includes(relative(home, path)) &&
    !plan.settings.mounts.some((mount) => mount.path.endsWith(relative(home, path)));
  const linked = homeOf(plan) === home ? mounts.filter(isLinked) : [];
  for (const { path } of linked) furnisher.link(home, relative(home, path));
  return mounts.flatMap((mount): BindMount[] => {
    const path = linked.length > 0 ? rebase(mount.path, home, USER_MIRROR) : undefined;
    if (path === undefined) return [mount];
    if (linked.includes(mount)) return [{ ...mount, path }];
    // A relative link in one of those folders may lead to another toolchain.
    const isNested = mounts.some(
      (other) => other !== mount && (isWithin(other.path, mount.path) || isWithin(mount.path, other.path)),
    );
    return isNested ? [mount] : [mount, { kind: "link", path, source: mount.path }];
  });
}

function argumentsOf(mount: Mount): string[] {
  switch (mount.kind) {
    case "read":
      return ["--ro-bind", mount.source, mount.path];
    case "write":
      return ["--bind", mount.source, mount.path];
    case "link":
      return ["--symlink", mount.source, mount.path];
    case "hide":
      return mount.isFile ? ["--ro-bind", "/dev/null", mount.path] : ["--tmpfs", mount.path];
    default:
      return [`--${mount.kind}`, mount.path];
  }
}

export function mountArguments(plan: SandboxPlan, env: Record<string, string>): string[] {
  const { layout, trusted } = plan;
  const system = systemMounts(trusted);
  const own = ownFolders(plan).map(({ path, source }): BindMount => {
    mkdirSync(source, { recursive: true, mode: 0o700 });
    return { kind: "write", path, source: realOf(source) ?? source };
  });
  const furnisher = new Furnisher(homeOf(plan), own);
  const named = furnishHome(plan, furnisher);
  const inbox: Mount = { kind: "write", path: join(CONTROL, INBOX), source: join(plan.control, INBOX) };
  const shown: Mount[] = [
    ...system,
    ...own,
    { kind: "read", path: CONTROL, source: plan.control },
    ...(plan.gitFolder ? [inbox] : []),
    ...plan.repository,
    ...(trusted ? linkedInto(plan, furnisher, hostMounts(plan, env, system, named)) : []),
    ...workspaceMounts(plan),
  ];
  const hidden = [...covers(shown, layout.dataFolders), ...covers(system, [...systemSecrets(trusted), userHome(plan)])];
  // Outer mounts go first. Among equals the later wins, and the sort keeps their order.
  const mounts = [...hidden, ...shown].sort((a, b) => a.path.length - b.path.length);
  clearTheWay(own, mounts);
  const empty = hidden.filter((mount) => mount.kind === "hide" && !mount.isFile).map((mount) => mount.path);
  const sealed = [...empty, "/"].filter((path) => !shown.some((mount) => mount.path === path));
  return [...mounts.flatMap(argumentsOf), ...sealed.flatMap((path) => ["--remount-ro", path])];
}
