import { setTimeout as delay } from "node:timers/promises";
import { holderOf } from "../../api/holder.js";
import { hasCode, messageOf, PerdureError } from "../../base/errors.js";
import { backoff, settlesWithin, waitNotice } from "../../base/wait.js";
import { ADMIN } from "../../session/format/state.js";
import { dueAt } from "../../session/policy/status.js";
import type { Appended } from "../../store/store.js";
import type { WritingServices } from "../log/writer.js";
import { listingOf } from "../services.js";
import type { ExclusiveSession, SessionView } from "../steps/step.js";
import { Callers } from "./callers.js";
import { Driver, type Supervisor, type Urgency } from "./driver.js";
import { type LastRun, LeaseLost } from "./leased-session.js";

interface Awake {
  driver: Driver;
  done: Promise<void>;
}

interface Fault {
  error: unknown;
  count: number;
  retry: NodeJS.Timeout | undefined;
}

/** Hints of change come in bursts, mostly for this process's own appends. */
const RECHECK_MS = 5;
const LONGEST_RETRY_MS = 10_000;
const HANDOVER_MS = 15_000;
const HANDOVER_POLL_MS = 25;

export function stopping(): PerdureError {
  return new PerdureError(
    "unavailable",
    "Perdure is stopping. What was acknowledged is stored, and goes on at the next start.",
  );
}

/** The sessions that are awake in this process. A sleeping session has no trace here. */
export class Scheduler implements Supervisor {
  /** No session wakes any more. */
  closed = false;
  readonly unstoredReplies: Supervisor["unstoredReplies"] = new Map();
  readonly callers = new Callers();
  readonly #awake = new Map<string, Awake>();
  readonly #faults = new Map<string, Fault>();
  /** Each with the head that would show it to be up to date. */
  readonly #toRecheck = new Map<string, number>();
  #recheckTimer: NodeJS.Timeout | undefined;

  constructor(private readonly services: WritingServices) {
    services.log.subscribe((session, entries, others) => {
      this.callers.note(session, entries);
      for (const other of others) this.recheck(other);
      return this.#awake.get(session)?.driver.session?.absorb(entries);
    });
  }

  /** The session, if this process holds its lease. */
  held(session: string): (SessionView & { lastRun: LastRun | undefined }) | undefined {
    return this.#awake.get(session)?.driver.session;
  }

  /** Stops the step or operation under way, if it is in this process. */
  interrupt(session: string): void {
    this.#awake.get(session)?.driver.session?.interrupt("cancelled");
  }

  /** What stopped the session's last stretch, while it waits to be tried again. */
  faultOf(session: string): unknown {
    const fault = this.#faults.get(session);
    return fault?.retry && fault.error;
  }

  get awakeCount(): number {
    return this.#awake.size;
  }

  /** Whether as many sessions are at work as may be awake. */
  get isFull(): boolean {
    const cap = this.services.settings.limits.awakeSessions;
    return (
      this.#awake.size >= cap &&
      [...this.#awake.values()].filter(({ driver }) => driver.restingSince === undefined).length >= cap
    );
  }

  /** Runs the session here, unless another process holds it or this one can't run it. */
  wake(session: string): void {
    const awake = this.#awake.get(session);
    if (awake) {
      awake.driver.poke();
    } else if (!this.closed && !this.#faults.get(session)?.retry) {
      this.#start(session, new Driver(this.services, this, session));
    }
  }

  /**
   * Wakes the session for the work that `append` gives it. The claim comes first, or a gateway on the same store could
   * take the run from its caller, whose context and tracing are here.
   */
  async wakeWith(session: string, append: () => Promise<Appended>): Promise<Appended> {
    const isEarly = !this.#awake.has(session) && !this.#faults.has(session) && !this.closed;
    if (isEarly) this.#start(session, new Driver(this.services, this, session), isEarly);
    const driver = this.#awake.get(session)?.driver;
    const appended = await (driver?.afterClaim(append) ?? append()).catch((error: unknown) => {
      if (isEarly) driver?.leave("when_idle");
      throw error;
    });
    // If that node has let go since, the cluster's queue wakes the session.
    if (!(driver?.foundPeer && this.services.serve)) this.wake(session);
    return appended;
  }

  /** Looks for entries that others appended to an awake session. Null means any. */
  recheck(session: string | null, head = Infinity): void {
    for (const id of session === null ? this.#awake.keys() : [session])
      if (this.#awake.has(id)) this.#toRecheck.set(id, Math.max(head, this.#toRecheck.get(id) ?? 0));
    if (this.#toRecheck.size > 0) this.#recheckTimer ??= setTimeout(() => this.#recheckAll(), RECHECK_MS);
  }

  /** Does `work` with the session to itself, between two steps. Another process that holds it is asked to let go. */
  async hold<T>(session: string, work: (session: ExclusiveSession) => Promise<T>): Promise<T> {
    let asked = false;
    let holder: string | undefined;
    const waiting = waitNotice(this.services.warn);
    for (const deadline = Date.now() + HANDOVER_MS; Date.now() < deadline; await delay(HANDOVER_POLL_MS)) {
      if (this.closed) throw stopping();
      const done = await this.#tryHold(session, work);
      if (done) return done.value;
      const { held, heldBy, header } = await listingOf(this.services, session);
      holder = header.owner === ADMIN ? heldBy : undefined;
      if (heldBy) waiting(holderOf(header, heldBy));
      if (asked || !held || this.#awake.has(session)) continue;
      if (header.tasks.length > 0) break;
      await this.services.log.append(session, [{ type: "handover_requested" }]);
      asked = true;
    }
    throw new PerdureError(
      "conflict",
      `The session is busy in another process${holder ? ` (${holder})` : ""}. Try again when it is idle.`,
    );
  }

  async sleep(session: string, urgency: Urgency): Promise<void> {
    const awake = this.#awake.get(session);
    awake?.driver.leave(urgency);
    await awake?.done;
  }

  loseLeases(): void {
    for (const { driver } of this.#awake.values()) driver.session?.lose();
  }

  /** For when their cause has passed. */
  retryFaults(): void {
    for (const [session, { retry }] of [...this.#faults]) {
      clearTimeout(retry);
      this.#faults.delete(session);
      this.wake(session);
    }
  }

  /** Puts those that have rested longest to sleep. A session at work is never stopped for the cap. */
  enforceCap(): void {
    const cap = this.services.settings.limits.awakeSessions;
    if (this.#awake.size <= cap) return;
    const staying = [...this.#awake.values()].map(({ driver }) => driver).filter((driver) => !driver.isLeaving);
    const resting = staying.filter(
      ({ restingSince, session }) => restingSince !== undefined && session?.header.tasks.length === 0,
    );
    resting.sort((a, b) => (a.restingSince ?? 0) - (b.restingSince ?? 0));
    for (const driver of resting.slice(0, Math.max(0, staying.length - cap))) driver.leave("when_idle");
  }

  /** `signal` ends the wait for the steps that are under way. */
  async close(drainMs: number, finishRuns: boolean, signal?: AbortSignal): Promise<void> {
    const sleepAll = (urgency: Urgency): Promise<unknown> =>
      Promise.all([...this.#awake.keys()].map((id) => this.sleep(id, urgency)));
    const deadline = Date.now() + drainMs;
    // A run that finishes may wake its parent or a sub-agent.
    while (finishRuns && this.#awake.size > 0 && Date.now() < deadline)
      await settlesWithin(sleepAll("when_idle"), deadline - Date.now());
    this.closed = true;
    await settlesWithin(sleepAll("after_step"), deadline - Date.now(), signal);
    await sleepAll("now");
    clearTimeout(this.#recheckTimer);
    for (const { retry } of this.#faults.values()) clearTimeout(retry);
  }

  #tryHold<T>(session: string, work: (session: ExclusiveSession) => Promise<T>): Promise<{ value: T } | undefined> {
    return new Promise((resolve, reject) => {
      const awake = this.#awake.get(session);
      const driver = awake?.driver ?? new Driver(this.services, this, session);
      driver.queue({
        run: (held) => work(held).then((value) => resolve({ value }), reject),
        missed: (fault) => (fault === undefined || fault instanceof LeaseLost ? resolve(undefined) : reject(fault)),
      });
      if (!awake) this.#start(session, driver);
      else awake.done.then(() => resolve(undefined));
    });
  }

  #start(session: string, driver: Driver, isEarly = false): void {
    const done = driver.run(isEarly).then(
      () => this.#ended(session, driver),
      (error: unknown) => this.#failed(session, error),
    );
    this.#awake.set(session, { driver, done });
    this.enforceCap();
  }

  async #ended(session: string, driver: Driver): Promise<void> {
    const services = this.services;
    this.#awake.delete(session);
    this.#faults.delete(session);
    services.live.changed(session);
    if (!driver.poked && !driver.awaitsChildren) this.callers.forget(session);
    if (!driver.poked || this.closed) return;
    // Input that came while the driver was leaving.
    const listed = await services.store.get(session).catch(() => undefined);
    if (listed && (dueAt(listed.header) ?? Infinity) <= services.now()) this.wake(session);
  }

  /** The stretch ended as a crash would, and the next one goes on from the log. */
  #failed(session: string, error: unknown): void {
    const services = this.services;
    const count = (this.#faults.get(session)?.count ?? 0) + 1;
    this.#awake.delete(session);
    this.#faults.delete(session);
    const isGone = error instanceof LeaseLost || hasCode(error, "not_found");
    if (!isGone && !this.closed) {
      if (services.serve) services.warn(`${session} will be tried again: ${messageOf(error)}`);
      const fault: Fault = { error, count, retry: undefined };
      const again = (): void => {
        fault.retry = undefined;
        this.wake(session);
      };
      fault.retry = setTimeout(again, backoff(count, LONGEST_RETRY_MS)).unref();
      this.#faults.set(session, fault);
    }
    services.live.changed(session);
  }

  #recheckAll(): void {
    this.#recheckTimer = undefined;
    for (const [session, head] of this.#toRecheck) {
      const driver = this.#awake.get(session)?.driver;
      if (!driver?.session || driver.session.header.head >= head) continue;
      driver.session.catchUp().catch((error: unknown) => {
        if (hasCode(error, "not_found")) driver.leave("now");
      });
    }
    this.#toRecheck.clear();
  }
}
