import { readlinkSync } from "node:fs";
import { join } from "node:path";
import { realOf } from "../layout.js";
import { entriesOf, statsOf } from "../protection/rules.js";

export interface BindMount {
  kind: "read" | "write" | "link";
  path: string;
  source: string;
}

/** `path` is in the sandbox, and `source` on the host. A `hide` is an empty folder or file that can't be written. */
export type Mount =
  BindMount | { kind: "hide"; path: string; isFile: boolean } | { kind: "proc" | "dev" | "tmpfs"; path: string };

/** Only these are shown, so that other projects, and the sockets in /run and /var, are not. */
const SYSTEM = [
  ...["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/nix/store", "/run/current-system"],
  ...["/sys/devices/system/cpu", "/sys/fs/cgroup", "/var/cache/fontconfig", "/var/lib/dpkg"],
];

let privateSettings: string[] | undefined;

/** Finds files that only their owner may read. They must be hidden, since a runtime run as root could read them. */
function privateUnder(folder: string, depth: number): string[] {
  return entriesOf(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isSymbolicLink()) return [];
    if (((statsOf(path)?.mode ?? 0o004) & 0o004) === 0) return [path];
    return entry.isDirectory() && depth > 1 ? privateUnder(path, depth - 1) : [];
  });
}

/** Host paths among the system's that stay out of sight. */
export function systemSecrets(trusted: boolean): string[] {
  privateSettings ??= privateUnder("/etc", 4);
  return [...privateSettings, "/etc/perdure", ...(trusted ? [] : ["/usr/src", "/etc/systemd"])];
}

export function systemMounts(trusted: boolean): Mount[] {
  const resolver = realOf("/etc/resolv.conf");
  const paths = [
    ...SYSTEM,
    ...(trusted ? ["/opt"] : []),
    ...(resolver && !resolver.startsWith("/etc/") ? [resolver] : []),
  ];
  const mounts = paths.flatMap((path): Mount[] => {
    const stats = statsOf(path);
    if (stats?.isSymbolicLink()) return [{ kind: "link", path, source: readlinkSync(path) }];
    return stats ? [{ kind: "read", path, source: path }] : [];
  });
  return [...mounts, { kind: "proc", path: "/proc" }, { kind: "dev", path: "/dev" }];
}
