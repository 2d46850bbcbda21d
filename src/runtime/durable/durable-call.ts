import { setImmediate as nextTurn } from "node:timers/promises";
import type { Steps } from "../../api/steps.js";
import { PerdureError } from "../../base/errors.js";
import { type Deferred, deferred } from "../../base/wait.js";
import { Wakeup } from "../../base/wakeup.js";
import { openCall } from "../../session/fold/waits.js";
import type { Entry, SessionEvent } from "../../session/format/events.js";
import type { Wait } from "../../session/format/state.js";
import type { Deferral, ToolResult } from "../../tools/tool.js";
import type { Uses } from "../services.js";
import type { Commit, SessionView } from "../steps/step.js";
import { type Ending, Journal, nameOf } from "./journal.js";
import { endedBy, keptEvent } from "./kept-events.js";
import { runStep, type StepRequest, unknownOutcome } from "./run-step.js";
import { type Request, stepsOf } from "./steps.js";
import { suspension } from "./suspension.js";

export type DurableNeeds = Uses<"store" | "effects" | "live" | "mask" | "now">;

interface Asked {
  request: Request;
  resolve(ending: Ending | undefined): void;
  reject(error: unknown): void;
}

/** A shorter sleep is not worth running the tool again. */
const SHORT_SLEEP_MS = 1000;
/** A wait that is still open when something else ends may have lost a race. The tool gets this long to go on without it. */
const RACE_GRACE_MS = 500;
/** Open waits are in the header, which every commit writes. */
const MOST_WAITS = 1000;

/**
 * One run of a tool, as a chain of commits. What the tool asks for is answered from the log where it can be, one at a
 * time and in the log's order, so that a race has the same winner on every run. When only waits are left, the tool's
 * promises are dropped unsettled and the call is suspended.
 */
export class DurableCall {
  readonly #halt: Deferred<ToolResult | Deferral> = deferred();
  /** Resolves in place of a tool that will not go on in this process. */
  readonly halted: Promise<ToolResult | Deferral> = this.#halt.promise;
  readonly #signal: AbortSignal;
  readonly #journal: Journal;
  readonly #wakeup = new Wakeup();
  readonly #incoming: Asked[] = [];
  readonly #open = new Map<string, Asked>();
  /** Answers for the tool, with the next one last. */
  readonly #ready: { asked: Asked; ending: Ending | undefined }[] = [];
  readonly #outbox: SessionEvent[] = [];
  readonly #waits = new Map<string, Wait>();
  /** Waits that this run began, and waits that have yet to look for a kept event. */
  readonly #fresh = new Set<string>();
  readonly #unchecked = new Set<string>();
  #used = false;
  #over = false;
  #left = false;
  #running = 0;
  #quietUntil = 0;

  constructor(
    private readonly services: DurableNeeds,
    private readonly session: SessionView,
    /** The id of the call. */
    readonly id: string,
  ) {
    this.#signal = session.signal;
    this.#journal = new Journal(services.store, session, id);
  }

  steps(reruns: boolean): Steps {
    return stepsOf({ mask: this.services.mask, reruns, token: Symbol(), perform: (request) => this.#ask(request) });
  }

  /** Commits the tool's steps as they come, and then `outcome`. */
  async commits(outcome: Promise<Commit>): Promise<Commit> {
    const end = (): void => {
      this.#over = true;
      this.#wakeup.notify();
    };
    outcome.then(end, end);
    while (!this.#used && !this.#over) await this.#wakeup.wait(Infinity, { keepAlive: false });
    return this.#used ? this.#next([], outcome) : outcome;
  }

  suspension(): Promise<Commit> {
    return suspension(this.services, this.session, this.id, [...this.#waits.values()], this.#fresh);
  }

  #ask(request: Request): Promise<Ending | undefined> {
    if (this.#left) return new Promise(() => {});
    if (this.#over) throw new PerdureError("invalid", "This call has already returned. Await every step.");
    this.#used = true;
    this.#quietUntil = 0;
    this.#wakeup.notify();
    return new Promise((resolve, reject) => this.#incoming.push({ request, resolve, reject }));
  }

  async #next(stored: readonly Entry[], outcome: Promise<Commit>): Promise<Commit> {
    for (const entry of stored) if (entry.type === "step_started") this.#launch(entry.name);
    if (stored.length > 0) await this.#follow(stored);
    for (;;) {
      while (this.#journal.isBehind) await this.#follow([]);
      if (this.#over) return outcome;
      this.#takeRequests();
      const answer = this.#ready.pop();
      if (answer) {
        this.#quietUntil = performance.now() + RACE_GRACE_MS;
        answer.asked.resolve(answer.ending);
        await nextTurn();
        continue;
      }
      if (this.#outbox.length === 0) await this.#endWaits();
      if (this.#outbox.length > 0)
        return { events: this.#outbox.splice(0), next: (more) => [this.#next(more, outcome)] };
      if (this.#incoming.length > 0 || this.#journal.isBehind) continue;
      const halt = this.#reasonToHalt();
      if (halt) {
        this.#left = true;
        this.#halt.resolve(halt);
        return outcome;
      }
      await this.#rest();
    }
  }

  async #follow(stored: readonly Entry[]): Promise<void> {
    for (const ending of await this.#journal.follow(stored)) {
      const name = nameOf(ending);
      const asked = this.#open.get(name);
      if (asked) this.#ready.unshift({ asked, ending });
      this.#close(name);
    }
  }

  #close(name: string): void {
    for (const index of [this.#open, this.#waits, this.#fresh, this.#unchecked]) index.delete(name);
  }

  #takeRequests(): void {
    const known = this.#ready.length;
    for (const asked of this.#incoming.splice(0)) {
      const { kind, name } = asked.request;
      const ending = kind === "loop" ? this.#journal.rounds.get(name) : this.#journal.endings.get(name);
      if (ending || kind === "loop") this.#ready.push({ asked, ending });
      else this.#begin(asked);
    }
    if (this.#ready.length > known) this.#ready.sort((a, b) => (b.ending?.seq ?? 0) - (a.ending?.seq ?? 0));
  }

  #begin(asked: Asked): void {
    const { request } = asked;
    const { name } = request;
    const call = this.id;
    if (request.kind === "wait" && this.#waits.size >= MOST_WAITS) {
      asked.reject(new PerdureError("limit", `A call may have ${MOST_WAITS} waits open at once.`));
      return;
    }
    this.#open.set(name, asked);
    if (this.#signal.aborted) return;
    if (request.kind === "step") {
      const isUnknown = this.#journal.started.has(name) && !request.rerun;
      this.#outbox.push(isUnknown ? unknownOutcome(call, request) : { type: "step_started", call, name });
    } else if (request.kind === "round") {
      const { loop, round, json, done } = request;
      for (const wait of this.#waits.keys()) if (wait.startsWith(`${loop}/`)) this.#close(wait);
      this.#outbox.push({
        type: "round_ended",
        call,
        name: loop,
        round,
        json,
        done,
        forgets: this.#journal.forget(loop),
      });
    } else if (request.kind === "wait") {
      const earlier = openCall(this.session.header, call)?.waits?.find((wait) => wait.name === name);
      const deadline = request.ms === undefined ? undefined : Math.ceil(this.services.now() + request.ms);
      const wait = earlier ?? { name, event: request.event, deadline };
      this.#waits.set(name, wait);
      this.#unchecked.add(name);
      if (earlier) return;
      this.#fresh.add(name);
      this.#outbox.push({ type: "wait_started", call, wait });
    }
  }

  #launch(name: string): void {
    const request = this.#open.get(name)?.request as StepRequest;
    if (this.#over || this.session.header.run?.stopping) return;
    this.#running++;
    void runStep(this.services, this.session, { call: this.id, signal: this.#signal }, request).then((finished) => {
      this.#running--;
      if (finished) this.#outbox.push(finished);
      this.#wakeup.notify();
    });
  }

  /** Runs only when every wait is on disk, so that an emit which this misses finds the wait in the index. */
  async #endWaits(): Promise<void> {
    const call = this.id;
    for (const wait of this.#waits.values()) {
      const isDue = (wait.deadline ?? Infinity) <= this.services.now();
      const looks = this.#unchecked.delete(wait.name) || isDue;
      const kept = looks && wait.event !== undefined && (await keptEvent(this.services, wait.event));
      const ending = kept && (await endedBy(this.services, { session: this.session.id, call, wait }, kept));
      if (ending || isDue) this.#outbox.push(ending || { type: "wait_ended", call, name: wait.name });
    }
  }

  #reasonToHalt(): ToolResult | Deferral | undefined {
    if (this.#running > 0 || this.#open.size === 0) return undefined;
    if (this.#signal.aborted) return { output: "", isError: true };
    const soon = this.services.now() + SHORT_SLEEP_MS;
    const naps = [...this.#waits.values()].some(({ event, deadline = 0 }) => event === undefined && deadline <= soon);
    const suspends = this.#waits.size > 0 && !naps && this.#quietUntil <= performance.now();
    return suspends ? { suspended: true } : undefined;
  }

  async #rest(): Promise<void> {
    const { notify } = this.#wakeup;
    const times = [...this.#waits.values()].map(({ deadline = Infinity }) => deadline - this.services.now());
    const quiet = this.#quietUntil - performance.now();
    // A grace that ended just now has still to be acted on.
    if (this.#quietUntil > 0 && times.length > 0) times.push(quiet);
    if (quiet <= 0) this.#quietUntil = 0;
    const stopListening = this.services.live.listen(this.session.id, { changed: notify });
    this.#signal.addEventListener("abort", notify);
    await this.#wakeup.wait(Math.max(0, Math.min(...times)), { keepAlive: times.length > 0 });
    this.#signal.removeEventListener("abort", notify);
    stopListening();
  }
}
