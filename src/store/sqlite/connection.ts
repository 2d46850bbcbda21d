import { setTimeout as sleep } from "node:timers/promises";
import type BetterSqlite from "better-sqlite3";
import { isDiskFull } from "../../base/errors.js";
import { waitNotice } from "../../base/wait.js";
import { newerFormat, storeClosed } from "../errors.js";
import { createPrivateFile } from "../home.js";
import type { Reserve } from "../reserve.js";
import { explain, isBusy } from "./errors.js";
import { openSqliteFile } from "./open-file.js";
import { formatOf, MIGRATIONS, migrate, migrateWithin } from "./schema.js";

/** SQLite's own wait for a lock stops the event loop, so it is short, and `patiently` does the rest. */
const BLOCKING_WAIT_MS = 10;
const RETRY_MS = 5;
const PATIENCE_MS = 60_000;

// A sync costs less once the WAL has stopped growing, which an early checkpoint brings about.
const PRAGMAS = `PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
  PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4000; PRAGMA journal_size_limit = 8388608;
  PRAGMA wal_autocheckpoint = 250`;
/** Keeps the WAL's index in memory, and so keeps other processes out until this one closes. */
const ALONE = "PRAGMA locking_mode = EXCLUSIVE;";

interface Options {
  reserve?: Reserve;
  warn?: (message: string) => void;
  /** Makes each commit wait its turn with another connection of this process. */
  inTurn?: (commit: () => Promise<void>) => Promise<void>;
  /** Called just before a commit that will not be synced. */
  beforeLateCommit?: () => void;
}

/** Runs `work` again while another process holds the lock that it needs, or `makeRoom` finds room on a full disk. */
async function patiently<T>(path: string, work: () => T, warn: Options["warn"], makeRoom?: () => boolean): Promise<T> {
  const deadline = performance.now() + PATIENCE_MS;
  let waiting: ((what: string) => void) | undefined;
  for (;;) {
    try {
      return work();
    } catch (error) {
      const explained = explain(error, path);
      if (isDiskFull(explained) && makeRoom?.()) continue;
      if (!isBusy(error) || performance.now() > deadline) throw explained;
    }
    waiting ??= warn && waitNotice(warn);
    waiting?.(`another process to unlock ${path}`);
    await sleep(Math.random() * RETRY_MS);
  }
}

interface Write {
  work(): unknown;
  needsSync: boolean;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** One open database, with its prepared statements and its queue of writes. */
export class Connection {
  private readonly statements = new Map<string, BetterSqlite.Statement>();
  private readonly queue: Write[] = [];
  private flushing: Promise<void> | undefined;
  private closing = false;

  private constructor(
    readonly db: BetterSqlite.Database,
    private readonly options: Options,
  ) {}

  static open(path: string, options: Options = {}): Promise<Connection> {
    const openWith = (prepare: (db: BetterSqlite.Database) => void): Promise<Connection> => {
      const open = (): Connection => {
        // SQLite gives the WAL the mode of the database.
        createPrivateFile(path);
        const db = openSqliteFile(path, { timeout: BLOCKING_WAIT_MS });
        try {
          prepare(db);
          return new Connection(db, options);
        } catch (error) {
          db.close();
          throw error;
        }
      };
      return patiently(path, open, options.warn, () => options.reserve?.draw() ?? false);
    };
    // With no room and no reserve, as in a home from 0.1.0, it is opened to be read. The first write migrates it.
    const ifFull =
      (pragmas: string) =>
      (error: unknown): Promise<Connection> => {
        if (!isDiskFull(error)) throw error;
        return openWith((db) => {
          if (formatOf(db.exec(pragmas), MIGRATIONS.length) === 0) throw error;
        });
      };
    return openWith((db) => migrate(db.exec(PRAGMAS)))
      .catch(ifFull(PRAGMAS))
      .catch(ifFull(ALONE + PRAGMAS));
  }

  readonly drawOnReserve = (): boolean => this.options.reserve?.draw() ?? false;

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
  run<T>(work: () => T, makeRoom?: () => boolean): Promise<T> {
    const ifOpen = (): T => {
      if (!this.db.open) throw storeClosed();
      return work();
    };
    return patiently(this.db.name, ifOpen, this.options.warn, makeRoom);
  }

  /** Runs `work` on one snapshot of the database. */
  read<T>(work: () => T): Promise<T> {
    return this.run(() => this.transaction("BEGIN", work));
  }

  /**
   * Resolves once `work` is committed and, if it `needsSync`, synced. Writes of one turn of the event loop share a commit.
   * `work` may be rolled back and run again, so it must change nothing but the database.
   */
  write<T>(work: () => T, needsSync = true): Promise<T> {
    if (this.closing) return Promise.reject(storeClosed());
    return new Promise<T>((resolve, reject) => {
      this.queue.push({ work, needsSync, resolve, reject });
      this.flushing ??= this.flush();
    });
  }

  /** A `write` that deletes. Wiping sends every freed page through the WAL, so a full disk leaves that to `vacuum`. */
  async erase(work: () => void): Promise<void> {
    const unwiped = (): void => {
      this.db.pragma("secure_delete = FAST");
      try {
        this.writeNow(work);
      } finally {
        this.db.pragma("secure_delete = ON");
      }
    };
    await this.write(work).catch((error: unknown) => {
      if (!isDiskFull(error)) throw error;
      return this.run(unwiped, this.drawOnReserve).finally(() => this.emptyWal());
    });
  }

  /** Gives back the WAL's space, which a write that failed may have left large. */
  emptyWal(): void {
    try {
      this.db.pragma("wal_checkpoint(TRUNCATE)");
    } catch (error) {
      if (!isDiskFull(explain(error, this.db.name))) throw error;
    }
  }

  async close(): Promise<void> {
    this.closing = true;
    await this.flushing;
    this.db.close();
  }

  private async flush(): Promise<void> {
    while (this.queue.length > 0) {
      await new Promise(setImmediate);
      const commit = (): Promise<void> => this.commit(this.queue.splice(0));
      await (this.options.inTurn?.(commit) ?? commit());
    }
    this.flushing = undefined;
  }

  /** A failed batch is split in half and retried until the failing write is alone, so no write needs a savepoint. */
  private async commit(writes: Write[]): Promise<void> {
    try {
      const all = (): unknown[] => writes.map(({ work }) => work());
      const needsSync = writes.some((write) => write.needsSync);
      const results = await this.run(() => (needsSync ? this.writeNow(all) : this.writeLate(all)), this.drawOnReserve);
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

  private writeLate<T>(work: () => T): T {
    this.db.exec("PRAGMA synchronous = NORMAL");
    try {
      return this.writeNow(() => {
        const result = work();
        this.options.beforeLateCommit?.();
        return result;
      });
    } finally {
      this.db.exec("PRAGMA synchronous = FULL");
    }
  }

  private writeNow<T>(work: () => T): T {
    return this.transaction("BEGIN IMMEDIATE", () => {
      this.checkFormat();
      return work();
    });
  }

  /** A newer Perdure may have migrated the database since it was opened, or a full disk may have put that off. */
  private checkFormat(): void {
    const format = this.sql<number>("PRAGMA user_version").pluck().get() ?? 0;
    if (format > MIGRATIONS.length) throw newerFormat(this.db.name, format, MIGRATIONS.length);
    if (format < MIGRATIONS.length) migrateWithin(this.db);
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
