import { execFileSync } from "node:child_process";
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DEFAULT_LIMITS } from "../../src/config/defaults.js";
import type { Limits } from "../../src/config/settings.js";
import type { Blobs } from "../../src/store/blobs.js";
import { directoryBlobs } from "../../src/store/directory-blobs.js";
import { createSnapshots } from "../../src/workspace/snapshots/index.js";
import type { Snapshot } from "../../src/workspace/snapshots/snapshots.js";
import { tempDir } from "./temp.js";

/** A home with its snapshots. */
export function machine(
  options: { limits?: Partial<Limits>; blobs?: Blobs; home?: string; protectedPaths?: string[] } = {},
) {
  const { home = tempDir(), protectedPaths = ["deploy"] } = options;
  const settings = { home, limits: { ...DEFAULT_LIMITS, ...options.limits }, protectedPaths };
  const snapshots = createSnapshots({ settings, blobs: options.blobs ?? directoryBlobs(join(home, "blobs")) });
  return {
    ...snapshots,
    home,
    managed: (name: string) => join(home, "workspaces", name),
    snap: async (directory: string, previous: Snapshot | null = null) =>
      (await snapshots.take(directory, previous)).snapshot,
  };
}

export function sharedBlobs(): Blobs {
  return directoryBlobs(tempDir(), { shared: true });
}

export function sh(cwd: string, script: string): string {
  const env = {
    PATH: process.env.PATH,
    GIT_CONFIG_GLOBAL: "/dev/null",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_AUTHOR_NAME: "test",
    GIT_AUTHOR_EMAIL: "test@example.com",
    GIT_COMMITTER_NAME: "test",
    GIT_COMMITTER_EMAIL: "test@example.com",
  };
  return execFileSync("sh", ["-ec", script], { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
}

export function put(root: string, files: Record<string, string | Uint8Array>): string {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

/** A repository with the files committed on `main`. */
export function repository(files: Record<string, string>, init = ""): string {
  const root = put(tempDir(), files);
  sh(root, `git init -q -b main ${init}; git add -A; git commit -qm first`);
  return root;
}

/** Every path outside `.git`, with its bytes, run bit or link target. Names and contents have one character per byte. */
export function filesOf(root: string, folder = ""): Record<string, string> {
  const files: Record<string, string> = {};
  const at = (path: string) => Buffer.from(join(root, path), "latin1");
  for (const name of readdirSync(at(folder), "latin1").filter((name) => name !== ".git")) {
    const path = join(folder, name);
    const stats = lstatSync(at(path));
    if (stats.isDirectory()) Object.assign(files, { [path]: "(folder)" }, filesOf(root, path));
    else if (stats.isSymbolicLink()) files[path] = `-> ${readlinkSync(at(path), "latin1")}`;
    else files[path] = (stats.mode & 0o100 ? "(runs) " : "") + readFileSync(at(path), "latin1");
  }
  return files;
}
