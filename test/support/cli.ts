import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { tempDirFor } from "./temp.js";

export const BIN = fileURLToPath(new URL("../../dist/bin/perdure.js", import.meta.url));

export interface Ended {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

export interface Started {
  child: ChildProcessWithoutNullStreams;
  /** What it has written so far. */
  output: { stdout: string; stderr: string };
  ended: Promise<Ended>;
  kill(signal?: NodeJS.Signals): Promise<Ended>;
}

export interface CliOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
  /** Null leaves stdin open. */
  stdin?: string | Buffer | null;
}

function start(args: string[], { cwd, env, stdin = "" }: CliOptions): Started {
  const child = spawn(process.execPath, [BIN, ...args], { cwd, env });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => {});
  if (stdin !== null) child.stdin.end(stdin);
  const ended = new Promise<Ended>((done) => child.on("close", (code, signal) => done({ code, signal, ...output })));
  const kill = (signal: NodeJS.Signals = "SIGKILL") => {
    child.kill(signal);
    return ended;
  };
  onTestFinished(async () => void (await kill()));
  return { child, output, ended, kill };
}

/** The built CLI with a home and a project directory of its own, and none of this machine's keys or settings. */
export function createCli(variables: CliOptions["env"] = {}) {
  const root = tempDirFor(variables.PERDURE_SANDBOX);
  const [home, cwd, user] = [join(root, "home"), join(root, "project"), join(root, "user")];
  for (const directory of [cwd, user]) mkdirSync(directory);
  const sealed = { PERDURE_SANDBOX: "none", AWS_EC2_METADATA_DISABLED: "true" };
  const env = { PATH: process.env.PATH, HOME: user, PERDURE_HOME: home, ...sealed, ...variables };
  const cli = {
    root,
    home,
    cwd,
    env,
    start: (args: string[], options: CliOptions = {}) =>
      start(args, { cwd, ...options, env: { ...env, ...options.env } }),
    run: (args: string[], options?: CliOptions) => cli.start(args, options).ended,
    /** Adds `--json`, and checks the exit code. */
    async json(args: string[], options: CliOptions & { code?: number } = {}) {
      const { code, stdout, stderr } = await cli.run([...args, "--json"], options);
      expect(code, stderr).toBe(options.code ?? 0);
      return JSON.parse(stdout);
    },
    /** Starts the gateway on a free port. */
    async serve(args: string[] = [], options?: CliOptions) {
      const started = cli.start(["serve", "--port", "0", ...args], options);
      const address = () => /http:\/\/\S+(?=\s)/.exec(started.output.stdout)?.[0];
      await expect.poll(() => address() ?? started.child.exitCode).not.toBeNull();
      expect(address(), started.output.stderr).toBeDefined();
      return { ...started, url: address()! };
    },
  };
  return cli;
}

export type Cli = ReturnType<typeof createCli>;
