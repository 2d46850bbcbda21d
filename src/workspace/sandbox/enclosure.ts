import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { Toolchain } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { Lock } from "../../base/lock.js";
import { Guard } from "../protection/guard.js";
import { type Entry, type Rules, statsOf } from "../protection/rules.js";
import { makeFolder, namesIn, removeAll } from "../snapshots/durable.js";
import { captureToolchain, toolchainVariables } from "../toolchain.js";
import type { Child } from "./child.js";
import type { Choice } from "./choose.js";
import { repositoryMounts } from "./repository-mounts.js";
import type { Plan } from "./sandbox.js";
import { Supervisor } from "./supervisor.js";
import type { Mount } from "./system-mounts.js";

const STOPPED = "The session's sandbox was stopped, so the command did not start.";

export interface EnclosureOptions extends Pick<Plan, "settings" | "site" | "trusted" | "folder"> {
  choice: Choice;
  rules: Rules;
  toolchain: Toolchain | undefined;
  warn: (message: string) => void;
}

interface Running {
  supervisor: Supervisor;
  /** The protected files that it has mounted. */
  mounted: string;
  children: Set<Child>;
}

/** Keeps a sandbox up for an awake session: starts it with the first process, and again when it is lost or stale. */
export class Enclosure {
  /** Stops what has to move to a new sandbox, and returns the step that starts it there. */
  onReplace: () => Promise<() => Promise<string[]>> = async () => async () => [];
  private current: Running | undefined;
  private readonly all = new Map<string, Running>();
  private readonly guard: Guard | undefined;
  private readonly notes = new Set<string>();
  private readonly lock = new Lock();
  private variables: Record<string, string> | undefined;
  private active = 0;
  private hasOrphans = false;
  private closed = false;

  constructor(private readonly options: EnclosureOptions) {
    const { choice, site, rules, folder, warn } = options;
    const report = (note: string): void => {
      if (!this.notes.has(note) && this.notes.size < 20) warn(note);
      if (this.notes.size < 20) this.notes.add(note);
    };
    this.guard = choice.sandbox.isolates ? new Guard(site.root, rules, join(folder, "blocked"), report) : undefined;
  }

  /** Starts one process. `begin` is given the sandbox to start it in. */
  async start<T extends { child: Child }>(begin: (supervisor: Supervisor) => Promise<T>): Promise<T> {
    const leave = this.enter();
    try {
      const resume = await this.lock.run(() => this.prepare());
      for (const note of (await resume?.()) ?? []) this.notes.add(note);
      return await this.lock.run(async () => {
        const running = this.current;
        if (!running) throw new PerdureError("conflict", STOPPED);
        const started = await begin(running.supervisor);
        running.children.add(started.child);
        void started.child.gone.then(() => {
          running.children.delete(started.child);
          leave();
          if (running !== this.current && running.children.size === 0) void running.supervisor.close();
        });
        return started;
      });
    } catch (error) {
      leave();
      throw error;
    }
  }

  /** Checks the protected paths, and returns what the model has not been told yet. */
  inspect(): string[] {
    this.guard?.check();
    const notes = [...this.notes];
    this.notes.clear();
    return notes;
  }

  /** Ends every process. The next one starts a new sandbox. */
  empty(): Promise<void> {
    return this.lock.run(async () => {
      this.current = undefined;
      const stop = async ([id, { supervisor, children }]: [string, Running]): Promise<void> => {
        await Promise.all([...children].map((child) => child.stop()));
        await supervisor.close();
        await this.forget(id);
      };
      await Promise.all([...this.all].map(stop));
      // Another start kills what a killed supervisor left running.
      if (this.hasOrphans) await (await this.launch(new Map(), [], "")).supervisor.close();
      await Promise.all([...this.all.keys()].map((id) => this.forget(id)));
      this.guard?.disarm();
    });
  }

  close(): Promise<void> {
    this.closed = true;
    return this.empty();
  }

  private enter(): () => void {
    this.active++;
    return () => {
      if (--this.active === 0) this.guard?.disarm();
    };
  }

  /** Returns what is left to do when the sandbox was replaced. */
  private async prepare(): Promise<(() => Promise<string[]>) | undefined> {
    if (this.closed) throw new PerdureError("conflict", STOPPED);
    this.options.choice.admit(this.options.trusted);
    const entries = this.guard?.arm() ?? new Map<string, Entry>();
    // The kernel drops a mount when its file is replaced from outside, as `git config` and most editors do.
    const repository = this.guard && this.options.trusted ? repositoryMounts(this.options.site) : [];
    const mounted = JSON.stringify([...entries, ...repository.map(({ path }) => statsOf(path)?.ino)]);
    const previous = this.current;
    if (previous && !previous.supervisor.hasEnded && previous.mounted === mounted) return undefined;
    const resume = previous ? await this.onReplace() : undefined;
    this.current = undefined;
    if (previous?.children.size === 0) await previous.supervisor.close();
    this.current = await this.launch(entries, repository, mounted);
    return resume;
  }

  private async launch(entries: Map<string, Entry>, repository: Mount[], mounted: string): Promise<Running> {
    const { settings, site, trusted, folder, toolchain, choice } = this.options;
    const controls = join(folder, "control");
    for (const [id, { supervisor }] of this.all) if (supervisor.hasEnded) await this.forget(id);
    const crashed = (await namesIn(controls)).filter((id) => /^[0-9a-f]+$/.test(id) && !this.all.has(id));
    const id = randomUUID().replaceAll("-", "");
    const control = join(controls, id);
    await makeFolder(control);
    this.variables ??= trusted ? toolchainVariables((toolchain ?? captureToolchain(settings.env, site.root)).env) : {};
    const readOnly = [...entries].flatMap(([path, { link }]) => (link === undefined ? [path] : []));
    const launch = choice.sandbox.prepare({
      settings,
      site,
      trusted,
      folder,
      control,
      readOnly,
      repository,
      toolchain: this.variables,
    });
    const running = { supervisor: new Supervisor(launch, control, crashed), mounted, children: new Set<Child>() };
    this.all.set(id, running);
    await running.supervisor.whenReady();
    this.hasOrphans = false;
    await Promise.all(crashed.map((name) => removeAll(join(controls, name))));
    return running;
  }

  /** The folder of a supervisor that was killed stays, which tells the next one whose processes to look for. */
  private async forget(id: string): Promise<void> {
    const leftProcesses = this.all.get(id)?.supervisor.crashed && !this.options.choice.sandbox.isolates;
    this.all.delete(id);
    if (leftProcesses) this.hasOrphans = true;
    else await removeAll(join(this.options.folder, "control", id));
  }
}
