import { readdirSync, readFileSync } from "node:fs";
import type { Limits } from "../../config/settings.js";
import type { SandboxPlan } from "./sandbox.js";

// The kernel's limits hold for one process each, and root is exempt from the one on processes. So a watch adds up
// each sandbox's processes too. Neither needs a privilege.

export type SandboxLimits = Pick<Limits, "processes" | "memoryBytes" | "fileBytes">;

const FOR_OTHER_OWNERS = { processes: 512, memoryBytes: 2 * 2 ** 30, fileBytes: 2 ** 30 };
const EVERY_MS = 250;
/** The sandbox's own: its launchers, the supervisor and the relay. */
const OWN_PROCESSES = 8;

export function limitsOf({ settings, trusted }: Pick<SandboxPlan, "settings" | "trusted">): SandboxLimits {
  const { limits } = settings;
  const defaults = trusted ? undefined : FOR_OTHER_OWNERS;
  return {
    processes: limits.processes ?? defaults?.processes,
    memoryBytes: limits.memoryBytes ?? defaults?.memoryBytes,
    fileBytes: limits.fileBytes ?? defaults?.fileBytes,
  };
}

/**
 * Lines of bash that set hard limits. Memory is `-d`, since Node and Go reserve far more addresses than they use.
 * Outside a user namespace, `-u` would count all of the user's processes.
 */
export function ulimits({ processes, memoryBytes, fileBytes }: SandboxLimits, ownNamespace: boolean): string {
  const kilobytes = (bytes: number | undefined): number | undefined => bytes && Math.ceil(bytes / 1024);
  const values = { u: ownNamespace ? processes : undefined, d: kilobytes(memoryBytes), f: kilobytes(fileBytes) };
  // It fails only where a lower limit already holds.
  return Object.entries(values)
    .map(([flag, value]) => (value ? `ulimit -${flag} ${value} 2>/dev/null\n` : ""))
    .join("");
}

const SIGNS: readonly [keyof SandboxLimits, RegExp][] = [
  ["fileBytes", /File size limit exceeded|File too large|\bEFBIG\b/i],
  ["memoryBytes", /out of memory|cannot allocate|allocation failed|MemoryError|bad_alloc|memory exhausted|\bENOMEM\b/i],
  [
    "processes",
    /fork: .*Resource temporarily unavailable|can(no|')t (fork|start new thread)|spawn .*EAGAIN|pthread_create/i,
  ],
];
/** 128 and SIGXFSZ. */
const FILE_TOO_LARGE = 153;

export function limitHints(limits: SandboxLimits, exitCode: number | null, end: string): string[] {
  const met = SIGNS.filter(
    ([name, sign]) => limits[name] && (sign.test(end) || (name === "fileBytes" && exitCode === FILE_TOO_LARGE)),
  );
  return met.map(([name]) => `The command may have met the sandbox's limit: limits.${name} is ${limits[name]}.`);
}

/** Empty once the process is gone. */
export function procFile(pid: string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "latin1");
  } catch {
    return "";
  }
}

function childrenByParent(): Map<string, string[]> {
  const children = new Map<string, string[]>();
  for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name))) {
    const stat = procFile(pid, "stat");
    const parent = stat.slice(stat.lastIndexOf(")")).split(" ")[2] ?? "";
    const siblings = children.get(parent) ?? [];
    siblings.push(pid);
    children.set(parent, siblings);
  }
  return children;
}

function memoryOf(pid: string): number {
  const sizes = [...procFile(pid, "status").matchAll(/^Rss(?:Anon|Shmem):\s*(\d+)/gm)];
  return sizes.reduce((sum, [, kilobytes]) => sum + Number(kilobytes) * 1024, 0);
}

interface Watch {
  pid: number;
  limits: SandboxLimits;
  onExcess(note: string): void;
}

const watches = new Set<Watch>();
let timer: NodeJS.Timeout | undefined;

function look(): void {
  const children = childrenByParent();
  for (const { pid, limits, onExcess } of watches) {
    const family = new Set(children.get(String(pid)));
    for (const member of family) for (const child of children.get(member) ?? []) family.add(child);
    const used = {
      processes: family.size - OWN_PROCESSES,
      memoryBytes: [...family].reduce((sum, member) => sum + memoryOf(member), 0),
    };
    const name = (["processes", "memoryBytes"] as const).find(
      (each) => used[each] > (limits[each] ?? Number.POSITIVE_INFINITY),
    );
    if (name)
      onExcess(
        `The sandbox's processes were ended, since together they passed limits.${name}, which is ${limits[name]}.`,
      );
  }
}

/** One reading of /proc serves every sandbox. Returns what ends the watch. */
export function watchLimits(watch: Watch): () => void {
  if (process.platform !== "linux" || !(watch.limits.processes || watch.limits.memoryBytes)) return () => {};
  watches.add(watch);
  timer ??= setInterval(look, EVERY_MS).unref();
  return () => {
    watches.delete(watch);
    if (watches.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  };
}
