import { closeSync, fdatasyncSync, openSync } from "node:fs";
import type { AppendOptions } from "../store.js";
import type { Connection } from "./connection.js";
import type { ThreadCommits } from "./thread-commits.js";

/** A model that answers sooner than this brings the next commit, whose sync covers these too. */
export const SYNC_AFTER_MS = 20;

export function maySyncLate(options: AppendOptions = {}): boolean {
  return options.syncsLate === true && options.epoch !== undefined && !options.also?.length;
}

/** Closing the file is safe, since SQLite keeps its locks on the other two. */
export function syncWal(connection: Connection): void {
  const database = connection.sql<string>("SELECT file FROM pragma_database_list").pluck().get();
  const wal = openSync(`${database}-wal`, "r");
  try {
    fdatasyncSync(wal);
  } finally {
    closeSync(wal);
  }
}

/**
 * Appends that are in the WAL, where they survive a kill, and are not synced yet. SQLite shows them to every process at
 * once, so whoever is about to give one out syncs the WAL first.
 */
export class LateSyncs {
  /** By session, the last entry that is not synced. */
  private readonly heads = new Map<string, number>();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly self: string,
    private readonly thread: ThreadCommits,
  ) {}

  /** Call it inside the transaction, so that no read comes between the commit and this. */
  written(session: string, head: number): void {
    // The timer counts from the oldest append that is not synced.
    if (this.heads.size === 0) this.timer?.refresh();
    this.heads.set(session, head);
    this.timer ??= setTimeout(() => this.settle(), SYNC_AFTER_MS).unref();
  }

  /** A synced commit has written entries up to `head`, and with them all that the WAL held before. */
  synced(session: string, head: number): void {
    if ((this.heads.get(session) ?? Infinity) <= head) this.heads.delete(session);
  }

  /** Call it after reading a session's row or entries. Only a session's holder appends late. */
  cover(session: string, holder: string | null): void {
    if (this.heads.has(session) || (holder !== null && (holder !== this.self || !this.thread.areSynced))) this.sync();
  }

  /** The same after reading from any number of sessions. */
  coverAll(): void {
    const others = "SELECT 1 FROM sessions WHERE holder < @self OR holder > @self LIMIT 1";
    if (this.isAnyLate || this.connection.sql(others).get({ self: this.self })) this.sync();
  }

  /** What fails here stays noted, and the next read or commit reports it. */
  async settle(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.isAnyLate) await this.connection.run(() => this.sync()).catch(() => undefined);
  }

  private get isAnyLate(): boolean {
    return this.heads.size > 0 || !this.thread.areSynced;
  }

  private sync(): void {
    this.thread.coveredBy(() => syncWal(this.connection));
    this.heads.clear();
  }
}
