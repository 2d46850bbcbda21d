import type { Records, StoredRecord } from "../../base/records.js";
import type { RecordChange } from "../../session/fold/projection.js";
import { holdLost, noSession } from "../errors.js";
import { decodeRecord, type RecordRow } from "../record-row.js";
import type { WriteOptions } from "../store.js";
import { type Database, type Sql, unescapeText } from "./database.js";

function decode(row: RecordRow): StoredRecord {
  return decodeRecord({ ...row, key: unescapeText(row.key) });
}

async function put(
  sql: Sql,
  kind: string,
  key: string,
  value: unknown,
  log: number | null,
  ifVersion?: number,
): Promise<boolean> {
  const values = [kind, key, log, JSON.stringify(value) ?? "null", ifVersion];
  const statement = ifVersion
    ? "UPDATE records SET version = version + 1, log = coalesce($3, log), value = $4 WHERE kind = $1 AND key = $2 AND version = $5"
    : `INSERT INTO records VALUES ($1, $2, 1, $3, $4) ON CONFLICT (kind, key) DO UPDATE
       SET version = records.version + 1, log = coalesce($3, records.log), value = $4 WHERE $5::bigint IS NULL`;
  return (await sql.prepared(`${statement} RETURNING 1`, values)).length > 0;
}

async function remove(sql: Sql, kind: string, key: string, ifVersion?: number): Promise<boolean> {
  const statement = "DELETE FROM records WHERE kind = $1 AND key = $2 AND version = coalesce($3, version) RETURNING 1";
  return (await sql.prepared(statement, [kind, key, ifVersion])).length > 0;
}

async function add(sql: Sql, kind: string, key: string, amount: number): Promise<number> {
  const [sum] = await sql.prepared<{ value: string }>(
    `INSERT INTO records VALUES ($1, $2, 1, NULL, $3::float8::text) ON CONFLICT (kind, key) DO UPDATE
     SET version = records.version + 1, value = (records.value::float8 + $3)::text RETURNING value`,
    [kind, key, amount],
  );
  return Number(sum?.value);
}

export async function applyChange(sql: Sql, change: RecordChange, log: number): Promise<void> {
  if (change.op === "put") await put(sql, change.kind, change.key, change.value, log);
  else if (change.op === "remove") await remove(sql, change.kind, change.key);
  else await add(sql, change.kind, change.key, change.amount);
}

export async function lockRecord(sql: Sql, record: WriteOptions["ifRecord"]): Promise<void> {
  if (!record) return;
  const statement = "SELECT FROM records WHERE kind = $1 AND key = $2 FOR KEY SHARE";
  if ((await sql.prepared(statement, [record.kind, record.key])).length === 0) throw holdLost();
}

export function postgresRecords(database: Database): Records {
  return {
    async get(kind, key) {
      const [row] = await database.prepared<RecordRow>(
        "SELECT key, value, version FROM records WHERE kind = $1 AND key = $2",
        [kind, key],
      );
      return row && decode(row);
    },

    async list(kind, { prefix = "", after, limit = Infinity } = {}) {
      const rows = await database.rows<RecordRow>(
        `SELECT key, value, version FROM records
         WHERE kind = $1 AND key >= $2 AND key ^@ $2 AND ($3::text IS NULL OR key > $3) ORDER BY key LIMIT $4`,
        [kind, prefix, after, Number.isFinite(limit) ? limit : null],
      );
      return rows.map(decode);
    },

    put(kind, key, value, { ifVersion, session } = {}) {
      if (session === undefined) return put(database, kind, key, value, null, ifVersion);
      return database.write(async (sql) => {
        const [row] = await sql.prepared<{ log: number }>("SELECT log FROM sessions WHERE id = $1 FOR KEY SHARE", [
          session,
        ]);
        if (!row) throw noSession(session);
        return put(sql, kind, key, value, row.log, ifVersion);
      });
    },

    remove: (kind, key, options) => remove(database, kind, key, options?.ifVersion),

    add: (kind, key, amount) => add(database, kind, key, amount),

    async kinds() {
      const rows = await database.rows<{ kind: string }>("SELECT DISTINCT kind FROM records ORDER BY kind");
      return rows.map(({ kind }) => unescapeText(kind));
    },
  };
}
