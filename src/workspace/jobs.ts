import type { Job, JobKind } from "../api/workspace-views.js";
import { messageOf, PerdureError } from "../base/errors.js";
import { oneLine, tail } from "../base/text.js";
import { deferred, settlesWithin } from "../base/wait.js";
import { JobLog } from "./job-log.js";
import type { Child } from "./sandbox/child.js";
import type { SandboxManager } from "./sandbox/manager.js";
import type { Pipe } from "./sandbox/pipes.js";
import { scriptFor } from "./shell/script.js";
import { checkCommand, type Shell } from "./shell/shell.js";
import { fromTemplate, type Service, toTemplate } from "./shell/state.js";
import type { Jobs, OpenOptions } from "./workspace.js";

const MAX_RUNNING = 32;
const MAX_LISTED = 100;
const TAIL_CHARACTERS = 4000;
/** A start waits for a service's first output, and then briefly for a crash, so that the next command finds it up. */
const SILENT_MS = 1000;
const SETTLE_MS = 150;

interface Entry {
  job: Job;
  definition: Service;
  child?: Child;
  /** Whether a service should run, as it still should after its sandbox was lost. */
  wanted: boolean;
  ended?: Promise<void>;
}

export interface JobsOptions extends Pick<OpenOptions, "onTaskEnd"> {
  manager: SandboxManager;
  shell: Shell;
  root: string;
  folder: string;
  logBytes: number;
  warn: (message: string) => void;
}

export class JobTable implements Jobs {
  private readonly entries = new Map<string, Entry>();

  constructor(private readonly options: JobsOptions) {
    options.manager.onReplace = () => this.moveServices();
  }

  async start({ name, command, kind }: { name: string; command: string; kind: JobKind }): Promise<Job> {
    checkCommand(command);
    const running = this.list().filter((job) => job.status === "running");
    if (running.some((job) => job.name === name)) {
      throw new PerdureError("conflict", `A job named ${name} is already running. Stop it, or choose another name.`);
    }
    if (running.length >= MAX_RUNNING)
      throw new PerdureError("limit", `${MAX_RUNNING} jobs are running. Stop one first.`);
    this.log(name).open(false);
    const { root, shell } = this.options;
    const entry = this.add({ name, command: toTemplate(command, { root, env: {} }), shell: shell.state }, kind);
    await this.launch(entry).catch((error: unknown) => {
      this.entries.delete(name);
      throw error;
    });
    return { ...entry.job };
  }

  async stop(name: string): Promise<Job> {
    const entry = this.entries.get(name);
    if (!entry)
      throw new PerdureError(
        "not_found",
        `There is no job named ${oneLine(name, 80)}. List the jobs to see their names.`,
      );
    entry.wanted = false;
    await this.halt(entry);
    return { ...entry.job };
  }

  list(): Job[] {
    return [...this.entries.values()].map(({ job }) => ({ ...job }));
  }

  async logs(name: string): Promise<string> {
    return this.log(name).read();
  }

  /** The services to store in a checkpoint. */
  services(): Service[] {
    const wanted = [...this.entries.values()].filter((entry) => entry.wanted);
    return wanted.map((entry) => entry.definition).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Starts a checkpoint's services in place of all jobs, which must have stopped. Names those that did not come back. */
  async revive(services: Service[]): Promise<string[]> {
    this.entries.clear();
    return (await Promise.all(services.map((service) => this.relaunch(this.add(service, "service"))))).flat();
  }

  /** Stops the processes, and keeps the services in the checkpoint. */
  async suspend(): Promise<void> {
    await Promise.all([...this.entries.values()].map((entry) => this.halt(entry)));
  }

  private log(name: string): JobLog {
    return new JobLog(this.options.folder, name, this.options.logBytes);
  }

  private add(definition: Service, kind: JobKind): Entry {
    const { name } = definition;
    const command = fromTemplate(definition.command, { root: this.options.root, env: {} });
    const entry: Entry = {
      definition,
      wanted: kind === "service",
      job: { name, command, kind, status: "running", exitCode: null },
    };
    this.entries.delete(name);
    const oldest = [...this.entries.values()].find(({ job, wanted }) => job.status !== "running" && !wanted);
    if (oldest && this.entries.size >= MAX_LISTED) this.entries.delete(oldest.job.name);
    this.entries.set(name, entry);
    return entry;
  }

  private async launch(entry: Entry): Promise<void> {
    const { manager, root } = this.options;
    const { job, definition } = entry;
    const log = this.log(job.name);
    const spoke = deferred();
    const { child } = await manager.start(async (sandbox) => {
      log.open(true);
      const output = await sandbox.pipes.take("read");
      output.stream.on("data", (chunk: Buffer) => log.append(chunk)).once("data", () => spoke.resolve());
      const script = scriptFor({
        command: job.command,
        state: definition.shell,
        base: { root, env: sandbox.env },
      });
      entry.child = sandbox.run(script, { output });
      entry.ended = this.watch(entry, entry.child, output);
      return { child: entry.child };
    });
    if (job.status === "stopped") await child.stop();
    if (job.kind === "task" || !entry.ended) return;
    await settlesWithin(Promise.race([spoke.promise, entry.ended]), SILENT_MS);
    await settlesWithin(entry.ended, SETTLE_MS);
  }

  private async relaunch(entry: Entry): Promise<string[]> {
    const { job } = entry;
    Object.assign(job, { status: "running", exitCode: null });
    try {
      await this.launch(entry);
      if (job.status !== "exited") return [];
      const output = tail(await this.logs(job.name), 500).trim();
      return [
        `The service ${job.name} did not come back: it exited with code ${job.exitCode}. Its log ends:\n${output}`,
      ];
    } catch (error) {
      job.status = "stopped";
      return [`The service ${job.name} did not come back: ${messageOf(error)}`];
    }
  }

  private async watch(entry: Entry, child: Child, output: Pipe): Promise<void> {
    const { job } = entry;
    const exitCode = await child.exited;
    // A service may put itself in the background. A task is over when its command is.
    await (job.kind === "task" ? child.stop() : child.gone);
    output.flush();
    if (job.status !== "running") return;
    const logTail = job.kind === "task" ? tail(await this.logs(job.name).catch(() => ""), TAIL_CHARACTERS) : "";
    if (job.status !== "running") return;
    Object.assign(job, { status: "exited", exitCode });
    if (exitCode !== null) entry.wanted = false;
    try {
      if (job.kind === "task") this.options.onTaskEnd({ ...job }, logTail);
    } catch (error) {
      this.options.warn(`The end of the task ${job.name} could not be reported: ${messageOf(error)}`);
    }
  }

  private async halt(entry: Entry): Promise<void> {
    if (entry.job.status === "running") entry.job.status = "stopped";
    await entry.child?.stop();
    await entry.ended;
  }

  private async moveServices(): Promise<() => Promise<string[]>> {
    const moving = [...this.entries.values()].filter((entry) => entry.wanted && entry.child);
    await Promise.all(moving.map((entry) => this.halt(entry)));
    return async () => {
      const notes = await Promise.all(moving.filter((entry) => entry.wanted).map((entry) => this.relaunch(entry)));
      const names = moving.map(({ job }) => job.name).join(", ");
      return names ? [`The sandbox had to start again, and with it these services: ${names}.`, ...notes.flat()] : [];
    };
  }
}
