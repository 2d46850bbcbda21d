import { parseCallId } from "../../session/format/calls.js";
import type { Entry, EntryOf } from "../../session/format/events.js";
import type { Uses } from "../services.js";
import type { SessionView } from "../steps/step.js";

const TYPES = ["step_started", "step_finished", "wait_ended", "round_ended"] as const;
/** The first page is small, since in a loop all but the last few entries are passed over. */
const [FIRST_PAGE, LARGEST_PAGE] = [32, 1024];

type JournalEntry = EntryOf<(typeof TYPES)[number]>;
export type Ending = Exclude<JournalEntry, { type: "step_started" }>;
type Range = EntryOf<"round_ended">["forgets"];

export function roundName(loop: string, round: number): string {
  return `${loop}/${round}`;
}

export function nameOf(entry: JournalEntry): string {
  return entry.type === "round_ended" ? roundName(entry.name, entry.round) : entry.name;
}

/** What the log holds of one call's steps and waits, apart from those in rounds that have ended. */
export class Journal {
  readonly started = new Set<string>();
  readonly endings = new Map<string, Ending>();
  /** By loop, its last round. */
  readonly rounds = new Map<string, EntryOf<"round_ended">>();
  readonly #order: { name: string; seq: number }[] = [];
  /** The position up to which the log has been read. */
  #head = 0;

  constructor(
    private readonly store: Uses<"store">["store"],
    private readonly session: SessionView,
    private readonly call: string,
  ) {}

  get isBehind(): boolean {
    return this.#head < this.session.header.head;
  }

  /** Takes in what the log has gained, and returns the new endings. `stored` spares a read when it comes next. */
  async follow(stored: readonly Entry[]): Promise<Ending[]> {
    const follows = stored[0]?.seq === this.#head + 1;
    const head = (follows && stored.at(-1)?.seq) || this.session.header.head;
    const entries = follows ? stored : await this.#read(head);
    this.#head = head;
    return entries.flatMap((entry) => (this.#isOwn(entry) ? this.#add(entry) : []));
  }

  /** Drops the loop's latest unbroken stretch of entries, and says where it lies, so that no later run reads it. */
  forget(loop: string): Range {
    for (let last = this.#order.at(-1); last?.name.startsWith(`${loop}/`); last = this.#order.at(-1)) {
      this.#order.pop();
      for (const index of [this.started, this.endings]) index.delete(last.name);
    }
    for (const inner of this.rounds.keys()) if (inner.startsWith(`${loop}/`)) this.rounds.delete(inner);
    return { after: this.#order.at(-1)?.seq ?? parseCallId(this.call).reply, through: this.#head };
  }

  #isOwn(entry: Entry): entry is JournalEntry {
    return TYPES.some((type) => type === entry.type) && "call" in entry && entry.call === this.call;
  }

  #add(entry: JournalEntry): Ending[] {
    const name = nameOf(entry);
    this.#order.push({ name, seq: entry.seq });
    if (entry.type === "step_started") this.started.add(name);
    if (entry.type === "step_started" || this.endings.has(name)) return [];
    if (entry.type === "round_ended") this.rounds.set(entry.name, entry);
    this.endings.set(name, entry);
    return [entry];
  }

  /** Reads backwards, so as to learn what is forgotten before coming to it. */
  async #read(head: number): Promise<Entry[]> {
    const after = this.#head || parseCallId(this.call).reply;
    const entries: Entry[] = [];
    const forgotten: Range[] = [];
    const rangeAt = (seq: number): Range | undefined =>
      forgotten.find((each) => each.after < seq && seq <= each.through);
    for (let before = head + 1, limit = FIRST_PAGE; before > after + 1; limit = Math.min(limit * 2, LARGEST_PAGE)) {
      const page = await this.store.read(this.session.id, { after, before, limit, newestFirst: true, types: TYPES });
      for (const entry of page) {
        if (!this.#isOwn(entry) || rangeAt(entry.seq)) continue;
        entries.push(entry);
        if (entry.type === "round_ended") forgotten.push(entry.forgets);
      }
      const last = page.at(-1)?.seq;
      if (last === undefined || page.length < limit) break;
      before = (rangeAt(last - 1)?.after ?? last - 1) + 1;
    }
    return entries.reverse();
  }
}
