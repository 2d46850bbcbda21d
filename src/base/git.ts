import { spawn, spawnSync } from "node:child_process";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { PerdureError } from "./errors.js";
import { systemProgram } from "./system-program.js";

export interface GitOptions {
  input?: string | Uint8Array | AsyncIterable<Uint8Array>;
  cwd?: string;
  /** The whole environment: nothing is inherited. */
  env?: NodeJS.ProcessEnv;
  /** Exit codes that are no failure. */
  accept?: (code: number) => boolean;
}

const TIMEOUT_MS = 30 * 60_000;
const SYNC_TIMEOUT_MS = 2000;
/** The first two keep git from running a program that a repository names. */
const SETTINGS = [
  "core.fsmonitor=false",
  "core.hooksPath=/dev/null",
  "core.attributesFile=/dev/null",
  "core.sharedRepository=0600",
  "core.quotePath=false",
  "core.fsync=objects,derived-metadata",
  "pack.windowMemory=64m",
  "protocol.allow=never",
].flatMap((setting) => ["-c", setting]);

/** Runs the system's git, and yields its output as it comes. */
export async function* streamGit(args: string[], options: GitOptions = {}): AsyncGenerator<Buffer> {
  const { cwd, env = {}, input = "" } = options;
  const program = systemProgram("git");
  if (!program)
    throw new PerdureError("unavailable", "Snapshots need git, which was not found. Install git and try again.");
  const child = spawn(program, [...SETTINGS, ...args], { cwd, env, timeout: TIMEOUT_MS });
  let stderr = "";
  let failure: unknown;
  child.stderr.on("data", (chunk: Buffer) => {
    stderr = (stderr + chunk.toString()).slice(-2000);
  });
  const closed = new Promise<number | null>((resolve) => {
    child.on("close", resolve).on("error", (error) => {
      failure = error;
    });
  });
  // When git stops reading early, its exit code tells why.
  const source = Readable.from(typeof input === "string" || input instanceof Uint8Array ? [input] : input);
  source.on("error", (error) => {
    if (error instanceof PerdureError) failure ??= error;
  });
  const fed = pipeline(source, child.stdin).catch(() => undefined);
  try {
    for await (const chunk of child.stdout) yield chunk as Buffer;
    const [code] = await Promise.all([closed, fed]);
    if (failure) throw failure;
    if (code === 0 || (code !== null && options.accept?.(code))) return;
    const reason = stderr.trim() || "it was stopped";
    throw new PerdureError(
      /No space left|Out of diskspace|quota exceeded/.test(reason) ? "disk_full" : "failed",
      `git ${args[0]} failed: ${reason}`,
    );
  } finally {
    child.kill();
  }
}

export async function runGit(args: string[], options?: GitOptions): Promise<Buffer> {
  return Buffer.concat(await Readable.from(streamGit(args, options)).toArray());
}

/** For a quick look at settings. The output is empty when git fails or is missing. */
export function runGitSync(args: string[], options: Pick<GitOptions, "cwd" | "env"> & { input?: Uint8Array }): string {
  const program = systemProgram("git");
  if (!program) return "";
  const { cwd, env = {}, input } = options;
  const { error, signal, stdout } = spawnSync(program, [...SETTINGS, ...args], {
    cwd,
    env,
    input,
    timeout: SYNC_TIMEOUT_MS,
  });
  return error || signal ? "" : stdout.toString();
}
