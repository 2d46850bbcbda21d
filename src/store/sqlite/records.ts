import type { PutOptions, Records, StoredRecord } from "../../base/records.js";
import type { RecordChange } from "../../session/fold/projection.js";
import { holdLost } from "../errors.js";
import { decodeRecord, type RecordRow } from "../record-row.js";
import type { WriteOptions } from "../store.js";
import type { Connection } from "./connection.js";

/** Sorts after all text that begins with what it is appended to, since UTF-8 has no such byte. */
export const AFTER_ALL = "CAST(x'ff' AS TEXT)";

function find(connection: Connection, kind: string, key: string): StoredRecord | undefined {
  const row = connection
    .sql<RecordRow>("SELECT key, value, version FROM records WHERE kind = ? AND key = ?")
    .get(kind, key);
  return row && decodeRecord(row);
}

function put(connection: Connection, kind: string, key: string, value: unknown, log: number | null): void {
  connection
    .sql(
      `INSERT INTO records VALUES (?, ?, 1, ?, ?)
       ON CONFLICT DO UPDATE SET version = version + 1, log = coalesce(excluded.log, log), value = excluded.value`,
    )
    .run(kind, key, log, JSON.stringify(value) ?? "null");
}

function remove(connection: Connection, kind: string, key: string, version: number | null): boolean {
  const statement = connection.sql("DELETE FROM records WHERE kind = ? AND key = ? AND version = coalesce(?, version)");
  return statement.run(kind, key, version).changes > 0;
}

function add(connection: Connection, kind: string, key: string, amount: number): number {
  const sum = Number(find(connection, kind, key)?.value ?? 0) + amount;
  put(connection, kind, key, sum, null);
  return sum;
}

export function applyChange(connection: Connection, change: RecordChange, log: number): void {
  if (change.op === "put") put(connection, change.kind, change.key, change.value, log);
  else if (change.op === "remove") remove(connection, change.kind, change.key, null);
  else add(connection, change.kind, change.key, change.amount);
}

export function requireRecord(connection: Connection, record: WriteOptions["ifRecord"]): void {
  if (record && !find(connection, record.kind, record.key)) throw holdLost();
}

export function sqliteRecords(connection: Connection, logOf: (session: string) => number): Records {
  return {
    get: (kind, key) => connection.run(() => find(connection, kind, key)),

    list: (kind, { prefix = "", after, limit = -1 } = {}) =>
      connection.run(() =>
        connection
          .sql<RecordRow>(
            `SELECT key, value, version FROM records
             WHERE kind = @kind AND key >= max(@prefix, coalesce(@after, '')) AND key < @prefix || ${AFTER_ALL}
               AND key IS NOT @after
             ORDER BY key LIMIT @limit + 0`,
          )
          .all({ kind, prefix, after: after ?? null, limit })
          .map(decodeRecord),
      ),

    put: (kind, key, value, { ifVersion, session, transient }: PutOptions = {}) =>
      connection.write(() => {
        if (ifVersion !== undefined && (find(connection, kind, key)?.version ?? 0) !== ifVersion) return false;
        put(connection, kind, key, value, session === undefined ? null : logOf(session));
        return true;
      }, !transient),

    remove: (kind, key, options) => connection.write(() => remove(connection, kind, key, options?.ifVersion ?? null)),

    add: (kind, key, amount) => connection.write(() => add(connection, kind, key, amount)),

    kinds: () =>
      connection.run(() => connection.sql<string>("SELECT DISTINCT kind FROM records ORDER BY kind").pluck().all()),
  };
}
