import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, createClient } from "perdure/client";
import { quietPort } from "./ports.js";

const BIN = join(createRequire(import.meta.url).resolve("perdure"), "../bin/perdure.js");
export const TOKEN = "the-cluster-token";

/** One `perdure serve` with a home of its own, which can be stopped and started again at the same address. */
export class ClusterNode {
  readonly root: string;
  readonly home: string;
  readonly env: Record<string, string | undefined>;
  url = "";
  log = "";
  /** It gives up at once, so that a test sees each refusal. */
  client!: Client;
  readonly #program: readonly string[];
  #child: ChildProcess | undefined;
  #exited: Promise<unknown[]> = Promise.resolve([]);

  /** `program` is Node's arguments up to the command's own, and `within` the directory that gets the home. */
  constructor(env: Record<string, string | undefined>, { program = [BIN], within = tmpdir() } = {}) {
    this.root = realpathSync(mkdtempSync(join(within, "perdure-node-")));
    this.home = join(this.root, "home");
    this.#program = program;
    mkdirSync(join(this.root, "user"));
    const own = { PATH: process.env.PATH, HOME: join(this.root, "user"), PERDURE_HOME: this.home };
    this.env = { ...own, PERDURE_SANDBOX: "none", PERDURE_TOKEN: TOKEN, PERDURE_LOG_LEVEL: "warn", ...env };
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  async start(): Promise<this> {
    this.url ||= `http://127.0.0.1:${await quietPort()}`;
    this.client = createClient({ url: this.url, token: TOKEN, reconnectMs: 0 });
    const child = spawn(process.execPath, [...this.#program, "serve", "--port", new URL(this.url).port], {
      cwd: this.root,
      env: this.env,
    });
    this.#child = child;
    const kill = (): boolean => child.kill("SIGKILL");
    process.prependOnceListener("exit", kill);
    this.#exited = once(child, "exit").finally(() => process.off("exit", kill));
    child.stderr.on("data", (text) => {
      this.log += text;
    });
    await Promise.race([once(child.stdout, "data"), this.#exited]);
    child.stdout.resume();
    if (child.exitCode !== null) throw new Error(`A node did not start: ${await sleep(50).then(() => this.log)}`);
    return this;
  }

  signal(signal: NodeJS.Signals): void {
    this.#child?.kill(signal);
  }

  /** Resolves with the exit code. */
  async stop(signal: NodeJS.Signals = "SIGKILL"): Promise<unknown> {
    this.signal(signal);
    return (await this.#exited)[0];
  }

  async remove(): Promise<void> {
    await this.stop();
    rmSync(this.root, { recursive: true, force: true, maxRetries: 10 });
  }
}
