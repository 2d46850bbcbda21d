import { isDeepStrictEqual } from "node:util";
import { tryParseJson } from "../../base/json.js";
import { firstHeader, foldHeader } from "../../session/fold/header.js";
import { keyOf, OUTBOX, type RecordChange, recordChanges } from "../../session/fold/projection.js";
import { waitRecords } from "../../session/fold/waits.js";
import type { Entry } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import { decodeEntry } from "../../store/codec.js";
import { damaged } from "../../store/errors.js";
import { columnsOf } from "../../store/listing.js";
import { Connection } from "../../store/sqlite/connection.js";
import { LAST_SEQ, rowsOf } from "../../store/sqlite/entry-rows.js";
import { applyChange } from "../../store/sqlite/records.js";
import { changing, SessionRows } from "../../store/sqlite/session-rows.js";

// What the SQLite store derives from a log, worked out again from the log alone.

const COLUMNS = "owner, name, spawner, head, project, updated_at, due_at, working, scheduled, header";

export interface Derived {
  log: number;
  header: Header;
  keys: Map<string, number>;
  outbox: Map<string, RecordChange>;
}

export async function withConnection<T>(path: string, use: (connection: Connection) => Promise<T>): Promise<T> {
  const connection = await Connection.open(path);
  return use(connection).finally(() => connection.close());
}

export function foldNext(header: Header | undefined, entry: Entry, session: string): Header {
  if (entry.seq === 1 && entry.type === "created") return firstHeader(entry);
  if (!header || entry.seq !== header.head + 1) throw damaged(`The log of ${session}`);
  return foldHeader(header, entry);
}

export function isSameHeader(json: string, header: Header): boolean {
  return isDeepStrictEqual(tryParseJson(json), JSON.parse(JSON.stringify(header)));
}

export function sessionIds(connection: Connection): string[] {
  return connection.sql<string>("SELECT id FROM sessions WHERE id IS NOT NULL ORDER BY log").pluck().all();
}

export function exists(connection: Connection, session: string): boolean {
  return connection.sql("SELECT 1 FROM sessions WHERE id = ?").get(session) !== undefined;
}

/** Call it inside a transaction. Throws `damaged` when the log is not whole. */
export function derive(connection: Connection, session: string, visit?: (entry: Entry) => void): Derived {
  const lineage = new SessionRows(connection).lineage(session);
  const own = lineage.at(-1);
  const [keys, outbox] = [new Map<string, number>(), new Map<string, RecordChange>()];
  let header: Header | undefined;
  for (const segment of lineage) {
    const through = segment === own ? LAST_SEQ : segment.through;
    const next = (): ReturnType<typeof rowsOf> =>
      rowsOf(connection, { log: segment.log, after: header?.head ?? 0, through }, { limit: 200 });
    for (let rows = next(); rows.length > 0; rows = next()) {
      for (const row of rows) {
        const entry = decodeEntry(row, session);
        header = foldNext(header, entry, session);
        visit?.(entry);
        if (segment !== own) continue;
        const key = keyOf(entry);
        if (key !== undefined && !keys.has(key)) keys.set(key, entry.seq);
        for (const change of recordChanges(header, entry)) {
          if (change.op === "put") outbox.set(change.key, change);
          else outbox.delete(change.key);
        }
      }
    }
  }
  // A head past the last entry is the only sign that the end of a log is gone.
  const stored = connection
    .sql<{ head: unknown }>(
      "SELECT iif(json_valid(header), header ->> 'head', head) AS head FROM sessions WHERE id = ?",
    )
    .get(session);
  if (!own || header?.id !== session || (header.head < own.through && stored?.head === own.through))
    throw damaged(`The log of ${session}`);
  return { log: own.log, header, keys, outbox };
}

function rowOf(header: Header, json: string): unknown[] {
  return [header.owner, header.name, columnsOf(header).spawner, ...changing(header, json)];
}

export function agrees(connection: Connection, { log, header, keys, outbox }: Derived): boolean {
  const row = connection.sql<unknown[]>(`SELECT ${COLUMNS} FROM sessions WHERE log = ?`).raw().get(log) ?? [];
  const json = String(row.at(-1));
  const storedKeys = connection.sql<[string, number]>("SELECT key, seq FROM used_keys WHERE log = ?").raw().all(log);
  const unsent = connection.sql<string>("SELECT key FROM records WHERE log = ? AND kind = ?").pluck().all(log, OUTBOX);
  return (
    isSameHeader(json, header) &&
    isDeepStrictEqual([row, new Map(storedKeys), new Set(unsent)], [rowOf(header, json), keys, new Set(outbox.keys())])
  );
}

export function rewrite(connection: Connection, { log, header, keys, outbox }: Derived): void {
  connection
    .sql(`UPDATE sessions SET (${COLUMNS}) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE log = ?`)
    .run(rowOf(header, JSON.stringify(header)), log);
  connection.sql("DELETE FROM used_keys WHERE log = ?").run(log);
  for (const [key, seq] of keys) connection.sql("INSERT INTO used_keys VALUES (?, ?, ?)").run(log, key, seq);
  connection.sql("DELETE FROM records WHERE log = ? AND kind = ?").run(log, OUTBOX);
  for (const change of [...outbox.values(), ...waitRecords(undefined, header, [])])
    applyChange(connection, change, log);
}

/** The next search indexes everything again. */
export function resetIndex(connection: Connection): void {
  connection.db.exec(`INSERT INTO terms (terms) VALUES ('delete-all'); DELETE FROM unindexed;
    INSERT INTO unindexed SELECT log, source_at FROM sessions`);
}
