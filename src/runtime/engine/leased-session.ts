import { PerdureError } from "../../base/errors.js";
import { Wakeup } from "../../base/wakeup.js";
import { fold } from "../../session/fold/fold.js";
import { lastTextOfRun } from "../../session/format/calls.js";
import type { Entry, EntryOf, SessionEvent } from "../../session/format/events.js";
import type { Header, State } from "../../session/format/state.js";
import type { AppendOptions } from "../../store/store.js";
import type { Kit } from "../resources/run-setup.js";
import { Resources } from "../resources/session-resources.js";
import { unknownSession } from "../services.js";
import type { Engine } from "./engine.js";

export class LeaseLost extends PerdureError {
  constructor() {
    super("unavailable", "Another process took the session over. Try again.");
  }
}

/** Why a step was told to stop. */
export type Interruption = "cancelled" | "leaving";

/** A session whose lease this process holds: its state in memory, and what it has open. */
export class HeldSession {
  readonly engine: Engine;
  readonly id: string;
  readonly epoch: number;
  readonly resources: Resources;
  /** Rings when there may be something new to decide. */
  readonly wakeup = new Wakeup();
  state: State;
  kit: Kit | undefined;
  /** Whether the last checkpoint is known to match the files. A person may edit them whenever the session rests. */
  checkpointed = false;
  /** The next reply is the first since the session slept. */
  justWoke: boolean;
  /** It must sleep after the current step: the runtime is closing, or another process asked for it. */
  leaving = false;
  /** Set once another process may be running the session. */
  lost: LeaseLost | undefined;
  /** The last run that ended while it was held, which spares those who wait for it two reads. */
  lastRun: { ending: EntryOf<"run_ended">; text: string } | undefined;
  #step = new AbortController();

  constructor(engine: Engine, state: State, epoch: number) {
    this.engine = engine;
    this.id = state.header.id;
    this.epoch = epoch;
    this.state = state;
    this.justWoke = state.header.last !== null;
    this.resources = new Resources(this);
  }

  get header(): Header {
    return this.state.header;
  }

  /** The entries as stored. They are fewer than the events when some were moot, and none when `ifHead` failed. */
  async append(
    events: readonly SessionEvent[],
    options: Pick<AppendOptions, "also" | "ifHead"> = {},
  ): Promise<Entry[]> {
    if (this.lost) throw this.lost;
    const appended = await this.engine.log.append(this.id, events, { ...options, epoch: this.epoch });
    if (appended.kind === "stale_lease") throw this.lose();
    if (appended.kind === "appended") return appended.entries;
    await this.catchUp();
    return [];
  }

  /** For an event that is computed from the whole state, which input may change at any moment. */
  async appendOnState(eventFor: (state: State) => SessionEvent): Promise<void> {
    while ((await this.append([eventFor(this.state)], { ifHead: this.header.head })).length === 0);
  }

  async absorb(entries: readonly Entry[]): Promise<void> {
    if ((entries[0]?.seq ?? 0) > this.header.head + 1) await this.catchUp();
    else this.#fold(entries);
  }

  /** Takes in what others have appended. */
  async catchUp(): Promise<void> {
    const listed = await this.engine.store.get(this.id);
    if (!listed) throw unknownSession(this.id);
    if (listed.epoch !== this.epoch) this.lose();
    const after = this.header.head;
    if (listed.header.head > after) this.#fold(await this.engine.store.read(this.id, { after }));
  }

  /** Stops the step under way. The driver then ends the session's processes, and writes nothing more. */
  lose(): LeaseLost {
    this.lost ??= new LeaseLost();
    this.interrupt("leaving");
    this.wakeup.notify();
    return this.lost;
  }

  /** The signal for the next step. */
  beginStep(): AbortSignal {
    if (!this.lost) this.#step = new AbortController();
    return this.#step.signal;
  }

  interrupt(why: Interruption): void {
    this.#step.abort(why);
  }

  #fold(entries: readonly Entry[]): void {
    const before = this.header;
    for (const entry of entries) {
      if (entry.seq !== this.header.head + 1) continue;
      if (entry.type === "run_ended") this.lastRun = { ending: entry, text: lastTextOfRun(this.state) };
      this.state = fold(this.state, entry);
      if (entry.type === "handover_requested") this.leaving = true;
    }
    if (this.header.run?.stopping && !before.run?.stopping) this.interrupt("cancelled");
    this.wakeup.notify();
    this.engine.live.changed(this.id);
  }
}
