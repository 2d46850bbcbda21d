import type { Records } from "../../base/records.js";
import type { Entry, EntryType, SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import type { Blobs } from "../blobs.js";
import { noSession } from "../errors.js";
import { Indexer } from "../indexer.js";
import { lastBase } from "../lineage.js";
import { search, sessionsToSearch } from "../search.js";
import type {
  Appended,
  AppendOptions,
  Hit,
  Lease,
  Listed,
  ListQuery,
  ReadRange,
  SearchQuery,
  Store,
  WriteOptions,
} from "../store.js";
import { Appender } from "./appender.js";
import { ownersCandidates, sessionsCandidates, sessionsWith } from "./candidates.js";
import { Database, ignore } from "./database.js";
import { lineageOf, readEntries, scanEntries } from "./entry-rows.js";
import { Heartbeat } from "./heartbeat.js";
import { indexTables, unindexed } from "./index-tables.js";
import { Leases } from "./leases.js";
import { LogWriter } from "./log-writer.js";
import { Notices } from "./notices.js";
import { refuseTransactionPooler } from "./pooler.js";
import { describeProcess, dueSessions, listSessions, resolveSession, sessionIds } from "./queries.js";
import { Queues } from "./queues.js";
import { lockRecord, postgresRecords } from "./records.js";
import { MIGRATIONS, migrate } from "./schema.js";
import { SessionRows } from "./session-rows.js";

export interface PostgresOptions {
  /** Where long outputs are read from for the search index. */
  blobs: Blobs;
  leaseMs: number;
  now?: () => number;
  warn?: (message: string) => void;
}

export async function openPostgresStore(url: string, options: PostgresOptions): Promise<PostgresStore> {
  const database = new Database(url, options.leaseMs);
  const store = new PostgresStore(database, await Queues.open(database), options);
  try {
    await refuseTransactionPooler(database);
    await migrate(database, MIGRATIONS, options.warn);
    await store.heartbeat.start();
    return store;
  } catch (error) {
    await store.heartbeat.stop();
    await database.close();
    throw error;
  }
}

export class PostgresStore implements Store {
  readonly records: Records;
  readonly notices: Notices;
  readonly heartbeat: Heartbeat;
  readonly leases: Leases;
  readonly rows: SessionRows;
  private readonly appender: Appender;
  private readonly blobs: Blobs;
  private readonly writer: LogWriter;
  private readonly indexer: Indexer;
  private closed: Promise<void> | undefined;

  constructor(
    readonly database: Database,
    readonly queues: Queues,
    options: PostgresOptions,
  ) {
    this.blobs = options.blobs;
    this.records = postgresRecords(database);
    this.notices = new Notices(database);
    this.heartbeat = new Heartbeat(database, this.notices, options.warn ?? ignore);
    this.leases = new Leases(database, this.notices, this.heartbeat, queues);
    const now = options.now ?? ((): number => Date.now());
    this.writer = new LogWriter(queues, this.notices, now);
    this.rows = new SessionRows(database, this.notices.self);
    this.appender = new Appender(database, this.rows, this.writer, this.notices, now);
    // After a lost connection, the server may be a replica with a shorter past.
    this.watch((session) => session === null && this.rows.forget(null));
    this.indexer = new Indexer(indexTables(database, this.writer.grown), this.blobs);
  }

  async create(events: readonly SessionEvent[], from?: Header, options: WriteOptions = {}): Promise<Header> {
    const header = await this.database.write(async (sql) => {
      await lockRecord(sql, options.ifRecord);
      return this.writer.create(sql, events, from);
    });
    this.notices.announce(header.id);
    return header;
  }

  async append(session: string, events: readonly SessionEvent[], options: AppendOptions = {}): Promise<Appended> {
    const appended = await this.appender.append(session, events, options);
    if (appended.kind === "appended") this.indexer.noteAppend();
    return appended;
  }

  read(session: string, range: ReadRange = {}): Promise<Entry[]> {
    return readEntries(this.database, session, range);
  }

  async baseAt(session: string, seq: number): Promise<number> {
    const listed = await this.get(session);
    if (!listed) throw noSession(session);
    if (listed.header.base <= seq) return listed.header.base;
    return (await this.read(session, lastBase(seq)))[0]?.seq ?? 1;
  }

  get(session: string): Promise<Listed | undefined> {
    return this.rows.get(session);
  }

  resolve(owner: string, ref: string): Promise<string[]> {
    return resolveSession(this.database, owner, ref);
  }

  list(query: ListQuery): Promise<{ sessions: Listed[]; next: string | null }> {
    return listSessions(this.database, query);
  }

  async search(query: SearchQuery): Promise<Hit[]> {
    const { database } = this;
    const { within } = query;
    if ("owner" in within) {
      await this.indexer.catchUp(await unindexed(database, within));
      return search(query, ownersCandidates(database, within.owner), this.blobs);
    }
    const lineage = await lineageOf(database, within.session);
    await this.indexer.catchUp(await unindexed(database, { logs: lineage.map(({ log }) => log) }));
    return search(query, sessionsCandidates(database, within.session, lineage), this.blobs);
  }

  async sessionsWith(owner: string, text: string): Promise<string[]> {
    await this.indexer.catchUp(await unindexed(this.database, { owner }));
    return sessionsToSearch(text, (terms) => sessionsWith(this.database, owner, terms));
  }

  ids(owner: string): Promise<string[]> {
    return sessionIds(this.database, owner);
  }

  async delete(session: string): Promise<void> {
    await this.database.write((sql) => this.writer.delete(sql, session));
    this.rows.forget(session);
    this.notices.announce(session);
  }

  claim(session: string): Promise<Lease | undefined> {
    return this.leases.claim(session);
  }

  release(session: string, epoch: number): Promise<void> {
    this.rows.forget(session);
    return this.leases.release(session, epoch);
  }

  async processId(): Promise<string> {
    return this.notices.self;
  }

  describeProcess(id: string): Promise<string | undefined> {
    return describeProcess(this.database, id);
  }

  due(now: number): Promise<{ sessions: string[]; nextAt: number | null }> {
    return dueSessions(this.database, now);
  }

  watch(listener: (session: string | null, head?: number) => void): () => void {
    this.notices.events.on("changed", listener);
    return () => void this.notices.events.off("changed", listener);
  }

  scan(types: readonly EntryType[]): AsyncIterable<Entry[]> {
    return scanEntries(this.database, types);
  }

  /** Not `VACUUM FULL`, which would stop every node for as long as it takes. */
  async vacuum(): Promise<void> {
    await this.database.unhurried((pool) =>
      pool.query("VACUUM sessions, entries, used_keys, records, terms, unindexed"),
    );
  }

  close(): Promise<void> {
    this.indexer.stop();
    this.notices.stop();
    this.closed ??= this.database.close(async (sql) => {
      await this.heartbeat.stop();
      await sql.rows("UPDATE holders SET expires_at = '-infinity' WHERE id = $1", [this.notices.self]);
    });
    return this.closed;
  }
}
