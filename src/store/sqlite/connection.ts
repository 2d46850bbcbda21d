import { setTimeout as sleep } from "node:timers/promises";
import type BetterSqlite from "better-sqlite3";
import { newerFormat, storeClosed } from "../errors.js";
import { createPrivateFile } from "../home.js";
import { explain, isBusy } from "./errors.js";
import { openSqliteFile } from "./open-file.js";
import { MIGRATIONS, migrate } from "./schema.js";

/** SQLite's own wait for a lock stops the event loop, so it is short, and `patiently` does the rest. */
const BLOCKING_WAIT_MS = 10;
const RETRY_MS = 5;
const PATIENCE_MS = 60_000;

/** Runs `work` again while another process holds the lock that it needs. */
async function patiently<T>(path: string, work: () => T): Promise<T> {
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    try {
      return work();
    } catch (error) {
      if (!isBusy(error) || performance.now() > deadline) throw explain(error, path);
    }
    await sleep(Math.random() * RETRY_MS);
  }
}

interface Write {
  work(): unknown;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** One open database, with its prepared statements and its queue of writes. */
export class Connection {
  private readonly statements = new Map<string, BetterSqlite.Statement>();
  private queue: Write[] = [];
  private flushing: Promise<void> | undefined;
  private closing = false;

  private constructor(readonly db: BetterSqlite.Database) {}

  static open(path: string): Promise<Connection> {
    return patiently(path, () => {
      // SQLite gives the WAL the mode of the database.
      createPrivateFile(path);
      const db = openSqliteFile(path, { timeout: BLOCKING_WAIT_MS });
      try {
        db.exec(`PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
          PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4000; PRAGMA journal_size_limit = 8388608`);
        migrate(db);
        return new Connection(db);
      } catch (error) {
        db.close();
        throw error;
      }
    });
  }

  /** Prepared at first use, so that opening pays for nothing. */
  sql<Row = unknown>(text: string): BetterSqlite.Statement<unknown[], Row> {
    let statement = this.statements.get(text);
    if (!statement) {
      statement = this.db.prepare(text);
      this.statements.set(text, statement);
    }
    return statement as BetterSqlite.Statement<unknown[], Row>;
  }

  /** Runs `work` outside a transaction. */
  run<T>(work: () => T): Promise<T> {
    return patiently(this.db.name, () => {
      if (!this.db.open) throw storeClosed();
      return work();
    });
  }

  /** Runs `work` on one snapshot of the database. */
  read<T>(work: () => T): Promise<T> {
    return this.run(() => this.transaction("BEGIN", work));
  }

  /**
   * Resolves once `work` is synced to disk. Writes of one turn of the event loop share a commit, in order.
   * `work` may be rolled back and run again, so it must change nothing but the database.
   */
  write<T>(work: () => T): Promise<T> {
    if (this.closing) return Promise.reject(storeClosed());
    return new Promise<T>((resolve, reject) => {
      this.queue.push({ work, resolve, reject });
      this.flushing ??= this.flush();
    });
  }

  async close(): Promise<void> {
    this.closing = true;
    await this.flushing;
    this.db.close();
  }

  private async flush(): Promise<void> {
    while (this.queue.length > 0) {
      await new Promise(setImmediate);
      const writes = this.queue;
      this.queue = [];
      await this.commit(writes);
    }
    this.flushing = undefined;
  }

  /** A failed batch is split in half and retried until the failing write is alone, so no write needs a savepoint. */
  private async commit(writes: Write[]): Promise<void> {
    try {
      const results = await this.run(() =>
        this.transaction("BEGIN IMMEDIATE", () => {
          this.checkFormat();
          return writes.map(({ work }) => work());
        }),
      );
      for (const [index, write] of writes.entries()) write.resolve(results[index]);
    } catch (error) {
      if (writes.length === 1 || (error instanceof Error && isBusy(error.cause))) {
        for (const write of writes) write.reject(error);
        return;
      }
      await this.commit(writes.slice(0, writes.length >> 1));
      await this.commit(writes.slice(writes.length >> 1));
    }
  }

  /** A newer Perdure may have migrated the database since it was opened. */
  private checkFormat(): void {
    const format = this.sql<number>("PRAGMA user_version").pluck().get() ?? 0;
    if (format > MIGRATIONS.length) throw newerFormat(this.db.name, format, MIGRATIONS.length);
  }

  private transaction<T>(begin: string, work: () => T): T {
    this.sql(begin).run();
    try {
      const result = work();
      this.sql("COMMIT").run();
      return result;
    } finally {
      if (this.db.inTransaction) this.sql("ROLLBACK").run();
    }
  }
}
