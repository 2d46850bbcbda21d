import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { Toolchain } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { Lock } from "../../base/lock.js";
import { NO_USER_GIT, type UserGit } from "../git/user-settings.js";
import type { GuardHooks } from "../protection/guard.js";
import { type Protected, Protection, UNPROTECTED } from "../protection/protection.js";
import type { Rules } from "../protection/rules.js";
import { makeFolder, namesIn, removeAll } from "../snapshots/durable.js";
import type { Surroundings } from "../surroundings.js";
import { toolchainVariables } from "../toolchain.js";
import type { Child } from "./child.js";
import { admit, type ChosenSandbox } from "./choose.js";
import { INBOX } from "./git-setup.js";
import type { RunningSandbox, SandboxPlan } from "./sandbox.js";

const STOPPED = "The session's sandbox was stopped, so the command did not start.";

export interface SandboxManagerOptions
  extends Pick<SandboxPlan, "settings" | "layout" | "trusted" | "folder" | "frozen" | "home">,
    Pick<Surroundings, "enclosing" | "userGit"> {
  /** Holds the control folders. No two managers share one, since each takes what it finds there for crashed. */
  controls: string;
  choice: ChosenSandbox;
  rules: Rules;
  toolchain: Toolchain | undefined;
  warn: (message: string) => void;
}

interface Running {
  sandbox: RunningSandbox;
  /** What it started with, to tell when that is out of date. */
  mounted: Protected;
  userGit: UserGit;
  children: Set<Child>;
}

/** Keeps a sandbox up for an awake session: starts it with the first process, and again when it is lost or stale. */
export class SandboxManager {
  /** Called before the sandbox is replaced. Stops the services, and returns the step that restarts them in the new one. */
  onReplace: () => Promise<() => Promise<string[]>> = async () => async () => [];
  private current: Running | undefined;
  private readonly all = new Map<string, Running>();
  private readonly guard: Protection | undefined;
  private readonly notes = new Set<string>();
  private readonly lock = new Lock();
  private readonly variables: Record<string, string>;
  private active = 0;
  private hasOrphans = false;
  private closed = false;

  private readonly report = (note: string): void => {
    if (!this.notes.has(note) && this.notes.size < 20) this.options.warn(note);
    if (this.notes.size < 20) this.notes.add(note);
  };

  constructor(private readonly options: SandboxManagerOptions) {
    const { choice, settings, trusted, toolchain } = options;
    this.variables = trusted ? toolchainVariables(toolchain?.env ?? settings.env) : {};
    const { report } = this;
    const live = (): Running[] => [...this.all.values()].filter(({ sandbox }) => !sandbox.hasEnded);
    const hooks: GuardHooks = {
      report,
      mounted: () => live().map(({ mounted }) => mounted.entries),
      endOthers(path, identity) {
        report("The session's processes were ended, since git's settings kept changing while they could write them.");
        for (const { mounted, sandbox } of live())
          if (mounted.entries.get(path)?.identity !== identity) void sandbox.stop();
      },
    };
    this.guard = choice.sandbox.confines ? new Protection({ ...options, toolchain: this.variables }, hooks) : undefined;
  }

  /** Starts one process. `begin` is given the sandbox to start it in. */
  async start<T extends { child: Child }>(begin: (sandbox: RunningSandbox) => Promise<T>): Promise<T> {
    const leave = this.enter();
    try {
      const resume = await this.lock.run(() => this.prepare());
      for (const note of (await resume?.()) ?? []) this.notes.add(note);
      return await this.lock.run(async () => {
        const running = this.current;
        if (!running) throw new PerdureError("conflict", STOPPED);
        const started = await begin(running.sandbox);
        running.children.add(started.child);
        void started.child.gone.then(() => {
          running.children.delete(started.child);
          leave();
          if (running !== this.current && running.children.size === 0) void running.sandbox.stop();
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
      const stop = async ([id, { sandbox, children }]: [string, Running]): Promise<void> => {
        await Promise.all([...children].map((child) => child.stop()));
        await sandbox.stop();
        await this.forget(id);
      };
      await Promise.all([...this.all].map(stop));
      // Starting a sandbox kills the processes that a killed one left, so start one and stop it again.
      if (this.hasOrphans) await (await this.launch(UNPROTECTED, NO_USER_GIT)).sandbox.stop();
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
      if (--this.active > 0) return;
      if ([...this.all.values()].some(({ sandbox }) => sandbox.hasStrays?.())) this.guard?.check();
      else this.guard?.disarm();
    };
  }

  /** Makes sure that a sandbox with current mounts is running. After a replacement, returns the step from `onReplace`. */
  private async prepare(): Promise<(() => Promise<string[]>) | undefined> {
    if (this.closed) throw new PerdureError("conflict", STOPPED);
    admit(this.options.choice, this.options.trusted, this.options.warn);
    // The kernel drops a mount when its file is replaced from outside, as `git config` and most editors do.
    const mounted = this.guard?.arm() ?? UNPROTECTED;
    const userGit = this.guard ? this.options.userGit() : NO_USER_GIT;
    const previous = this.current;
    const isCurrent = previous?.mounted.version === mounted.version && previous.userGit === userGit;
    if (isCurrent && !previous.sandbox.hasEnded) return undefined;
    const resume = previous ? await this.onReplace() : undefined;
    this.current = undefined;
    if (previous?.children.size === 0) await previous.sandbox.stop();
    this.current = await this.launch(mounted, userGit);
    return resume;
  }

  private async launch(mounted: Protected, userGit: UserGit): Promise<Running> {
    const { choice, controls } = this.options;
    for (const [id, { sandbox }] of this.all) if (sandbox.hasEnded) await this.forget(id);
    const crashed = (await namesIn(controls)).filter((id) => /^[0-9a-f]+$/.test(id) && !this.all.has(id));
    const id = randomUUID().replaceAll("-", "");
    const control = join(controls, id);
    const { gitFolder } = mounted;
    await makeFolder(gitFolder ? join(control, INBOX) : control);
    const plan: SandboxPlan = {
      ...this.options,
      ...mounted,
      control,
      crashed,
      report: this.report,
      userGit,
      toolchain: this.variables,
    };
    const sandbox = await choice.sandbox.start(plan).catch(async (error: unknown) => {
      await removeAll(control);
      throw error;
    });
    const running = { sandbox, mounted, userGit, children: new Set<Child>() };
    this.all.set(id, running);
    this.hasOrphans = false;
    if (gitFolder) void sandbox.ended.then(this.guard?.serve(join(control, INBOX), gitFolder));
    await Promise.all(crashed.map((name) => removeAll(join(controls, name))));
    return running;
  }

  /** Keeps the control folder of a killed sandbox: its name tells the next one which leftover processes to kill. */
  private async forget(id: string): Promise<void> {
    const leftProcesses = this.all.get(id)?.sandbox.leftProcesses;
    this.all.delete(id);
    if (leftProcesses) this.hasOrphans = true;
    else await removeAll(join(this.options.controls, id));
  }
}
