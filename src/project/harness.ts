import { basename } from "node:path";
import type { LocalSessions } from "../api/local-sessions.js";
import type { ProjectRequest } from "../api/project-views.js";
import type { CreateSession } from "../api/requests.js";
import type { Steps } from "../api/steps.js";
import type { RunResult, Session } from "../api/views.js";
import { ignoring } from "../base/errors.js";
import { escapeMarkdown, oneLine } from "../base/text.js";
import { aborted } from "../base/wait.js";
import { newSessionId } from "../session/family.js";
import { Backlog } from "./backlog.js";
import type { Feature, FeatureList } from "./feature-list.js";
import type { Progress } from "./follow-run.js";
import { Git } from "./git.js";
import { Heartbeat } from "./heartbeat.js";
import { Journal, TOPICS } from "./journal.js";
import { lockDirectory } from "./lock.js";
import { notesAfter } from "./notes.js";
import { releasedState, retireReleasedState } from "./released.js";
import { type Job, newJob, newState, type ProjectState, trackOf } from "./state.js";
import { type Order, type Services, trustedList } from "./status.js";

interface HarnessOptions extends Services {
  order: Order;
  steps: Steps;
  /** Aborts with a `Stop`, or with an error after which nothing more may be done or stored. */
  signal: AbortSignal;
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

function isLost(signal: AbortSignal): boolean {
  return signal.aborted && !(signal.reason instanceof Stop);
}

const HEARTBEAT_MS = 250;

export const orMissing: (error: unknown) => undefined = ignoring("not_found");

/** A project's state and services, for the process that holds its session. */
export class Harness {
  readonly sessions: LocalSessions;
  readonly request: ProjectRequest;
  readonly directory: string;
  /** The session in which git and the checks run. */
  readonly keeper: string;
  readonly maxAttempts: number;
  readonly checkTimeoutMs: number;
  readonly signal: AbortSignal;
  /** The sessions in which init.sh has run since they last slept. */
  readonly setUp = new Set<string>();
  /** Passing features whose checks failed after work on another, with that other. */
  readonly suspects = new Map<string, string | undefined>();
  /** Features that can't be worked on in a fork. */
  readonly solo = new Set<string>();
  /** Forks that wait for a person, by session. */
  readonly waiting = new Map<string, Stop>();
  /** The feature list as the log has it, which no agent can edit. */
  list: FeatureList | undefined;
  readonly git: Git;
  /** False for a run that woke, or that the runtime took up after a crash. */
  readonly isNewRun: boolean;
  readonly heartbeat: Heartbeat;
  readonly #aborted: Promise<void>;
  readonly #timer: NodeJS.Timeout;

  constructor(
    readonly options: HarnessOptions,
    private readonly journal: Journal,
    readonly state: ProjectState,
  ) {
    const { id, run, request, deadline = Infinity } = options.order;
    this.sessions = options.sessions;
    this.request = request;
    this.directory = request.directory;
    this.keeper = state.keeper ?? newSessionId();
    this.isNewRun = state.run?.id !== run;
    const began = (!this.isNewRun && state.run) || { id: run, cost: state.cost, sessions: state.sessions };
    Object.assign(state, {
      version: 2,
      directory: this.directory,
      keeper: this.keeper,
      run: { ...began, waiting: [] },
    });
    this.git = new Git(this.sessions, this.keeper, state);
    this.list = trustedList(state);
    this.maxAttempts = request.maxAttempts ?? 3;
    this.checkTimeoutMs = request.checkTimeoutMs ?? 600_000;
    this.heartbeat = new Heartbeat(options.home, id, state);
    const late = new AbortController();
    this.signal = AbortSignal.any([options.signal, late.signal]);
    this.#aborted = aborted(this.signal);
    this.#timer = setInterval(() => {
      if (Date.now() >= deadline) late.abort(new Stop("The run reached its limit on time."));
      this.heartbeat.beat();
    }, HEARTBEAT_MS);
  }

  get backlog(): Backlog {
    return new Backlog(this.list?.features ?? [], this.state.tracks);
  }

  /** The dollars that this run may still spend. */
  get budget(): number {
    return (this.request.maxCost ?? Infinity) - (this.state.cost - (this.state.run?.cost ?? 0));
  }

  /** The features that this run may still start. A fork that has yet to get its message counts as started. */
  get sessionsLeft(): number {
    const { sessions, run, forks } = this.state;
    const started = sessions - (run?.sessions ?? 0) + forks.filter(({ turn }) => turn === 0).length;
    return (this.request.maxSessions ?? Infinity) - started;
  }

  /** The features that are ready and have no job, best first. */
  unstarted(): Feature[] {
    const jobs = [this.state.job, ...this.state.forks];
    return this.backlog.ready().filter(({ id }) => !jobs.some((job) => job?.feature === id));
  }

  async save(): Promise<void> {
    await this.journal.save(this.state);
    this.heartbeat.beat();
  }

  update(job: Job, changes: Partial<Job>): Promise<void> {
    Object.assign(job, changes);
    return this.save();
  }

  async begin(given: Partial<Job>): Promise<Job> {
    const job = newJob(given);
    this.state.job = job;
    await this.save();
    return job;
  }

  async end(job: Job): Promise<void> {
    if (this.state.job === job) this.state.job = undefined;
    this.state.forks = this.state.forks.filter((fork) => fork !== job);
    await this.save();
    // The runtime gives up a run that dies again and again with no step finished in between. A cancelled run takes none.
    if (!this.signal.aborted)
      await Promise.race([this.options.steps.step(`job ${newSessionId()}`, () => job.kind), this.#aborted]);
  }

  /** Makes `list` the trusted copy, and notes where the project stands. */
  trust(list: FeatureList): void {
    this.list = list;
    this.state.list = list.bytes.toString("base64");
    this.plot();
  }

  plot(): void {
    const { burnUp } = this.state;
    const now = this.#progress();
    const last = burnUp.at(-1);
    if (last?.passing !== now.passing || last.total !== now.total)
      burnUp.push({ at: new Date().toISOString(), ...now });
  }

  /** A failure to store the line is reported by the next save. */
  say(line: string): void {
    this.journal.append(TOPICS.report, { line, ...this.#progress() }).catch(() => {});
  }

  /** Tells the chats that are linked to the project. */
  announce(text: string): Promise<void> {
    const { passing, total } = this.#progress();
    const message = escapeMarkdown(`${basename(this.directory)}, ${passing} of ${total}: ${text}`);
    return this.options.admin.projects().announce(this.journal.session, message);
  }

  /** Takes in what people have written since. A note for a feature gives it its tries back. */
  async readNotes(): Promise<void> {
    const { state, backlog } = this;
    const from = state.notesRead;
    const { notes, through } = await notesAfter(this.sessions, this.journal.session, from);
    // Another worker has read them meanwhile.
    if (state.notesRead !== from) return;
    state.notesRead = through;
    for (const { text, feature } of notes) {
      const open = backlog.get(feature);
      const track = open && !backlog.passes(open) && trackOf(state, open.id);
      if (track) Object.assign(track, { blocked: undefined, advice: [...(track.advice ?? []), text] });
      else state.notes.push(text);
    }
  }

  checkLimits(): void {
    this.signal.throwIfAborted();
    if (this.budget <= 0) throw new Stop(`The run reached its limit on cost, $${this.request.maxCost}.`);
  }

  /** Gets the session `id` in the project's directory on this node, and makes it if a kill came first. */
  async session(
    id: string,
    label: string,
    settings: CreateSession | undefined = this.request.session,
  ): Promise<Session> {
    const cwd = this.directory;
    const found = await this.sessions.update(id, { cwd }).catch(orMissing);
    return found ?? this.sessions.create({ ...settings, id, cwd, name: this.#nameFor(id, label) });
  }

  /** A job for `feature` in a fork of the session `origin`, while the directory is at the good commit. */
  async fork(origin: string, feature: string): Promise<Job> {
    const name = this.#nameFor(newSessionId(), `${feature} ${this.backlog.get(feature)?.description}`);
    const { id, usage } = await this.sessions.fork(origin, { name });
    // A fork is filled at first use, which must come while the directory's ignored files match its commit.
    await this.exec(id, "true");
    return newJob({
      kind: "feature",
      feature,
      session: id,
      base: this.state.good ?? "",
      charged: { [id]: usage.cost },
    });
  }

  /** Runs a command of the harness's own, in a fresh shell and unseen by the session's agent. */
  exec(session: string, command: string): ReturnType<LocalSessions["exec"]> {
    return this.sessions.exec(session, { command, pristine: true, quiet: true });
  }

  /** Ends the session's run and its processes, and leaves nothing that would wake it. */
  async rest(id: string): Promise<void> {
    const { sessions } = this;
    this.setUp.delete(id);
    let session = await sessions.get(id).catch(orMissing);
    if (!session) return;
    for (const schedule of await sessions.schedules(id)) await sessions.unschedule(schedule.id);
    while (session.status === "running" || session.status === "waiting" || session.tasks.length > 0) {
      session = await sessions.cancel(id);
      const isIdle = session.status === "idle" || session.status === "failed";
      // Restoring the files as they are stops the tasks, and changes nothing else.
      if (isIdle && session.tasks.length > 0)
        session = await sessions.rewind(id, { to: (await this.exec(id, "true")).seq, scope: "files" });
    }
    await sessions.sleep(id);
  }

  /** Deletes the keeper, which has no conversation and must not be the latest session, which `-c` continues. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    if (this.state.job?.session === this.keeper || isLost(this.options.signal)) return;
    // The next run reuses a keeper that is left, and the error that ended this run matters more.
    await this.sessions.delete(this.keeper).catch(() => {});
  }

  #nameFor(id: string, label: string): string {
    return `${oneLine(`${basename(this.directory)}: ${label}`, 100).toWellFormed()} (${id.slice(8, 16)})`;
  }

  #progress(): Progress {
    const { backlog } = this;
    return { passing: backlog.passing().length, total: backlog.features.length, cost: this.state.cost };
  }
}

/** Does `work` as the only harness in the directory. */
export async function withHarness<T>(options: HarnessOptions, work: (harness: Harness) => Promise<T>): Promise<T> {
  const { sessions, home, order, signal } = options;
  const { directory, session: { toolchain } = {} } = order.request;
  const journal = new Journal(sessions, order.session, () => isLost(signal));
  const state = (await journal.load()) ?? releasedState(home, order.id) ?? newState(directory);
  // A run that is being taken over waits for the process that had it, which may be slow to end.
  const unlock = await lockDirectory(directory, state.run?.id === order.run ? "unavailable" : "conflict");
  let harness: Harness | undefined;
  try {
    harness = new Harness(options, journal, state);
    await harness.save();
    retireReleasedState(home, order.id);
    const { id } = await harness.session(harness.keeper, "git", { model: "offline", tools: [], toolchain });
    // Ends a command that a kill cut short.
    await sessions.wait(id);
    await sessions.update(id, { toolchain });
    return await work(harness);
  } finally {
    await harness?.close();
    unlock();
  }
}
