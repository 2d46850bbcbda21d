import { PerdureError } from "../../base/errors.js";
import { Wakeup } from "../../base/wakeup.js";
import { fold } from "../../session/fold/fold.js";
import { callsOf, lastTextOfRun, parseCallId } from "../../session/format/calls.js";
import type { CallPart } from "../../session/format/content.js";
import type { Entry, EntryOf } from "../../session/format/events.js";
import type { Header, State } from "../../session/format/state.js";
import type { WritingServices } from "../log/writer.js";
import type { RunSetup } from "../resources/run-setup.js";
import { SessionResources } from "../resources/session-resources.js";
import { unknownSession } from "../services.js";
import type { Commit, ExclusiveSession, FixedCommit } from "../steps/step.js";

export class LeaseLost extends PerdureError {
  constructor() {
    super("unavailable", "Another process took the session over. Try again.");
  }
}

/** The last run that ended under this lease, which spares those who wait for it two reads. */
export interface LastRun {
  ending: EntryOf<"run_ended">;
  text: string;
}

/** The driver's copy of a session whose lease it holds. It follows the log, and writes commits under the lease. */
export class LeasedSession implements ExclusiveSession {
  readonly id: string;
  readonly resources: SessionResources;
  /** Notified when there may be something new to decide. */
  readonly wakeup = new Wakeup();
  readonly #services: WritingServices;
  readonly #epoch: number;
  readonly #wake: (session: string) => void;
  state: State;
  setup: RunSetup | undefined;
  justWoke: boolean;
  /** Another process asked for the session. */
  wanted = false;
  /** Set once another process may be running the session. */
  lost: LeaseLost | undefined;
  lastRun: LastRun | undefined;
  #exactReply: { seq: number; calls: CallPart[] } | undefined;
  #step = new AbortController();

  constructor(services: WritingServices, state: State, epoch: number, wake: (session: string) => void) {
    this.id = state.header.id;
    this.#services = services;
    this.#epoch = epoch;
    this.#wake = wake;
    this.state = state;
    this.justWoke = state.header.last !== null;
    this.resources = new SessionResources(services, this);
  }

  get header(): Header {
    return this.state.header;
  }

  get signal(): AbortSignal {
    return this.#step.signal;
  }

  exactCall(id: string): CallPart | undefined {
    const { reply, position } = parseCallId(id);
    return this.#exactReply?.seq === reply ? this.#exactReply.calls[position] : undefined;
  }

  async commit(commit: Commit): Promise<Entry[]> {
    const { events } = commit;
    for (;;) {
      const stored = await (typeof events === "function"
        ? this.tryCommit({ ...commit, events: events(this.state) }, this.header.head)
        : this.tryCommit({ ...commit, events }));
      if (stored) return stored;
    }
  }

  /** Undefined when the log has moved past `ifHead`, and nothing was written. */
  async tryCommit(commit: FixedCommit, ifHead?: number): Promise<Entry[] | undefined> {
    const stored = commit.events.length > 0 ? await this.#append(commit, ifHead) : [];
    if (!stored) return undefined;
    this.setup = commit.setup ?? this.setup;
    for (const session of commit.wake ?? []) this.#wake(session);
    if (!commit.next) return stored;
    const work = commit.next(stored, this).map(async (next) => this.commit(await next));
    for (const outcome of await Promise.allSettled(work)) if (outcome.status === "rejected") throw outcome.reason;
    return stored;
  }

  async #append({ events, also, create, syncsLate }: FixedCommit, ifHead?: number): Promise<Entry[] | undefined> {
    if (this.lost) throw this.lost;
    if (create) await this.#services.log.create(create);
    const appended = await this.#services.log.append(this.id, events, { also, ifHead, epoch: this.#epoch, syncsLate });
    if (appended.kind === "stale_lease") throw this.lose();
    if (appended.kind !== "appended") {
      await this.catchUp();
      return appended.kind === "duplicate" ? [] : undefined;
    }
    // What made every event moot may be another process's entry, without which the same step would be chosen again.
    if (appended.entries.length === 0) await this.catchUp();
    const reply = events.find((event) => event.type === "reply");
    const seq = appended.entries.find((entry) => entry.type === "reply")?.seq;
    if (reply && seq) this.#exactReply = { seq, calls: callsOf(reply.parts) };
    return appended.entries;
  }

  /** Only after a gap is there anything to wait for. */
  absorb(entries: readonly Entry[]): Promise<void> | void {
    return (entries[0]?.seq ?? 0) > this.header.head + 1 ? this.catchUp() : this.#fold(entries);
  }

  /** Takes in what others have appended. */
  async catchUp(): Promise<void> {
    const listed = await this.#services.store.get(this.id);
    if (!listed) throw unknownSession(this.id);
    if (listed.epoch !== this.#epoch) this.lose();
    const after = this.header.head;
    if (listed.header.head > after) this.#fold(await this.#services.store.read(this.id, { after }));
  }

  /** Stops the step under way. The driver then ends the session's processes, and writes nothing more. */
  lose(): LeaseLost {
    this.lost ??= new LeaseLost();
    this.interrupt("leaving");
    this.wakeup.notify();
    return this.lost;
  }

  /** Gives the next step a signal of its own. */
  beginStep(): void {
    if (!this.lost) this.#step = new AbortController();
  }

  interrupt(why: "cancelled" | "leaving"): void {
    this.#step.abort(why);
  }

  #fold(entries: readonly Entry[]): void {
    const before = this.header;
    for (const entry of entries) {
      if (entry.seq !== this.header.head + 1) continue;
      if (entry.type === "run_ended" && !this.header.run?.pieces)
        this.lastRun = { ending: entry, text: lastTextOfRun(this.state) };
      this.state = fold(this.state, entry);
      if (entry.type === "handover_requested") this.wanted = true;
      if (entry.type === "cancel_requested") this.interrupt("cancelled");
      if (entry.type === "woke") this.justWoke = false;
      if (entry.type === "task_ended") this.resources.endedTasks.delete(entry.name);
    }
    if (this.header.run?.stopping && !before.run?.stopping) this.interrupt("cancelled");
    this.wakeup.notify();
    this.#services.live.changed(this.id);
  }
}
