import { statSync, utimesSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { ProjectView } from "../api/project-views.js";
import type { CreateSession } from "../api/requests.js";
import type { Sessions } from "../api/sessions.js";
import type { RunResult, Session } from "../api/views.js";
import { ignoring, PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { newSessionId } from "../session/family.js";
import { Backlog } from "./backlog.js";
import type { FeatureList } from "./feature-list.js";
import { Git } from "./git.js";
import { type Job, type Ledger, loadLedger, newLedger, saveLedger } from "./ledger.js";
import { lockProject } from "./lock.js";
import { type Location, locate, trustedList, viewOf } from "./status.js";

export interface ProjectOptions {
  /** The admin owner's sessions on this machine. */
  sessions: Sessions;
  home: string;
  directory: string;
  /** What agents' sessions are made with. */
  session: CreateSession;
  maxAttempts?: number;
  checkTimeoutMs?: number;
  /** Limits on this run. */
  maxTimeMs?: number;
  maxCost?: number;
  maxSessions?: number;
  signal?: AbortSignal;
  /** Told what is happening, a line at a time. */
  report?: (line: string, progress: { passing: number; total: number; cost: number }) => void;
}

/** Ends a run before its work is done. */
export class Stop extends Error {
  constructor(
    reason: string,
    /** Set when a session waits for a person. */
    readonly waiting?: RunResult,
  ) {
    super(reason);
  }
}

const HEARTBEAT = "heartbeat";
const HEARTBEAT_MS = 250;

export const orMissing: (error: unknown) => undefined = ignoring("not_found");

/** A project's state and services, for the one process that has locked it. */
export class Harness {
  readonly sessions: Sessions;
  readonly directory: string;
  readonly ledger: Ledger;
  /** The session in which git runs. */
  readonly keeper: string;
  readonly maxAttempts: number;
  readonly checkTimeoutMs: number;
  /** Aborts with a `Stop`. */
  readonly signal: AbortSignal;
  /** The sessions in which init.sh has run since they last slept. */
  readonly setUp = new Set<string>();
  /** Passing features whose checks failed after work on another, with that other. */
  readonly suspects = new Map<string, string | undefined>();
  /** Features that can't be worked on in a fork. */
  readonly solo = new Set<string>();
  /** The feature list as the ledger has it, which no agent can edit. */
  list: FeatureList | undefined;
  readonly git: Git;
  readonly #folder: string;
  readonly #costBefore: number;
  readonly #stop = new AbortController();
  readonly #timer: NodeJS.Timeout;
  #isBeating = false;

  constructor(
    readonly options: ProjectOptions,
    { directory, folder }: Location,
  ) {
    this.sessions = options.sessions;
    this.directory = directory;
    this.#folder = folder;
    this.ledger = { ...(loadLedger(folder) ?? newLedger(directory)), directory };
    this.keeper = this.ledger.keeper ?? newSessionId();
    this.ledger.keeper = this.keeper;
    this.git = new Git(this.sessions, this.keeper, this.ledger);
    this.list = trustedList(this.ledger);
    this.maxAttempts = options.maxAttempts ?? 3;
    this.checkTimeoutMs = options.checkTimeoutMs ?? 600_000;
    this.#costBefore = this.ledger.cost;
    this.signal = this.#stop.signal;
    const interrupt = (): void => this.#stop.abort(new Stop("The run was interrupted."));
    if (options.signal?.aborted) interrupt();
    options.signal?.addEventListener("abort", interrupt);
    const deadline = Date.now() + (options.maxTimeMs ?? Number.POSITIVE_INFINITY);
    this.#timer = setInterval(() => {
      if (Date.now() >= deadline) this.#stop.abort(new Stop("The run reached its limit on time."));
      this.#beat();
    }, HEARTBEAT_MS);
  }

  get backlog(): Backlog {
    return new Backlog(this.list?.features ?? [], this.ledger.tracks);
  }

  /** The dollars that this run may still spend. */
  get budget(): number {
    return (this.options.maxCost ?? Number.POSITIVE_INFINITY) - (this.ledger.cost - this.#costBefore);
  }

  /** When a run last had the directory. Later changes are a person's. */
  get lastAlive(): number {
    return statSync(join(this.#folder, HEARTBEAT), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  }

  /** Call once the directory is known to hold nothing of a person's. */
  takeDirectory(): void {
    writeFileSync(join(this.#folder, HEARTBEAT), "");
    this.#isBeating = true;
  }

  save(): void {
    saveLedger(this.#folder, this.ledger);
    this.#beat();
  }

  update(job: Job, changes: Partial<Job>): void {
    Object.assign(job, changes);
    this.save();
  }

  begin(job: Job): Job {
    this.ledger.job = job;
    this.save();
    return job;
  }

  end(job: Job): void {
    if (this.ledger.job === job) this.ledger.job = undefined;
    this.ledger.forks = this.ledger.forks.filter((fork) => fork !== job);
    this.save();
  }

  /** Makes `list` the trusted copy, and notes where the project stands. */
  trust(list: FeatureList): void {
    this.list = list;
    this.ledger.list = list.bytes.toString("base64");
    this.plot();
  }

  plot(): void {
    const { burnUp, cost } = this.ledger;
    const { passing, total } = this.#progress();
    const last = burnUp.at(-1);
    if (last?.passing !== passing || last.total !== total)
      burnUp.push({ at: new Date().toISOString(), passing, total, cost });
  }

  say(line: string): void {
    this.options.report?.(line, this.#progress());
  }

  view(): ProjectView {
    return viewOf(this.#folder, this.ledger, this.backlog, false);
  }

  checkLimits(): void {
    this.signal.throwIfAborted();
    if (this.budget <= 0) throw new Stop(`The run reached its limit on cost, $${this.options.maxCost}.`);
  }

  /** Gets the session `id` in the project's directory, and makes it if a kill came first. */
  async session(id: string, label: string, settings: CreateSession = this.options.session): Promise<Session> {
    const found = await this.sessions.get(id).catch(orMissing);
    if (found) return found.workspace === this.directory ? found : this.sessions.update(id, { cwd: this.directory });
    return this.sessions.create({ ...settings, id, cwd: this.directory, name: this.nameFor(id, label) });
  }

  nameFor(id: string, label: string): string {
    return `${oneLine(`${basename(this.directory)}: ${label}`, 100).toWellFormed()} (${id.slice(8, 16)})`;
  }

  /** Deletes the git session, which has no conversation and must not be the latest one, which `-c` continues. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    if (this.ledger.job?.session === this.keeper) return;
    try {
      await this.sessions.delete(this.keeper);
      const stored = loadLedger(this.#folder);
      if (stored) saveLedger(this.#folder, { ...stored, keeper: undefined });
    } catch {
      // The next run reuses the session, and the error that ended this run matters more.
    }
  }

  #progress(): { passing: number; total: number; cost: number } {
    const { backlog } = this;
    return { passing: backlog.passing().length, total: backlog.features.length, cost: this.ledger.cost };
  }

  #beat(): void {
    try {
      if (this.#isBeating) utimesSync(join(this.#folder, HEARTBEAT), new Date(), new Date());
    } catch {
      // A disk that refuses the heartbeat also refuses the ledger, whose write reports the error.
    }
  }
}

/** Does `work` as the only harness in the directory. */
export async function withHarness<T>(options: ProjectOptions, work: (harness: Harness) => Promise<T>): Promise<T> {
  const location = await locate(options.home, options.directory);
  const { directory, folder, root } = location;
  if (root !== directory) {
    throw new PerdureError("invalid", `A project must be a whole repository, and ${directory} is inside ${root}.`);
  }
  const unlock = await lockProject(folder, directory);
  let harness: Harness | undefined;
  try {
    harness = new Harness(options, location);
    harness.save();
    const { toolchain } = options.session;
    const { id } = await harness.session(harness.keeper, "git", { model: "offline", tools: [], toolchain });
    // Ends a command that a kill cut short.
    await options.sessions.wait(id);
    await options.sessions.update(id, { toolchain });
    return await work(harness);
  } finally {
    await harness?.close();
    unlock();
  }
}
