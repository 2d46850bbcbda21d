import { type ChildProcess, spawn } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { Writable } from "node:stream";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { deferred, settlesWithin } from "../../base/wait.js";
import { Child } from "./child.js";
import { limitsOf, procFile, type SandboxLimits, ulimits, watchLimits } from "./limits.js";
import { Pipes } from "./pipes.js";
import type { RunningSandbox, SandboxPlan, Streams } from "./sandbox.js";
import { SUPERVISOR_SCRIPT } from "./supervisor-script.js";

const START_MS = 60_000;
const EXIT_MS = 5000;

export interface Launch {
  /** What runs bash in the sandbox. The supervisor's own arguments follow. */
  program: string;
  args: string[];
  /** The variables that every command starts with. */
  env: Record<string, string>;
  /** The variables of `program` itself. The default is `env`. */
  programEnv?: Record<string, string>;
  /** Given to `program` on descriptor 3, out of sight of `ps`. */
  input?: string;
  /** The control folder as commands see it. The default is its path on the host. */
  control?: string;
  /** Every process dies with `program`, as in a PID namespace. */
  killsOrphans?: boolean;
}

function childrenOf(pid: string): string[] {
  return procFile(pid, `task/${pid}/children`).match(/\d+/g) ?? [];
}

/** Starts the long-lived bash that runs a sandbox's commands, and resolves when it is ready. */
export async function startSupervisor(plan: SandboxPlan, launch: Launch): Promise<RunningSandbox> {
  const supervisor = new Supervisor(launch, plan.control, plan.crashed, limitsOf(plan));
  supervisor.watch(plan.report);
  await supervisor.whenReady();
  return supervisor;
}

class Supervisor implements RunningSandbox {
  readonly env: Record<string, string>;
  readonly control: string;
  readonly pipes: Pipes;
  readonly ended: Promise<void>;
  hasEnded = false;
  private readonly process: ChildProcess;
  /** False when the process ended first. */
  private readonly ready = deferred<boolean>();
  private readonly children = new Map<number, Child>();
  private complaint = "";
  private unread = "";
  private count = 0;

  /** The name of `folder`, the control folder on the host, is the supervisor's id. */
  constructor(
    private readonly launch: Launch,
    private readonly folder: string,
    crashed: string[],
    private readonly limits: SandboxLimits,
  ) {
    this.env = launch.env;
    this.control = launch.control ?? folder;
    writeFileSync(join(folder, "supervisor"), SUPERVISOR_SCRIPT, { mode: 0o600 });
    const args = [
      ...launch.args,
      "--norc",
      join(this.control, "supervisor"),
      this.control,
      basename(folder),
      ...crashed,
    ];
    // Detached, so that the supervisor survives a kill of the runtime's process group and can end its commands.
    this.process = spawn(launch.program, args, {
      cwd: "/",
      env: launch.programEnv ?? launch.env,
      detached: true,
      stdio: ["pipe", "pipe", "pipe", launch.input ? "pipe" : "ignore"],
    });
    this.pipes = new Pipes(folder);
    this.ended = new Promise<void>((resolve) => {
      this.process
        .on("exit", () => resolve())
        .on("error", (error) => {
          this.complaint = error.message;
          resolve();
        });
    }).then(() => this.afterEnd());
    for (const stream of this.process.stdio ?? []) stream?.on("error", () => {});
    const options = this.process.stdio?.[3];
    if (options instanceof Writable) options.end(launch.input);
    this.process.stdout?.on("data", (chunk: Buffer) => this.hear(chunk.toString("latin1")));
    this.process.stderr?.on("data", (chunk: Buffer) => {
      this.complaint = (this.complaint + chunk.toString()).slice(-500);
    });
  }

  watch(report: (note: string) => void): void {
    const { pid } = this.process;
    if (pid === undefined) return;
    const unwatch = watchLimits({
      pid,
      limits: this.limits,
      onExcess: (note) => {
        if (this.process.exitCode !== null || this.process.signalCode !== null) return;
        report(note);
        // The whole group, since a launcher may have helpers beside the sandbox.
        if (this.launch.killsOrphans) process.kill(-pid, "SIGKILL");
        else void this.stop();
      },
    });
    void this.ended.then(unwatch);
  }

  /** The namespace's first process adopts every orphan, and otherwise has only the supervisor. */
  hasStrays(): boolean {
    if (!this.launch.killsOrphans || this.hasEnded) return false;
    return childrenOf(String(this.process.pid)).flatMap(childrenOf).length > 1;
  }

  async whenReady(): Promise<void> {
    this.process.once("close", () => this.ready.resolve(false));
    if ((await settlesWithin(this.ready.promise, START_MS)) && (await this.ready.promise)) return;
    await this.stop();
    const reason = oneLine(this.complaint, 500) || "it gave no reason";
    throw new PerdureError("unavailable", `The sandbox did not start: ${reason}. Run perdure doctor to check it.`);
  }

  run(script: string, { input, output, errors = output }: Streams, { unlimited } = { unlimited: false }): Child {
    const id = ++this.count;
    const child = new Child({
      signal: (pid, signal) =>
        this.hasEnded ? child.hear("signalled", 0) : this.send(`signal ${id} ${pid} ${signal}`),
      abandon: () => this.stop(),
    });
    if (this.hasEnded) {
      child.finish();
      return child;
    }
    const file = join(this.folder, `${id}.sh`);
    const limits = unlimited ? "" : ulimits(this.limits, this.launch.killsOrphans === true);
    writeFileSync(file, limits + script, { mode: 0o600 });
    this.children.set(id, child);
    void child.gone.then(() => rmSync(file, { force: true }));
    this.send(`start ${id} ${input?.name ?? "/dev/null"} ${output.name} ${errors.name}`);
    return child;
  }

  async stop(): Promise<void> {
    this.process.stdin?.end();
    if (!(await settlesWithin(this.ended, EXIT_MS))) this.process.kill("SIGKILL");
    await this.ended;
  }

  get leftProcesses(): boolean {
    return this.process.signalCode === "SIGKILL" && !this.launch.killsOrphans;
  }

  private send(line: string): void {
    this.process.stdin?.write(`${line}\n`);
  }

  private hear(text: string): void {
    const lines = (this.unread + text).split("\n");
    this.unread = (lines.pop() ?? "").slice(0, 100);
    for (const line of lines) {
      if (line === "ready") this.ready.resolve(true);
      const [, event, id, value = "0"] = /^([a-z]+) (\d{1,10})(?: (\d{1,10}))?$/.exec(line) ?? [];
      if (event) this.children.get(Number(id))?.hear(event, Number(value));
    }
    for (const [id, child] of this.children) if (child.isSettled) this.children.delete(id);
  }

  private afterEnd(): void {
    this.hasEnded = true;
    for (const child of this.children.values()) {
      child.finish();
      child.hear("signalled", 0);
    }
    // Close the pipes a tick later, so that callers who await a child can first read the rest of its output.
    setImmediate(() => {
      this.pipes.close();
      this.process.stdout?.destroy();
    });
  }
}
