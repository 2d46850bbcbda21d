import { isDeepStrictEqual } from "node:util";
import { PerdureError } from "../../base/errors.js";
import type { Entry } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import { decodeEntry, decodeHeader, encodeEntry } from "../codec.js";
import { damaged } from "../errors.js";
import type { Segment } from "../lineage.js";
import { columnsOf } from "../listing.js";
import type { RecordRow } from "../record-row.js";
import type { Connection } from "../sqlite/connection.js";
import { rowsOf as sqliteRows } from "../sqlite/entry-rows.js";
import type { Transaction } from "./database.js";
import { rowsOf } from "./entry-rows.js";
import type { PostgresStore } from "./index.js";
import { DERIVED, derivedFrom, explainConflict, hashOfKey, nodeOf } from "./log-writer.js";

export interface Copied {
  sessions: number;
  entries: number;
  records: number;
  /** Records that the cluster already had under the same key. It keeps its own. */
  recordsKept: number;
}

/** Changes an entry or a header on its way. The same value must give the same result. */
export type Adapt = <T extends Entry | Header>(value: T) => T;

interface SourceLog extends Segment {
  id: string | null;
  owner: string;
  source: number | null;
  header: string;
}

const BATCH = 200;

function differs(what: string): PerdureError {
  return new PerdureError("damaged", `The copy of ${what} differs from the original, so nothing was moved.`);
}

class HomeCopy {
  readonly copied: Copied = { sessions: 0, entries: 0, records: 0, recordsKept: 0 };
  /** A log's number in the cluster, by its number in the home. */
  private readonly numbers = new Map<number, number>();

  constructor(
    private readonly from: Connection,
    private readonly to: Transaction,
    private readonly store: PostgresStore,
    private readonly adapt: Adapt,
  ) {}

  /** In the order in which they were made, so that a fork's source is there before it. */
  async logs(): Promise<void> {
    const next = this.from.sql<SourceLog>(
      "SELECT log, id, owner, source, source_at AS after, head AS through, header FROM sessions WHERE log > ? ORDER BY log LIMIT 1",
    );
    for (let row = next.get(0); row; row = next.get(row.log)) {
      const log = await this.session(row);
      this.numbers.set(row.log, log);
      await this.entries(row, log);
      await this.keys(row, log);
    }
  }

  async records(): Promise<void> {
    const rows = this.from.sql<RecordRow & { kind: string; log: number | null }>("SELECT * FROM records");
    for (const { kind, key, version, log, value } of rows.iterate()) {
      const [stored] = await this.to.prepared<{ value: string }>(
        "INSERT INTO records VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING value",
        [kind, key, version, log && this.numbers.get(log), value],
      );
      if (stored && stored.value !== value) throw differs(`the record ${key}`);
      this.copied[stored ? "records" : "recordsKept"]++;
    }
  }

  private async session(row: SourceLog): Promise<number> {
    const header = row.id === null ? undefined : this.adapt(decodeHeader(row.header, row.id));
    const derived = header ? derivedFrom(header) : [null, null, null, row.through, null, 0, null, false, false, ""];
    const [stored] = await this.to
      .prepared<{ log: number; header: string }>(
        `INSERT INTO sessions (id, owner, source, source_at, ${DERIVED})
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) RETURNING log, header`,
        [row.id, row.owner, row.source && this.numbers.get(row.source), row.after, ...derived],
      )
      .catch((error: unknown) => (header ? explainConflict(error, header) : Promise.reject(error)));
    if (!stored || stored.header !== derived.at(-1)) throw differs(`the header of ${row.id}`);
    const { log } = stored;
    await this.to.prepared("INSERT INTO unindexed VALUES ($1, $2)", [log, row.after]);
    if (!header) return log;
    const { dueAt } = columnsOf(header);
    if (dueAt !== null) await this.store.queues.enqueue(this.to, { log, dueAt, node: nodeOf(header) });
    this.copied.sessions++;
    return log;
  }

  /** Each batch is read back as a node would read it, and compared. */
  private async entries(row: SourceLog, log: number): Promise<void> {
    const name = row.id ?? "a deleted session";
    for (let after = row.after; after < row.through; after += BATCH) {
      const segment = { log: row.log, after, through: Math.min(after + BATCH, row.through) };
      const entries = sqliteRows(this.from, segment, {}).map((each) => this.adapt(decodeEntry(each, name)));
      if (entries.length !== segment.through - after) throw damaged(`The log of ${name}`);
      const rows = entries.map(encodeEntry);
      await this.to.prepared(
        "INSERT INTO entries SELECT $1, * FROM unnest($2::bigint[], $3::float8[], $4::text[], $5::bytea[])",
        [log, ...(["seq", "at", "type", "body"] as const).map((column) => rows.map((each) => each[column]))],
      );
      const stored = (await rowsOf(this.to, { ...segment, log }, {})).map((each) => decodeEntry(each, name));
      if (!isDeepStrictEqual(stored, entries)) throw differs(`the log of ${name}`);
      this.copied.entries += entries.length;
    }
  }

  private async keys(row: SourceLog, log: number): Promise<void> {
    const keys = this.from
      .sql<{ key: string; seq: number }>("SELECT key, seq FROM used_keys WHERE log = ?")
      .all(row.log);
    await this.to.prepared("INSERT INTO used_keys SELECT $1, * FROM unnest($2::bytea[], $3::bigint[])", [
      log,
      keys.map(({ key }) => hashOfKey(key)),
      keys.map(({ seq }) => seq),
    ]);
  }
}

/** Adds every session and record of a SQLite database to the cluster, verified and all or nothing. */
export function copyHome(from: Connection, store: PostgresStore, adapt: Adapt): Promise<Copied> {
  return store.database.write(async (sql) => {
    await sql.rows("SET LOCAL idle_in_transaction_session_timeout = '10min'");
    const copy = new HomeCopy(from, sql, store, adapt);
    await copy.logs();
    await copy.records();
    return copy.copied;
  });
}
