import { messageOf, PerdureError } from "../../base/errors.js";
import { decide } from "../../session/policy/decide.js";
import { closeCall } from "../../session/policy/decide-calls.js";
import { isBlocked, statusOf } from "../../session/policy/status.js";
import { awaitedChildren } from "../log/family.js";
import { loadState } from "../log/load-state.js";
import { checkpointOutsideChanges } from "../resources/checkpoints.js";
import { perform } from "../steps/perform.js";
import type { Engine } from "./engine.js";
import { HeldSession } from "./leased-session.js";
import { obstacleTo } from "./runnable.js";
import { factsOf } from "./runtime-state.js";

/** Work that needs the session to itself, done between two steps. */
export interface Errand {
  run(held: HeldSession): Promise<void>;
  /** The session slept, or could not be claimed, before its turn came. */
  missed(): void;
}

/** How soon the session must sleep: when it has nothing to do, after the current step, or at once. */
export type Urgency = "when_idle" | "after_step" | "now";

const URGENCIES: readonly Urgency[] = ["when_idle", "after_step", "now"];

/** Errors after which no append can be expected to work. */
function isStoreFault(error: unknown): boolean {
  return error instanceof PerdureError && ["unavailable", "disk_full", "damaged", "not_found"].includes(error.code);
}

/** One stretch of being awake: claim the session, decide and perform until it is time to sleep, release it. */
export class Driver {
  held: HeldSession | undefined;
  /** Since when it has had nothing to do. */
  restingSince: number | undefined;
  /** Something arrived that this driver may not have seen. */
  poked = false;
  readonly #engine: Engine;
  readonly #id: string;
  readonly #errands: Errand[] = [];
  #leave: Urgency | undefined;

  constructor(engine: Engine, id: string) {
    this.#engine = engine;
    this.#id = id;
  }

  get isLeaving(): boolean {
    return this.#leave !== undefined;
  }

  poke(): void {
    this.poked = true;
    this.held?.wakeup.notify();
  }

  queue(errand: Errand): void {
    this.#errands.push(errand);
    this.held?.wakeup.notify();
  }

  leave(urgency: Urgency): void {
    if (!this.#leave || URGENCIES.indexOf(urgency) > URGENCIES.indexOf(this.#leave)) this.#leave = urgency;
    if (this.held && urgency !== "when_idle") this.held.leaving = true;
    if (urgency === "now") this.held?.interrupt("leaving");
    this.held?.wakeup.notify();
  }

  async run(): Promise<void> {
    try {
      if (await this.#isWanted()) await this.#hold();
    } finally {
      for (const errand of this.#errands.splice(0)) errand.missed();
    }
  }

  /** A session that this runtime can't run is left for one that can. Stopping a run needs no model or tool. */
  async #isWanted(): Promise<boolean> {
    const header = (await this.#engine.store.get(this.#id))?.header;
    return !!header && (this.#errands.length > 0 || !!header.run?.stopping || !obstacleTo(this.#engine, header));
  }

  async #hold(): Promise<void> {
    const { store } = this.#engine;
    const lease = await store.claim(this.#id);
    if (!lease) return;
    try {
      const held = new HeldSession(this.#engine, await loadState(store, lease.header), lease.epoch);
      this.held = held;
      await held.catchUp();
      if (lease.takenOver && held.header.run && !isBlocked(held.header)) await held.append([{ type: "recovered" }]);
      while (await this.#turn(held));
      await this.#saveWhatServicesDid(held);
    } finally {
      this.#leave ??= "after_step";
      await this.held?.resources.close();
      this.held = undefined;
      await store.release(this.#id, lease.epoch);
    }
  }

  #mustLeave(held: HeldSession): boolean {
    return held.leaving || this.#leave === "after_step" || this.#leave === "now";
  }

  /** False when it is time to sleep. */
  async #turn(held: HeldSession): Promise<boolean> {
    if (held.lost) throw held.lost;
    if (this.#mustLeave(held)) return false;
    // A crashed command is reported before anything else takes the workspace.
    const errand = held.header.exec === undefined ? this.#errands.shift() : undefined;
    if (errand) {
      this.restingSince = undefined;
      await errand.run(held);
      return true;
    }
    try {
      this.poked = false;
      const facts = await factsOf(held);
      const step = decide(held.state, facts);
      if (step.kind === "wait") return await this.#rest(held, step.until);
      if (step.kind === "prepare" && obstacleTo(this.#engine, held.header)) return false;
      this.restingSince = undefined;
      if (!this.#mustLeave(held)) await perform(held, step);
    } catch (error) {
      if (isStoreFault(error)) throw error;
      await this.#giveUp(held, error);
    }
    return true;
  }

  /** A step that throws would throw again, so its run fails. The session takes new messages as usual. */
  async #giveUp(held: HeldSession, cause: unknown): Promise<void> {
    const error = this.#engine.mask(messageOf(cause));
    if (!(cause instanceof PerdureError))
      this.#engine.warn(`A step of ${this.#id} failed: ${(cause as Error)?.stack ?? error}`);
    if (held.header.compaction) await held.append([{ type: "compaction_skipped" }]);
    else if (!held.header.run) throw cause;
    for (const call of held.header.run?.calls ?? []) {
      const closing = closeCall({ ...call, phase: call.phase === "started" ? "deferred" : call.phase });
      if (closing.kind === "abandon") await perform(held, closing);
    }
    await perform(held, { kind: "end", outcome: "failed", error });
  }

  /** Waits for something to happen. False when the session should sleep instead. */
  async #rest(held: HeldSession, until: number | null): Promise<boolean> {
    const { scheduler, settings, serve } = this.#engine;
    const { header } = held;
    const now = this.#engine.now();
    held.checkpointed = false;
    if (this.#errands.length > 0) return true;
    if (this.restingSince === undefined) {
      this.restingSince = now;
      for (const child of awaitedChildren(header)) scheduler.wake(child);
      scheduler.enforceCap();
    }
    // With no waker, a retry or a deadline would not come for a sleeping session.
    const mustStay = header.tasks.length > 0 || (!serve && header.run !== null && until !== null);
    const forOthers =
      header.spawn !== undefined || (awaitedChildren(header).length > 0 && held.resources.runningJobs().length === 0);
    const sleepAt = mustStay ? Infinity : forOthers ? now : this.restingSince + settings.idleMs;
    if (sleepAt <= now || (this.#leave && !mustStay)) return false;
    const keepAlive = mustStay || statusOf(header) === "running";
    await held.wakeup.wait(Math.min(sleepAt, until ?? Infinity) - now, { keepAlive });
    return true;
  }

  async #saveWhatServicesDid(held: HeldSession): Promise<void> {
    const midStep = held.header.run?.calls.some(({ phase }) => phase === "started");
    if (this.#leave === "now" || midStep || held.resources.runningJobs().length === 0) return;
    const events = await checkpointOutsideChanges(held, "sleep");
    if (events.length > 0) await held.append(events);
  }
}
