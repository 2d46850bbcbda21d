import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { hasCode } from "../../base/errors.js";
import { Lock } from "../../base/lock.js";
import { storeClosed } from "../errors.js";
import { explain, lostRace, placeOf } from "./errors.js";

export interface Sql {
  rows<Row>(text: string, values?: readonly unknown[]): Promise<Row[]>;
  /** For a frequent statement whose best plan does not depend on its values. It is planned once a connection. */
  prepared<Row>(text: string, values: readonly unknown[]): Promise<Row[]>;
}

export interface Transaction extends Sql {
  readonly client: pg.ClientBase;
}

const POOL_SIZE = 10;
const CONNECT_MS = 5000;
/** A server that vanishes without closing its sockets would otherwise be waited on for a quarter of an hour. */
const ANSWER_MS = 30_000;
const SHORTEST_IDLE_TRANSACTION_MS = 1000;
const RETRY_MS = 100;
const MOST_RACES = 5;

/** `text` refuses NUL. This spelling keeps strings distinct, in byte order, and prefixes as prefixes. */
export function escapeText(text: string): string {
  return text.replaceAll("\x01", "\x01\x02").replaceAll("\0", "\x01\x01");
}

export function unescapeText(text: string): string {
  return text.replaceAll("\x01\x01", "\0").replaceAll("\x01\x02", "\x01");
}

function escaped(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(escaped);
  return typeof value === "string" ? escapeText(value) : value;
}

const statementNames = new Map<string, string>();

function nameOf(text: string): string {
  if (!statementNames.has(text)) statementNames.set(text, `perdure_${statementNames.size}`);
  return statementNames.get(text) ?? "";
}

const BIGINT_AS_NUMBER = new pg.TypeOverrides();
BIGINT_AS_NUMBER.setTypeParser(pg.types.builtins.INT8, Number);

export function ignore(): void {}

/** One database: its pool, its transactions, and its failures as errors for people. */
export class Database implements Sql {
  readonly place: string;
  readonly pool: pg.Pool;
  private readonly queues = new Lock();
  private readonly running = new Set<Promise<unknown>>();
  private closing = false;

  constructor(
    readonly url: string,
    readonly leaseMs: number,
  ) {
    this.place = placeOf(url);
    this.pool = this.newPool({ max: POOL_SIZE });
  }

  newPool(config: pg.PoolConfig): pg.Pool {
    // A process that is paused in a transaction loses its locks when it loses its leases.
    const idleMs = Math.ceil(Math.max(this.leaseMs, SHORTEST_IDLE_TRANSACTION_MS));
    const pool = new pg.Pool({
      connectionString: this.url,
      fallback_application_name: "perdure",
      connectionTimeoutMillis: CONNECT_MS,
      query_timeout: ANSWER_MS,
      keepAlive: true,
      allowExitOnIdle: true,
      onConnect: (client) =>
        // A broken connection also fails its queries, which report the error.
        client.on("error", ignore).query(
          `SET search_path = perdure; SET idle_in_transaction_session_timeout = ${idleMs};
           SET default_transaction_isolation = 'read committed'; SET jit = off;
           SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`,
        ),
      ...config,
    });
    return pool.on("error", ignore);
  }

  rows<Row>(text: string, values?: readonly unknown[]): Promise<Row[]> {
    return this.track(() => this.on(this.pool).rows<Row>(text, values));
  }

  prepared<Row>(text: string, values: readonly unknown[]): Promise<Row[]> {
    return this.track(() => this.on(this.pool).prepared<Row>(text, values));
  }

  on(client: pg.Pool | pg.ClientBase): Sql {
    const run = async <Row>(text: string, values: readonly unknown[] = [], name?: string): Promise<Row[]> => {
      const query = client.query({ text, name, values: values.map(escaped), types: BIGINT_AS_NUMBER });
      return (await this.explained(query)).rows;
    };
    return { rows: run, prepared: (text, values) => run(text, values, nameOf(text)) };
  }

  explained<T>(work: Promise<T>): Promise<T> {
    return work.catch((error: unknown) => Promise.reject(explain(error, this.place)));
  }

  /** Resolves once `work` is committed. After a deadlock, it is rolled back and run again. */
  write<T>(work: (sql: Transaction) => Promise<T>): Promise<T> {
    return this.track(() => this.transaction(work, 0));
  }

  /** Work that names the same `queue` runs in the order of the calls, and waits outside the pool. */
  inOrder<T>(queue: string, work: () => Promise<T>): Promise<T> {
    return this.track(() => this.queues.run(work, queue));
  }

  /**
   * `write`, for use inside `inOrder`. While the server is away, it is tried again until `deadline` on the monotonic
   * clock. A commit whose answer was lost is never repeated.
   */
  async transaction<T>(work: (sql: Transaction) => Promise<T>, deadline: number): Promise<T> {
    for (let races = 0; ; ) {
      const progress = { committing: false };
      try {
        return await this.attempt(work, progress);
      } catch (error) {
        if (lostRace(error) && ++races < MOST_RACES) continue;
        const away = hasCode(error, "unavailable") && !progress.committing;
        if (!away || this.closing || performance.now() > deadline) throw error;
        await sleep(RETRY_MS);
      }
    }
  }

  /** For work that may take hours. */
  async unhurried<T>(work: (pool: pg.Pool) => Promise<T>): Promise<T> {
    const pool = this.newPool({ max: 2, query_timeout: 0 });
    return this.explained(work(pool)).finally(() => pool.end());
  }

  /** Refuses new work and finishes what has begun. `last` then has the database to itself. */
  async close(last?: (sql: Sql) => Promise<unknown>): Promise<void> {
    this.closing = true;
    await Promise.allSettled(this.running);
    await last?.(this.on(this.pool)).catch(ignore);
    await this.pool.end();
  }

  private track<T>(work: () => Promise<T>): Promise<T> {
    if (this.closing) return Promise.reject(storeClosed());
    const running: Promise<T> = work().finally(() => this.running.delete(running));
    this.running.add(running);
    return running;
  }

  private async attempt<T>(work: (sql: Transaction) => Promise<T>, progress: { committing: boolean }): Promise<T> {
    const client = await this.explained(this.pool.connect());
    const sql = { ...this.on(client), client };
    let broken = false;
    try {
      await sql.rows("BEGIN");
      const result = await work(sql);
      progress.committing = true;
      await sql.rows("COMMIT");
      return result;
    } catch (error) {
      broken = hasCode(error, "unavailable");
      broken ||= await sql.rows("ROLLBACK").then(
        () => false,
        () => true,
      );
      throw error;
    } finally {
      client.release(broken);
    }
  }
}
