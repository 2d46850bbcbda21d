import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { missing } from "../../test/support/programs.js";
import { sample } from "../../test/support/sizes.js";
import { tempDirFor } from "../../test/support/temp.js";
import { defaultSettings } from "../config/defaults.js";
import { SANDBOXES as LISTED, type Settings } from "../config/settings.js";
import { directoryBlobs } from "../store/directory-blobs.js";
import type { OpenOptions, RunOptions, Workspace } from "./workspace.js";
import { createWorkspaces } from "./workspaces.js";

export const noBubblewrap = missing("bwrap");
const NEEDED = { bubblewrap: ["bwrap"], "sandbox-runtime": ["bwrap", "socat", "rg"], none: [] };
export const SANDBOXES = LISTED.filter((name) => !NEEDED[name].some((program) => missing(program)));
/** For what works alike in every sandbox: `npm test` takes the machine's default, and `npm run chaos` all. */
export const SAMPLED_SANDBOXES = sample(SANDBOXES, (_, at) => at === 0);

export function put(root: string, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
}

export function git(cwd: string, ...args: string[]) {
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  return execFileSync("git", [...identity, ...args], {
    cwd,
    env: { PATH: process.env.PATH },
    stdio: "pipe",
  }).toString();
}

export function run(workspace: Workspace, command: string, options: Partial<RunOptions> = {}) {
  return workspace.run(command, { timeoutMs: 60_000, signal: new AbortController().signal, ...options });
}

export async function output(workspace: Workspace, command: string) {
  return (await run(workspace, command)).output.trim();
}

/** A command that sleeps under a name of its own, and a count of such processes. */
export function sleeper() {
  const seconds = `900.${Math.floor(Math.random() * 1e9)}`;
  const isOurs = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return { command: `sleep ${seconds}`, count: () => readdirSync("/proc").filter(isOurs).length };
}

/** A person's home with a project and a Perdure home in it. */
export function fixture(sandbox: Settings["sandbox"], change: (settings: Settings, root: string) => void = () => {}) {
  const user = join(tempDirFor(sandbox), "user");
  const root = join(user, "code", "project");
  mkdirSync(root, { recursive: true });
  const PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;
  const settings = { ...defaultSettings(join(user, ".perdure"), { PATH, HOME: user }), sandbox };
  change(settings, root);
  mkdirSync(settings.home, { recursive: true });
  const blobs = directoryBlobs(settings.blobUrl?.slice("file://".length) ?? join(settings.home, "blobs"), {
    shared: settings.blobUrl !== undefined,
  });
  const warnings: string[] = [];
  const workspaces = createWorkspaces({ settings, blobs, warn: (message) => warnings.push(message) });
  const place = {
    session: `session-${randomUUID()}`,
    ref: { kind: "directory", path: root } as const,
    checkpoint: null,
  };
  const defaults = { ...place, trusted: true, toolchain: undefined, protectedPaths: [], onTaskEnd: () => {} };
  const open = async (options: Partial<OpenOptions> = {}) => {
    const workspace = await workspaces.open({ ...defaults, ...options });
    onTestFinished(() => workspace.close());
    return workspace;
  };
  const sleepAndWake = async (workspace: Workspace) => {
    const { checkpoint } = await workspace.checkpoint();
    await workspace.close();
    return open({ checkpoint });
  };
  return { user, root, settings, blobs, workspaces, warnings, place, open, sleepAndWake };
}
