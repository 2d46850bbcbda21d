import { join } from "node:path";
import { isDiskFull } from "../../base/errors.js";
import type { Records } from "../../base/records.js";
import type { Entry, EntryType, SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import type { Blobs } from "../blobs.js";
import { directoryBlobs } from "../directory-blobs.js";
import { databasePath, prepareHome } from "../home.js";
import { Indexer } from "../indexer.js";
import { lastBase } from "../lineage.js";
import { Reserve } from "../reserve.js";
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
import { AppendThread } from "./append-thread.js";
import { ownersCandidates, sessionsCandidates, sessionsWith } from "./candidates.js";
import { Connection } from "./connection.js";
import { readEntries, scanEntries } from "./entry-rows.js";
import { Holders } from "./holders.js";
import { indexTables, unindexed } from "./index-tables.js";
import { LateSyncs, maySyncLate } from "./late-syncs.js";
import { LogWriter } from "./log-writer.js";
import { dueSessions, listSessions, resolveSession, sessionIds } from "./queries.js";
import { requireRecord, sqliteRecords } from "./records.js";
import { SessionRows } from "./session-rows.js";
import { vacuum } from "./vacuum.js";
import { Watchers } from "./watchers.js";

export interface SqliteOptions {
  /** Where long outputs are read from for the search index. The default is `<home>/blobs`. */
  blobs?: Blobs;
  now?: () => number;
  reserve?: Reserve;
  warn?: (message: string) => void;
}

export async function openSqliteStore(home: string, options: SqliteOptions = {}): Promise<Store> {
  prepareHome(home);
  const { reserve = new Reserve(home), now = () => Date.now(), warn } = options;
  const thread = new AppendThread(databasePath(home));
  const inTurn = (commit: () => Promise<void>): Promise<void> => thread.pausedFor(commit);
  // Even a reader needs room for the WAL's index.
  const connection = await reserve.use(() => Connection.open(databasePath(home), { reserve, warn, inTurn }));
  return new SqliteStore(connection, thread, home, { ...options, reserve, now });
}

class SqliteStore implements Store {
  readonly records: Records;
  private readonly blobs: Blobs;
  private readonly sessions: SessionRows;
  private readonly writer: LogWriter;
  private readonly holders: Holders;
  private readonly lateSyncs: LateSyncs;
  private readonly indexer: Indexer;
  private readonly watchers: Watchers;
  private readonly reserve: Reserve;
  private readonly warn: SqliteOptions["warn"];

  constructor(
    private readonly connection: Connection,
    private readonly thread: AppendThread,
    home: string,
    options: SqliteOptions & { reserve: Reserve; now: () => number },
  ) {
    this.reserve = options.reserve;
    this.warn = options.warn;
    this.blobs = options.blobs ?? directoryBlobs(join(home, "blobs"));
    this.sessions = new SessionRows(connection);
    this.records = sqliteRecords(connection, (session) => this.sessions.require(session).log);
    this.writer = new LogWriter(connection, this.sessions, options.now);
    this.holders = new Holders(home);
    this.lateSyncs = new LateSyncs(connection, this.holders.self, thread.commits);
    this.indexer = new Indexer(indexTables(connection), this.blobs);
    this.watchers = new Watchers(connection, thread);
  }

  async create(events: readonly SessionEvent[], from?: Header, options: WriteOptions = {}): Promise<Header> {
    const header = await this.connection.write(() => {
      requireRecord(this.connection, options.ifRecord);
      return this.writer.create(events, from);
    });
    this.watchers.announce(header.id);
    return header;
  }

  async append(session: string, events: readonly SessionEvent[], options: AppendOptions = {}): Promise<Appended> {
    const isLate = maySyncLate(options);
    const write = (): Appended => {
      const written = this.writer.append(session, events, options);
      if (isLate && written.kind === "appended") this.lateSyncs.written(session, written.header.head);
      return written;
    };
    const appended = await this.thread.append(session, {
      plan: (ahead) => this.writer.plan(session, events, options, ahead),
      written: (plan) => this.writer.written(plan),
      here: () => this.connection.write(write, !isLate),
    });
    if (appended.kind !== "appended") return appended;
    const last = appended.entries.at(-1);
    if (last && !isLate) this.lateSyncs.synced(session, last.seq);
    this.indexer.noteAppend();
    if (last) this.watchers.announce(session, last.seq);
    for (const other of options.also ?? []) this.watchers.announce(other.session);
    return appended;
  }

  read(session: string, range: ReadRange = {}): Promise<Entry[]> {
    return this.connection.read(() => {
      const entries = readEntries(this.connection, session, this.sessions.lineage(session), range);
      if (entries.length > 0) this.lateSyncs.cover(session, this.sessions.holderOf(session));
      return entries;
    });
  }

  baseAt(session: string, seq: number): Promise<number> {
    return this.connection.read(() => {
      const { base } = this.sessions.require(session).header;
      if (base <= seq) return base;
      return readEntries(this.connection, session, this.sessions.lineage(session), lastBase(seq))[0]?.seq ?? 1;
    });
  }

  get(session: string): Promise<Listed | undefined> {
    return this.connection.run(() => {
      const row = this.sessions.find(session);
      if (!row) return undefined;
      const { header, holder, epoch } = row;
      this.lateSyncs.cover(session, holder);
      if (holder === null) return { header, held: false };
      const process = this.holders.describe(holder);
      return { header, held: process !== undefined, epoch, heldBy: holder === this.holders.self ? undefined : process };
    });
  }

  resolve(owner: string, ref: string): Promise<string[]> {
    return this.connection.read(() => resolveSession(this.connection, owner, ref));
  }

  list(query: ListQuery): Promise<{ sessions: Listed[]; next: string | null }> {
    return this.onceSynced(this.connection.run(() => listSessions(this.connection, this.holders, query)));
  }

  async search(query: SearchQuery): Promise<Hit[]> {
    const { within } = query;
    const behind = await unindexed(this.connection);
    if ("owner" in within) {
      await this.catchUp(behind.filter(({ owner }) => owner === within.owner));
      return this.onceSynced(search(query, ownersCandidates(this.connection, within.owner), this.blobs));
    }
    const lineage = await this.connection.read(() => this.sessions.lineage(within.session));
    await this.catchUp(behind.filter(({ log }) => lineage.some((segment) => segment.log === log)));
    return this.onceSynced(search(query, sessionsCandidates(this.connection, within.session, lineage), this.blobs));
  }

  async sessionsWith(owner: string, text: string): Promise<string[]> {
    await this.catchUp((await unindexed(this.connection)).filter((behind) => behind.owner === owner));
    return sessionsToSearch(text, (terms) => this.connection.read(() => sessionsWith(this.connection, owner, terms)));
  }

  ids(owner: string): Promise<string[]> {
    return this.connection.read(() => sessionIds(this.connection, owner));
  }

  async delete(session: string): Promise<void> {
    await this.reserve.use(() => this.connection.erase(() => this.writer.delete(session)));
    this.watchers.announce(session);
  }

  async claim(session: string): Promise<Lease | undefined> {
    // A power cut ends every lease, so a claim needs no sync.
    const lease = await this.connection.write(() => {
      const { log, epoch, holder, header } = this.sessions.require(session);
      const takenOver = holder !== null && holder !== this.holders.self;
      if (takenOver && this.holders.isAlive(holder)) return undefined;
      this.holders.enter();
      this.connection
        .sql("UPDATE sessions SET epoch = epoch + 1, holder = ? WHERE log = ?")
        .run(this.holders.self, log);
      return { epoch: epoch + 1, takenOver, header };
    }, false);
    if (lease) this.watchers.announce(session);
    return lease;
  }

  async release(session: string, epoch: number): Promise<void> {
    const statement = "UPDATE sessions SET holder = NULL WHERE id = ? AND epoch = ?";
    const { changes } = await this.reserve.use(() =>
      this.connection.write(() => this.connection.sql(statement).run(session, epoch)),
    );
    this.sessions.forget(session);
    if (changes > 0) this.watchers.announce(session);
  }

  processId(): Promise<string> {
    return this.connection.run(() => {
      this.holders.enter();
      return this.holders.self;
    });
  }

  describeProcess(id: string): Promise<string | undefined> {
    return this.connection.run(() => this.holders.describe(id));
  }

  due(now: number): Promise<{ sessions: string[]; nextAt: number | null }> {
    return this.connection.read(() => dueSessions(this.connection, this.holders, now));
  }

  watch(listener: (session: string | null, head?: number) => void): () => void {
    return this.watchers.add(listener);
  }

  scan(types: readonly EntryType[]): AsyncIterable<Entry[]> {
    return scanEntries(this.connection, types);
  }

  vacuum(): Promise<void> {
    return this.reserve.use(() => vacuum(this.connection));
  }

  async close(): Promise<void> {
    this.indexer.stop();
    this.watchers.stop();
    await this.thread.close();
    await this.lateSyncs.settle();
    // Closing moves the WAL into the database, which may have to grow first.
    await this.reserve.use(() => this.connection.close());
    this.holders.leave();
  }

  private async onceSynced<T>(reading: Promise<T>): Promise<T> {
    const found = await reading;
    await this.connection.run(() => this.lateSyncs.coverAll());
    return found;
  }

  private async catchUp(logs: Parameters<Indexer["catchUp"]>[0]): Promise<void> {
    await this.indexer.catchUp(logs).catch((error: unknown) => {
      if (!isDiskFull(error)) throw error;
      this.warn?.("The disk is full, so the latest entries are not in the search index yet.");
    });
  }
}
