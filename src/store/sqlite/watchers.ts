import type { AppendThread } from "./append-thread.js";
import type { Connection } from "./connection.js";

type Listener = (session: string | null, head?: number) => void;

const POLL_MS = 40;
/** The append thread's commits look like another process's, and each such change has every listener read again. */
const POLLS_SKIPPED_IN_A_CROWD = 10;

/** Changes by this process are announced. Those of others show in `data_version`, which costs no disk read. */
export class Watchers {
  private readonly listeners = new Set<{ listener: Listener }>();
  private timer: NodeJS.Timeout | undefined;
  private version: number | undefined;
  private skipped = 0;

  constructor(
    private readonly connection: Connection,
    private readonly thread: AppendThread,
  ) {}

  add(listener: Listener): () => void {
    const item = { listener };
    this.listeners.add(item);
    if (!this.timer && this.connection.db.open) {
      this.version = this.readVersion();
      this.timer = setInterval(() => this.poll(), POLL_MS).unref();
    }
    return () => {
      this.listeners.delete(item);
      if (this.listeners.size === 0) this.stop();
    };
  }

  /** Calls listeners in a task of their own, so that a listener's bug can't make a stored write look failed. */
  announce(session: string | null, head?: number): void {
    if (this.listeners.size === 0) return;
    queueMicrotask(() => {
      for (const { listener } of this.listeners) listener(session, head);
    });
  }

  stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private poll(): void {
    if (this.thread.isInUse && this.skipped++ < POLLS_SKIPPED_IN_A_CROWD) return;
    this.skipped = 0;
    const version = this.readVersion();
    if (version === this.version) return;
    this.version = version;
    this.announce(null);
  }

  /** A failure counts as a change: listeners then read, and meet the error where it can be reported. */
  private readVersion(): number | undefined {
    try {
      return this.connection.sql<number>("PRAGMA data_version").pluck().get();
    } catch {
      return undefined;
    }
  }
}
