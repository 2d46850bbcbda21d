import { keyOf, type Projection, project } from "../../session/fold/projection.js";
import type { Entry, SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import { checkSameSession, keyToCheck } from "../append-rules.js";
import { checkEntry } from "../codec.js";
import { SEARCHED } from "../indexer.js";
import { logHolding, parentOf } from "../lineage.js";
import type { Appended, AppendOptions } from "../store.js";
import { type Additions, addRows, type PlannedAppend, seqOfKey } from "./append-rows.js";
import type { Connection } from "./connection.js";
import { inSegment, LAST_SEQ } from "./entry-rows.js";
import { maySyncLate } from "./late-syncs.js";
import { requireRecord } from "./records.js";
import { changing, movesIndexes, type SessionRow, type SessionRows } from "./session-rows.js";

export interface Plan {
  planned: PlannedAppend;
  entries: Entry[];
  /** The session's row once it is written. */
  row: SessionRow;
}

function additionsOf({ entries, records }: Projection): Additions {
  const keys: Additions["keys"] = [];
  for (const entry of entries) {
    const key = keyOf(entry);
    if (key !== undefined) keys.push({ key, seq: entry.seq });
  }
  const searched = entries.find(({ type }) => SEARCHED.has(type))?.seq;
  return { texts: entries.map(checkEntry), keys, records, searched };
}

/** Creates, appends to and deletes logs. Every method that writes runs inside the caller's transaction. */
export class LogWriter {
  constructor(
    private readonly connection: Connection,
    private readonly sessions: SessionRows,
    private readonly now: () => number,
  ) {}

  create(events: readonly SessionEvent[], from: Header | undefined): Header {
    const projection = project(from, events, this.now());
    const source = from && this.forkPoint(parentOf(events), from.head);
    addRows(this.connection, this.sessions.insert(projection.header, source), additionsOf(projection));
    return projection.header;
  }

  append(session: string, events: readonly SessionEvent[], options: AppendOptions = {}): Appended {
    requireRecord(this.connection, options.ifRecord);
    const row = this.sessions.require(session);
    const { epoch } = options;
    if (epoch !== undefined && (epoch !== row.epoch || row.holder === null)) return { kind: "stale_lease" };
    const appended = this.extend(row, events, options);
    if (appended.kind !== "appended") return appended;
    for (const other of options.also ?? []) {
      const otherRow = this.sessions.find(other.session);
      if (otherRow) this.extend(otherRow, other.events, { verbatim: options.verbatim });
    }
    return appended;
  }

  /**
   * Works out an append for the thread, on top of the plan `ahead` or of the last known row. Either may turn out wrong,
   * so it refuses nothing: it is undefined for all but a plain append to one log.
   */
  plan(session: string, events: readonly SessionEvent[], options: AppendOptions, ahead?: Plan): Plan | undefined {
    const row = ahead?.row ?? this.sessions.lastKnown(session);
    const { epoch, ifRecord, ifHead = row.header.head, also } = options;
    if (ifHead !== row.header.head || also?.length) return undefined;
    const projection = project(row.header, events, this.now(), options);
    const { header, entries } = projection;
    if (entries.length === 0 || header.id !== session || movesIndexes(row.header, header)) return undefined;
    const json = JSON.stringify(header);
    const [key, columns, syncsLate] = [keyToCheck(events, options), changing(header, json), maySyncLate(options)];
    const planned = {
      log: row.log,
      before: row.json,
      follows: ahead !== undefined,
      epoch,
      ifRecord,
      key,
      columns,
      syncsLate,
      ...additionsOf(projection),
    };
    return { planned, entries, row: { ...row, header, json } };
  }

  /** The outcome of a plan that the thread has written. */
  written({ entries, row }: Plan): Appended {
    this.sessions.remember(row);
    return { kind: "appended", entries, header: row.header };
  }

  delete(session: string): void {
    // Uses only the log's number, so that a session with a damaged header can still be deleted.
    const { log } = this.sessions.lineage(session).at(-1) ?? {};
    this.connection.sql("DELETE FROM used_keys WHERE log = ?").run(log);
    this.connection.sql("DELETE FROM records WHERE log = ?").run(log);
    this.connection
      .sql(
        `UPDATE sessions SET id = NULL, name = NULL, spawner = NULL, holder = NULL, project = NULL, due_at = NULL,
           working = 0, scheduled = 0, header = '' WHERE log = ?`,
      )
      .run(log);
    this.sessions.forget(session);
    for (let next = log; next !== undefined; ) next = this.prune(next);
  }

  private forkPoint(parent: string, at: number): { log: number; at: number } {
    return { log: logHolding(this.sessions.lineage(parent), at, parent), at };
  }

  private extend(row: SessionRow, events: readonly SessionEvent[], options: AppendOptions): Appended {
    const seq = seqOfKey(this.connection, row.log, keyToCheck(events, options));
    if (seq !== undefined) return { kind: "duplicate", seq };
    if (options.ifHead !== undefined && options.ifHead !== row.header.head) return { kind: "head_moved" };
    const projection = project(row.header, events, this.now(), options);
    const { header, entries } = projection;
    checkSameSession(row.header.id, header);
    addRows(this.connection, row.log, additionsOf(projection));
    if (entries.length > 0) this.sessions.update(row, header);
    return { kind: "appended", entries, header };
  }

  /** Cuts a deleted session's log back to what forks inherit. When nothing is left, returns the log it pointed at. */
  private prune(log: number): number | undefined {
    const row = this.connection
      .sql<{ source: number | null; kept: number | null }>(
        `SELECT source, (SELECT max(source_at) FROM sessions WHERE source = @log) AS kept
         FROM sessions WHERE log = @log AND id IS NULL`,
      )
      .get({ log });
    if (!row) return undefined;
    const unneeded = { log, after: row.kept ?? 0, through: LAST_SEQ };
    this.connection.sql(`DELETE FROM entries WHERE ${inSegment("place")}`).run(unneeded);
    this.connection.sql(`DELETE FROM terms WHERE ${inSegment("rowid")}`).run(unneeded);
    this.connection.sql("DELETE FROM unindexed WHERE log = @log AND after >= @after").run(unneeded);
    if (row.kept !== null) {
      this.connection.sql("UPDATE sessions SET head = ? WHERE log = ?").run(row.kept, log);
      return undefined;
    }
    this.connection.sql("DELETE FROM sessions WHERE log = ?").run(log);
    return row.source ?? undefined;
  }
}
