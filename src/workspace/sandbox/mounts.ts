import { mkdirSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { PerdureError } from "../../base/errors.js";
import { foldersBetween, isDirectory, realOf, rebase } from "../layout.js";
import { statsOf } from "../protection/rules.js";
import { isWithin } from "../snapshots/raw-path.js";
import type { SandboxPlan } from "./sandbox.js";
import { type Mount, systemMounts, systemSecrets } from "./system-mounts.js";
import { toolchainPaths } from "./toolchain-mounts.js";

export const CONTROL = "/run/perdure/control";
const SPARE_HOME = "/run/perdure/home";
const MAX_PROTECTED = 1000;

type HomePlan = Pick<SandboxPlan, "toolchain" | "settings" | "layout" | "trusted" | "folder">;

function userHome({ toolchain, settings }: HomePlan): string {
  return resolve(toolchain.HOME ?? settings.env.HOME ?? homedir());
}

/** The private home takes the place of the person's own, so that toolchains mounted under it are found. */
export function homeOf(plan: HomePlan): string {
  const home = userHome(plan);
  const isTaken = /^\/($|tmp$|(usr|etc|bin|dev|opt|proc)(\/|$))/.test(home) || isWithin(plan.layout.visibleRoot, home);
  return plan.trusted && !isTaken ? home : SPARE_HOME;
}

function workspaceMounts({ layout, readOnly }: SandboxPlan): Mount[] {
  if (readOnly.length > MAX_PROTECTED) {
    const found = `${readOnly.length} files are protected, and the sandbox takes ${MAX_PROTECTED}`;
    throw new PerdureError("limit", `${found}. In protectedPaths, name their folders instead.`);
  }
  const outermost = readOnly.filter((path) => !readOnly.some((other) => other !== path && isWithin(other, path)));
  // A mount point can't be renamed, so a protected path can't be swapped along with its folder.
  const pinned = [...outermost, ...layout.hidden].flatMap((path) =>
    path === layout.root ? [] : foldersBetween(layout.root, path),
  );
  const writable = [...new Set([layout.root, ...pinned])].filter(
    (path) => !outermost.some((other) => isWithin(other, path)),
  );
  const mount = (kind: "read" | "write", source: string): Mount => ({
    kind,
    source,
    path: rebase(source, layout.root, layout.visibleRoot) ?? source,
  });
  return [...writable.map((path) => mount("write", path)), ...outermost.map((path) => mount("read", path))];
}

function hostMounts(plan: SandboxPlan, env: Record<string, string>, system: Mount[]): Mount[] {
  const { layout, settings } = plan;
  const home = userHome(plan);
  const isSettled = (path: string): boolean =>
    [layout.root, layout.visibleRoot, ...layout.dataFolders].some((folder) => isWithin(folder, path)) ||
    [home, "/tmp", "/run"].some((folder) => isWithin(path, folder)) ||
    system.some((mount) => isWithin(mount.path, path));
  const tools = toolchainPaths(env, home, isSettled).filter((path) => !isWithin(realOf(path) ?? "/", home));
  const outermost = tools.filter((path) => !tools.some((other) => other !== path && isWithin(other, path)));
  const configured = settings.mounts.map(({ path: given, writable }) => {
    const path = given.replace(/^~(?=\/|$)/, home);
    if (isAbsolute(path) && realOf(path)) return { path: resolve(path), writable };
    throw new PerdureError("invalid", `The setting mounts names ${given}, which is missing or not an absolute path.`);
  });
  return [...outermost.map((path) => ({ path, writable: false })), ...configured].flatMap(
    ({ path, writable }): Mount[] => {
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
function clearTheWay(own: { path: string; source: string }, mounts: Mount[]): void {
  mkdirSync(own.source, { recursive: true, mode: 0o700 });
  for (const mount of mounts) {
    const point = mount.path === own.path ? undefined : rebase(mount.path, own.path, own.source);
    if (point === undefined) continue;
    const isFile = "source" in mount && !isDirectory(mount.source);
    for (const step of [...foldersBetween(own.source, point), point]) {
      const stats = statsOf(step);
      const fits = step === point && isFile ? stats?.isFile() : stats?.isDirectory();
      if (stats && !fits) rmSync(step, { recursive: true, force: true });
    }
  }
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

/** The session's private home and /tmp. */
export function ownMounts(plan: HomePlan): { kind: "write"; path: string; source: string }[] {
  return [
    { kind: "write", path: homeOf(plan), source: join(plan.folder, "home") },
    { kind: "write", path: "/tmp", source: join(plan.folder, "tmp") },
  ];
}

export function mountArguments(plan: SandboxPlan, env: Record<string, string>): string[] {
  const { layout, trusted } = plan;
  const system = systemMounts(trusted);
  const own = ownMounts(plan);
  const control: Mount = { kind: "read", path: CONTROL, source: plan.control };
  const shown = [
    ...system,
    ...own,
    control,
    ...(trusted ? hostMounts(plan, env, system) : []),
    ...plan.repository,
    ...workspaceMounts(plan),
  ];
  const hidden = [...covers(shown, layout.dataFolders), ...covers(system, [...systemSecrets(trusted), userHome(plan)])];
  // Outer mounts go first. Among equals the later wins, and the sort keeps their order.
  const mounts = [...hidden, ...shown].sort((a, b) => a.path.length - b.path.length);
  for (const mount of own) clearTheWay(mount, mounts);
  const empty = hidden.filter((mount) => mount.kind === "hide" && !mount.isFile).map((mount) => mount.path);
  const sealed = [...empty, "/"].filter((path) => !shown.some((mount) => mount.path === path));
  return [...mounts.flatMap(argumentsOf), ...sealed.flatMap((path) => ["--remount-ro", path])];
}
