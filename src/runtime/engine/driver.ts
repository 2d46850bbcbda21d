import { hasCode, messageOf, PerdureError } from "../../base/errors.js";
import { awaitedChildren } from "../../session/family.js";
import type { Header, State } from "../../session/format/state.js";
import { decide, decideAfterError } from "../../session/policy/decide.js";
import type { Step } from "../../session/policy/decision.js";
import { sleepAt } from "../../session/policy/sleep.js";
import { isBlocked, statusOf } from "../../session/policy/status.js";
import type { Appended, Lease } from "../../store/store.js";
import { boundElsewhere } from "../cluster/bound.js";
import { loadState } from "../log/load-state.js";
import type { WritingServices } from "../log/writer.js";
import { checkpointOutsideChanges } from "../resources/checkpoints.js";
import { perform } from "../steps/perform.js";
import type { Commit, ExclusiveSession, FixedCommit } from "../steps/step.js";
import type { Callers } from "./callers.js";
import { LeasedSession } from "./leased-session.js";
import { ifImmediate, isFixed, join, viewAfter } from "./look-ahead.js";
import { obstacleTo } from "./runnable.js";
import { runtimeStateOf } from "./runtime-state.js";

/** What a driver needs of its scheduler. */
export interface Supervisor {
  wake(session: string): void;
  enforceCap(): void;
  readonly callers: Callers;
  /** By session, replies that could not be stored, as on a full disk. They outlive a driver, so as to be paid for once. */
  readonly unstoredReplies: Map<string, { request: string; commit: Commit }>;
}

/** Work that needs the session to itself, done between two steps. */
export interface ExclusiveWork {
  run(session: ExclusiveSession): Promise<void>;
  /** The session slept, is held elsewhere, or met `fault`, before its turn came. */
  missed(fault?: unknown): void;
}

/** How soon the session must sleep: when it has nothing to do, after the current step, or at once. */
export type Urgency = "when_idle" | "after_step" | "now";

const URGENCIES: readonly Urgency[] = ["when_idle", "after_step", "now"];

/** Errors after which no append can be expected to work. */
function isStoreFault(error: unknown): boolean {
  return hasCode(error, "unavailable", "disk_full", "damaged", "not_found");
}

/** Names the request that the model would get now. */
function requestOf({ header, context }: State): string {
  return `${header.model}/${context.items.at(-1)?.seq}`;
}

/** The header to load from. It takes in the append if that came straight after the claim, so that one read covers both. */
function headerAfter({ header }: Lease, appended: Appended | undefined): Header {
  const follows = appended?.kind === "appended" && appended.entries[0]?.seq === header.head + 1;
  return follows && appended.header.id === header.id ? appended.header : header;
}

/** One stretch of being awake: claim the session, decide and perform until it is time to sleep, release it. */
export class Driver {
  session: LeasedSession | undefined;
  /** Since when it has had nothing to do. */
  restingSince: number | undefined;
  /** The session was woken after the last decision, so its log may hold input that was not considered. */
  poked = false;
  /** It left while its run goes on in sub-agents. */
  awaitsChildren = false;
  /** It did not claim the session, because another node holds it. */
  foundPeer = false;
  readonly #exclusive: ExclusiveWork[] = [];
  #leave: Urgency | undefined;
  #claiming: Promise<unknown> = Promise.resolve();
  /** The first append that waits for the claim. It never rejects. */
  #arriving: Promise<Appended | undefined> | undefined;

  constructor(
    private readonly services: WritingServices,
    private readonly supervisor: Supervisor,
    private readonly id: string,
  ) {}

  get isLeaving(): boolean {
    return this.#leave !== undefined;
  }

  poke(): void {
    this.poked = true;
    this.session?.wakeup.notify();
  }

  queue(work: ExclusiveWork): void {
    this.#exclusive.push(work);
    this.session?.wakeup.notify();
  }

  leave(urgency: Urgency): void {
    if (!this.#leave || URGENCIES.indexOf(urgency) > URGENCIES.indexOf(this.#leave)) this.#leave = urgency;
    if (urgency === "now") this.session?.interrupt("leaving");
    this.session?.wakeup.notify();
  }

  /** Runs `append` once the claim is won or lost. The session is loaded after it, so it must be quick. */
  afterClaim(append: () => Promise<Appended>): Promise<Appended> {
    const appended = this.#claiming.then(append, append);
    this.#arriving ??= appended.catch(() => undefined);
    return appended;
  }

  /** `isEarly` says that its work is yet to be stored. */
  async run(isEarly: boolean): Promise<void> {
    try {
      const claiming = this.#claim();
      this.#claiming = claiming;
      // The append meets the same fault and tells its caller, or else wakes the session again.
      const lease = await claiming.catch((error: unknown) =>
        isEarly && !this.poked ? undefined : Promise.reject(error),
      );
      if (lease) await this.#hold(lease);
    } catch (error) {
      for (const work of this.#exclusive.splice(0)) work.missed(error);
      throw error;
    } finally {
      for (const work of this.#exclusive.splice(0)) work.missed();
    }
  }

  /** A session that this runtime can't run is left for one that can. Stopping a run or a command needs no model or tool. */
  async #claim(): Promise<Lease | undefined> {
    const { store, peers } = this.services;
    const { header, heldBy } = (await store.get(this.id)) ?? {};
    this.foundPeer = heldBy !== undefined && peers !== undefined;
    if (!header || this.foundPeer) return undefined;
    const isCutOffHere = header.exec !== undefined && boundElsewhere(this.services, header) === undefined;
    const needsNothing = this.#exclusive.length > 0 || !!header.run?.stopping || isCutOffHere;
    return needsNothing || !obstacleTo(this.services, header) ? store.claim(this.id) : undefined;
  }

  async #hold(lease: Lease): Promise<void> {
    const { store, gcHold } = this.services;
    try {
      const state = await loadState(store, headerAfter(lease, await this.#arriving));
      const session = new LeasedSession(this.services, state, lease.epoch, (id) => this.supervisor.wake(id));
      this.session = session;
      await session.catchUp();
      if (lease.takenOver && session.header.run && !isBlocked(session.header))
        await session.commit({ events: [{ type: "recovered" }] });
      while (await this.#turn(session));
      await gcHold.during(() => this.#checkpointServices(session));
    } finally {
      this.#leave ??= "after_step";
      const header = this.session?.header;
      this.awaitsChildren = !!header && awaitedChildren(header).length > 0;
      await this.services.tracing.close(this.id);
      await this.session?.resources.close();
      this.session = undefined;
      await store.release(this.id, lease.epoch);
    }
  }

  #mustLeave(session: LeasedSession): boolean {
    return session.wanted || this.#leave === "after_step" || this.#leave === "now";
  }

  /** False when it is time to sleep. */
  async #turn(session: LeasedSession): Promise<boolean> {
    const { gcHold } = this.services;
    if (session.lost) throw session.lost;
    if (this.#mustLeave(session)) return false;
    // A crashed command is reported before anything else takes the workspace.
    const work = session.header.exec === undefined ? this.#exclusive.shift() : undefined;
    if (work) {
      this.restingSince = undefined;
      session.beginStep();
      await gcHold.during(() => work.run(session));
      return true;
    }
    try {
      this.poked = false;
      const runtime = await runtimeStateOf(this.services, session);
      const step = decide(session.state, runtime);
      if (step.kind === "wait") return await this.#rest(session, step.until);
      if (step.kind === "prepare" && obstacleTo(this.services, session.header)) return false;
      this.restingSince = undefined;
      const { callers } = this.supervisor;
      if (!this.#mustLeave(session))
        await gcHold.during(() => callers.within(session.header, () => this.#perform(session, step)));
    } catch (error) {
      if (isStoreFault(error)) throw error;
      await gcHold.during(() => this.#giveUp(session, error));
    }
    return true;
  }

  async #perform(session: LeasedSession, step: Step): Promise<void> {
    const { unstoredReplies } = this.supervisor;
    session.beginStep();
    if (step.kind !== "generate") return this.#commit(session, await perform(this.services, session, step));
    const request = requestOf(session.state);
    const unstored = unstoredReplies.get(this.id);
    unstoredReplies.delete(this.id);
    const commit = unstored?.request === request ? unstored.commit : await perform(this.services, session, step);
    await this.#commit(session, commit).catch((error: unknown) => {
      if (!session.lost && requestOf(session.state) === request) unstoredReplies.set(this.id, { request, commit });
      throw error;
    });
  }

  /** If anything arrives while the next steps are joined to it, the commit goes alone. */
  async #commit(session: LeasedSession, commit: Commit): Promise<void> {
    const { head } = session.header;
    // What fails in looking ahead fails again at the next step, once this commit is safe.
    const joined = await this.#joinedWithNext(session, commit).catch(() => undefined);
    if (!joined || !(await session.tryCommit(joined, head))) await session.commit(commit);
  }

  /**
   * The join rule. Ending a run and marking calls as started have no effect before they are written, so when one of
   * them is decided next, it shares this commit and its sync. So does a review that waits for nothing.
   */
  async #joinedWithNext(session: LeasedSession, commit: Commit): Promise<FixedCommit | undefined> {
    if (!isFixed(commit) || commit.next || commit.setup || commit.create) return undefined;
    let ahead = viewAfter(session, commit.events, this.services.now());
    if (!ahead.header.run) return undefined;
    const runtime = await runtimeStateOf(this.services, ahead);
    let step = decide(ahead.state, runtime);
    let joined = commit;
    if (step.kind === "review" && !this.#mustLeave(session)) {
      const review = await ifImmediate(perform(this.services, ahead, step));
      if (!review || !isFixed(review)) return undefined;
      joined = join(joined, review);
      ahead = viewAfter(ahead, review.events, runtime.now);
      step = decide(ahead.state, runtime);
    }
    if (step.kind === "end" || (step.kind === "execute" && !this.#mustLeave(session))) {
      const next = await perform(this.services, ahead, step);
      if (isFixed(next)) joined = join(joined, next);
    }
    return joined === commit ? undefined : joined;
  }

  /** The run fails, and the session takes new messages as usual. */
  async #giveUp(session: LeasedSession, cause: unknown): Promise<void> {
    const error = messageOf(cause);
    if (!(cause instanceof PerdureError))
      this.services.warn(`A step of ${this.id} failed: ${(cause as Error)?.stack ?? error}`);
    const steps = decideAfterError(session.header, error);
    if (steps.length === 0) throw cause;
    for (const step of steps) await session.commit(await perform(this.services, session, step));
  }

  /** Waits for something to happen. False when the session should sleep instead. */
  async #rest(session: LeasedSession, until: number | null): Promise<boolean> {
    const { header, resources } = session;
    const { settings, serve } = this.services;
    const now = this.services.now();
    resources.checkpointed = false;
    if (this.#exclusive.length > 0) return true;
    if (statusOf(header) === "waiting") void this.services.tracing.close(this.id);
    if (this.restingSince === undefined) {
      this.restingSince = now;
      for (const child of awaitedChildren(header)) this.supervisor.wake(child);
      this.supervisor.enforceCap();
    }
    const hasJobs = resources.runningJobs().length > 0;
    const at = sleepAt(header, { since: this.restingSince, until, idleMs: settings.idleMs, hasWaker: serve, hasJobs });
    if (at <= now || (this.#leave && at < Infinity)) return false;
    const keepAlive = at === Infinity || statusOf(header) === "running";
    await session.wakeup.wait(Math.min(at, until ?? Infinity) - now, { keepAlive });
    return true;
  }

  async #checkpointServices(session: LeasedSession): Promise<void> {
    const midStep = session.header.run?.calls.some(({ phase }) => phase === "started");
    if (this.#leave === "now" || midStep || session.resources.runningJobs().length === 0) return;
    await session.commit({ events: await checkpointOutsideChanges(this.services, session, "sleep") });
  }
}
