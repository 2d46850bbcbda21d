import { join, relative, resolve } from "node:path";
import type { CommandResult } from "../api/workspace-views.js";
import { hasCode, messageOf } from "../base/errors.js";
import { Lock } from "../base/lock.js";
import type { Settings } from "../config/settings.js";
import type { Checkpoint } from "../session/format/checkpoint.js";
import type { Blobs } from "../store/blobs.js";
import { gitStateOf } from "./git/status.js";
import { forgetPrivateWorkTrees } from "./git/work-trees.js";
import { JobTable } from "./jobs.js";
import type { Area, Layout } from "./layout.js";
import { Rules } from "./protection/rules.js";
import { confine } from "./resolve.js";
import type { ChosenSandbox } from "./sandbox/choose.js";
import { hintsFor } from "./sandbox/hints.js";
import { sandboxHints } from "./sandbox/host-hints.js";
import { SandboxManager, type SandboxManagerOptions } from "./sandbox/manager.js";
import { Scratch } from "./scratch.js";
import { sessionFolder } from "./session-folder.js";
import { runReadOnly, runWithEmptyHome } from "./shell/apart.js";
import { planOnHost, runOnHost } from "./shell/host.js";
import { Shell } from "./shell/shell.js";
import { spawnIn } from "./shell/spawn.js";
import { encodeSaved, FRESH, loadSaved, NOTHING_SAVED, type Saved } from "./shell/state.js";
import { isWithin, toText } from "./snapshots/raw-path.js";
import type { Snapshots, TakeOptions } from "./snapshots/snapshots.js";
import { Surroundings } from "./surroundings.js";
import { checkShell, runSetup } from "./wake.js";
import type { CheckpointResult, GitState, HostPlan, OpenOptions, Process, RunOptions, Workspace } from "./workspace.js";

export interface WorkspaceServices {
  settings: Settings;
  blobs: Blobs;
  snapshots: Snapshots;
  warn: (message: string) => void;
}

export class AwakeWorkspace implements Workspace {
  readonly root: string;
  readonly visibleRoot: string;
  readonly hidden: readonly string[];
  readonly sandbox: Workspace["sandbox"];
  readonly confined: boolean;
  readonly jobs: JobTable;
  readonly wakeNotes: string[] = [];
  readonly sharesHome: boolean;
  readonly privateHome: readonly Area[];
  private readonly around: Surroundings;
  private readonly rules: Rules;
  private readonly place: SandboxManagerOptions;
  private readonly manager: SandboxManager;
  private readonly shell: Shell;
  private readonly scratch: Scratch;
  private readonly reported = new Set<string>();
  private readonly lock = new Lock();
  private latest: Checkpoint | null;
  /** The shell state as it was last stored or loaded. */
  private stored: { bytes: Buffer; id: string } | undefined;

  constructor(
    private readonly parts: WorkspaceServices,
    private readonly layout: Layout,
    choice: ChosenSandbox,
    options: OpenOptions,
  ) {
    const { settings, warn } = parts;
    const { trusted, toolchain, onTaskEnd } = options;
    const folder = sessionFolder(settings.home, options.session);
    const root = layout.visibleRoot;
    this.root = layout.root;
    this.visibleRoot = root;
    this.hidden = layout.hidden;
    this.sandbox = choice.name;
    this.confined = choice.sandbox.confines;
    this.latest = options.checkpoint;
    this.around = new Surroundings(settings, layout, choice.sandbox, options);
    const { home, enclosing, userGit } = this.around;
    this.sharesHome = home.shared;
    const spare = join(folder, "private-home");
    this.privateHome = this.confined ? this.around.own : [{ path: spare, source: spare }];
    this.rules = new Rules(layout, [...settings.protectedPaths, ...options.protectedPaths], () => userGit().sources);
    const controls = join(folder, "control");
    this.place = {
      settings,
      layout,
      trusted,
      folder,
      controls,
      choice,
      rules: this.rules,
      toolchain,
      warn,
      home,
      enclosing,
      userGit,
    };
    const mounted = [...settings.mounts.map(({ path }) => path), ...(enclosing ? [enclosing.top] : [])];
    this.scratch = new Scratch(
      layout,
      mounted,
      this.around.own.filter((area) => !area.isOnTheWay),
    );
    const manager = new SandboxManager(this.place);
    this.manager = manager;
    this.shell = new Shell(FRESH, manager, root, settings.limits.outputBytes);
    const logBytes = settings.limits.jobLogBytes;
    this.jobs = new JobTable({ manager, shell: this.shell, root, folder, logBytes, onTaskEnd, warn });
  }

  async wake(notes: string[], needsSetup: boolean): Promise<void> {
    this.wakeNotes.push(...notes);
    const saved = await this.load(this.latest, this.wakeNotes);
    if (needsSetup) this.wakeNotes.push(await runSetup(this.shell, this.layout, this.parts.settings));
    this.wakeNotes.push(...(await this.adopt(saved)));
  }

  get directory(): string {
    return resolve(this.visibleRoot, this.shell.state.cwd);
  }

  async resolve(given: string, access: "read" | "write"): Promise<string> {
    const path = this.scratch.expand(given);
    const own = this.around.inRepository(path, access) ?? this.scratch.resolve(path, access);
    return own ?? (access === "write" ? this.rules.writable(path) : confine(this.layout, path).path);
  }

  nameOf(real: string): string {
    if (isWithin(this.root, real)) return relative(this.root, real);
    return this.scratch.nameOf(real) ?? relative(this.visibleRoot, real);
  }

  gitState(): Promise<GitState | undefined> {
    return gitStateOf(this, this.around);
  }

  async run(command: string, options: RunOptions): Promise<CommandResult> {
    const state = options.pristine ? FRESH : this.shell.state;
    if (options.readOnly) return runReadOnly(this.place, state, command, options);
    if (options.emptyHome) return runWithEmptyHome(this.place, state, command, options);
    if (options.host) return runOnHost(this.place, state, command, options);
    const result = await this.shell.run(command, options);
    const [hint] = [
      ...(this.confined ? hintsFor(this.layout, this.around.enclosing, result) : []),
      ...sandboxHints(result, this.place, this.confined),
    ];
    return hint ? { ...result, notes: [...result.notes, hint] } : result;
  }

  planOnHost(command: string): Promise<HostPlan> {
    return planOnHost(this.place, this.shell.state, command);
  }

  spawn(command: string, args: readonly string[], env: Record<string, string>): Promise<Process> {
    return spawnIn(this.manager, this.visibleRoot, [command, ...args], env);
  }

  checkpoint(options?: TakeOptions): Promise<CheckpointResult> {
    return this.lock.run(async () => {
      const blocked = this.manager.inspect();
      const services = this.jobs.services();
      const [{ snapshot, notes }, shell] = await Promise.all([
        this.parts.snapshots.take(this.root, this.latest, options),
        this.store({ shell: this.shell.state, services }),
      ]);
      this.latest = { ...snapshot, shell, services: services.length };
      const fresh = notes.filter((note) => !this.reported.has(note));
      for (const note of fresh) this.reported.add(note);
      return { checkpoint: this.latest, notes: [...blocked, ...fresh] };
    });
  }

  restore(target: Checkpoint, begunFrom?: Checkpoint): Promise<string[]> {
    return this.lock.run(async () => {
      const notes: string[] = [];
      const saved = await this.load(target, notes);
      const tasks = this.jobs.list().filter((job) => job.kind === "task" && job.status === "running");
      notes.push(...tasks.map((task) => `The task ${task.name} was stopped.`));
      const services = this.jobs.services();
      await this.jobs.suspend();
      await this.manager.empty();
      try {
        notes.push(...(await this.parts.snapshots.restore(this.root, target, begunFrom)));
      } catch (error) {
        await this.jobs.revive(services);
        throw error;
      }
      this.latest = target;
      return [...notes, ...(await this.adopt(saved))];
    });
  }

  async close(): Promise<void> {
    await Promise.all([this.jobs.suspend(), this.manager.close()]);
    const common = this.around.repository()?.commonDir;
    if (common && this.root === this.visibleRoot) forgetPrivateWorkTrees(toText(common), this.around.own);
    await this.lock.run(async () => this.parts.snapshots.release(this.root));
  }

  /** Loads the shell state. A missing or damaged blob gives a fresh shell, while an unreachable store fails the wake. */
  private async load(checkpoint: Checkpoint | null, notes: string[]): Promise<Saved> {
    try {
      const saved = await loadSaved(this.parts.blobs, checkpoint?.shell);
      const bytes = encodeSaved(saved);
      this.stored = bytes && checkpoint?.shell ? { bytes, id: checkpoint.shell } : undefined;
      return saved;
    } catch (error) {
      if (!hasCode(error, "not_found", "damaged")) throw error;
      notes.push(`The shell's directory, variables and services did not come back: ${messageOf(error)}`);
      return NOTHING_SAVED;
    }
  }

  private async adopt({ shell, services }: Saved): Promise<string[]> {
    this.shell.state = shell;
    return [...checkShell(this.shell, this.layout), ...(await this.jobs.revive(services))];
  }

  private async store(saved: Saved): Promise<string | null> {
    const bytes = encodeSaved(saved);
    if (!bytes) return null;
    if (!this.stored?.bytes.equals(bytes)) this.stored = { bytes, id: await this.parts.blobs.put(bytes) };
    return this.stored.id;
  }
}
