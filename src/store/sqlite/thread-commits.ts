const COMMITS = 0;
const SYNCED = 1;

/** Whether the append thread has commits that are not synced, in memory that it shares with the event loop. */
export class ThreadCommits {
  /** `COMMITS` is odd while one is under way, which a reader may already see and a sync may still miss. */
  private readonly counts: Int32Array;

  constructor(readonly memory: SharedArrayBuffer = new SharedArrayBuffer(8)) {
    this.counts = new Int32Array(memory);
  }

  get areSynced(): boolean {
    return Atomics.load(this.counts, COMMITS) === Atomics.load(this.counts, SYNCED);
  }

  begin(): void {
    Atomics.or(this.counts, COMMITS, 1);
  }

  end(): void {
    Atomics.add(this.counts, COMMITS, Atomics.load(this.counts, COMMITS) & 1);
  }

  /** Notes that `sync` has covered those that had ended when it began. */
  coveredBy(sync: () => void): void {
    const ended = Atomics.load(this.counts, COMMITS) & ~1;
    sync();
    Atomics.store(this.counts, SYNCED, ended);
  }
}
