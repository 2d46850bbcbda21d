import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, isAbsolute } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { codeOf, PerdureError } from "../../base/errors.js";

export interface GitOptions {
  input?: string | Uint8Array | AsyncIterable<Uint8Array>;
  env?: Record<string, string>;
  /** Exit codes that are no failure. */
  accept?: (code: number) => boolean;
}

const TIMEOUT_MS = 30 * 60_000;
const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.attributesFile=/dev/null",
  "core.sharedRepository=0600",
  "core.quotePath=false",
  "core.fsync=objects,derived-metadata",
  "pack.windowMemory=64m",
  "protocol.allow=never",
].flatMap((setting) => ["-c", setting]);

/** `npx` and virtualenvs put folders of the workspace first on the PATH, and an agent could leave a `git` there. */
function searchPath(): string {
  const inherited = (process.env.PATH ?? "").split(delimiter);
  const others = inherited.filter((folder) => isAbsolute(folder) && !/node_modules|venv/.test(folder));
  return ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", ...others].join(delimiter);
}

/** Runs git, with no configuration but ours, on a repository that Perdure wrote. Never pass a project's repository. */
export async function* gitOutput(gitDir: string, args: string[], options: GitOptions = {}): AsyncGenerator<Buffer> {
  const child = spawn("git", [...SETTINGS, ...args], {
    cwd: gitDir,
    timeout: TIMEOUT_MS,
    env: {
      PATH: searchPath(),
      LC_ALL: "C",
      GIT_DIR: gitDir,
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_CONFIG_GLOBAL: "/dev/null",
      GIT_ATTR_NOSYSTEM: "1",
      GIT_NO_REPLACE_OBJECTS: "1",
      ...options.env,
    },
  });
  let stderr = "";
  let failure: unknown;
  child.stderr.on("data", (chunk: Buffer) => {
    stderr = (stderr + chunk.toString()).slice(-2000);
  });
  const closed = new Promise<number | null>((resolve) => {
    child.on("close", resolve).on("error", (error) => {
      failure = codeOf(error) === "ENOENT" && existsSync(gitDir) ? gitMissing() : error;
    });
  });
  // When git stops reading early, its exit code tells why.
  const { input = "" } = options;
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
    throw new PerdureError(/No space left/.test(reason) ? "disk_full" : "failed", `git ${args[0]} failed: ${reason}`);
  } finally {
    child.kill();
  }
}

function gitMissing(): PerdureError {
  return new PerdureError("unavailable", "Snapshots need git, which was not found. Install git and try again.");
}

export async function git(gitDir: string, args: string[], options: GitOptions = {}): Promise<Buffer> {
  return (await readUpTo(gitOutput(gitDir, args, options), Number.POSITIVE_INFINITY)).bytes;
}

export async function readUpTo(
  chunks: AsyncIterable<Buffer>,
  limit: number,
): Promise<{ bytes: Buffer; truncated: boolean }> {
  const read: Buffer[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    read.push(chunk);
    length += chunk.length;
    if (length > limit) return { bytes: Buffer.concat(read, limit), truncated: true };
  }
  return { bytes: Buffer.concat(read), truncated: false };
}

export function lines(items: Iterable<string>): string {
  return [...items].map((item) => `${item}\n`).join("");
}

/** Those of `ids` that the repository holds. */
export async function present(gitDir: string, ids: Iterable<string>): Promise<Set<string>> {
  const answer = await git(gitDir, ["cat-file", "--batch-check=%(objectname)", "--buffer"], { input: lines(ids) });
  return new Set(answer.toString().match(/^[0-9a-f]+$/gm));
}
