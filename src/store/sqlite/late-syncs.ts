import { closeSync, fdatasyncSync, openSync } from "node:fs";
import type { Connection } from "./connection.js";

/** A model that answers sooner than this brings the next commit, whose sync covers these too. */
const SYNC_AFTER_MS = 20;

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
    if (this.heads.has(session) || (holder !== null && holder !== this.self)) this.sync();
  }

  /** The same after reading from any number of sessions. */
  coverAll(): void {
    const others = "SELECT 1 FROM sessions WHERE holder < @self OR holder > @self LIMIT 1";
    if (this.heads.size > 0 || this.connection.sql(others).get({ self: this.self })) this.sync();
  }

  /** What fails here stays noted, and the next read or commit reports it. */
  async settle(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.heads.size > 0) await this.connection.run(() => this.sync()).catch(() => undefined);
  }

  /** Closing the file is safe, since SQLite keeps its locks on the other two. */
  private sync(): void {
    const database = this.connection.sql<string>("SELECT file FROM pragma_database_list").pluck().get();
    const wal = openSync(`${database}-wal`, "r");
    try {
      fdatasyncSync(wal);
    } finally {
      closeSync(wal);
    }
    this.heads.clear();
  }
}
