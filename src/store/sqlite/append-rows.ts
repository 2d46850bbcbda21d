// The SQL of an append. The append thread runs it too, so it takes plain data and loads no schema.

import type { RecordChange } from "../../session/fold/projection.js";
import type { EntryText } from "../codec.js";
import { bodyOf } from "../compression.js";
import type { AppendOptions } from "../store.js";
import type { Connection } from "./connection.js";
import { applyChange, requireRecord } from "./records.js";

/** What new entries add to every table but that of sessions. */
export interface Additions {
  texts: EntryText[];
  keys: { key: string; seq: number }[];
  records: RecordChange[];
  /** The first entry that the search index needs. */
  searched: number | undefined;
}

/** An append that is worked out already. */
export interface PlannedAppend extends Additions, Pick<AppendOptions, "epoch" | "ifRecord"> {
  log: number;
  /** The JSON of the header that it was worked out from. It holds for no other. */
  before: string;
  /** That header is the one that the log's plan before this would leave. Another append can leave one that reads the same. */
  follows: boolean;
  /** It must not be used yet. */
  key: string | undefined;
  /** The values that `UPDATE_SESSION` sets. */
  columns: unknown[];
  syncsLate: boolean;
}

export const UPDATE_SESSION = `UPDATE sessions
  SET head = ?, project = ?, updated_at = ?, due_at = ?, working = ?, scheduled = ?, header = ? WHERE log = ?`;
const UPDATE_IF_SAME = `${UPDATE_SESSION} AND header = ?`;
const UPDATE_UNDER_LEASE = `${UPDATE_IF_SAME} AND epoch = ? AND holder IS NOT NULL`;

export function seqOfKey(connection: Connection, log: number, key: string | undefined): number | undefined {
  if (key === undefined) return undefined;
  return connection.sql<number>("SELECT seq FROM used_keys WHERE log = ? AND key = ?").pluck().get(log, key);
}

export function addRows(connection: Connection, log: number, { texts, keys, records, searched }: Additions): void {
  for (const { seq, at, type, json } of texts)
    connection.sql("INSERT INTO entries VALUES (? << 32 | ?, ?, ?, ?)").run(log, seq, at, type, bodyOf(json));
  for (const { key, seq } of keys)
    connection.sql("INSERT OR IGNORE INTO used_keys VALUES (?, ?, ?)").run(log, key, seq);
  for (const change of records) applyChange(connection, change, log);
  if (searched) connection.sql("INSERT OR IGNORE INTO unindexed VALUES (?, ?)").run(log, searched - 1);
}

/** False, with nothing written, when the plan no longer holds. */
export function writePlanned(connection: Connection, planned: PlannedAppend): boolean {
  const { log, before, epoch, key, columns } = planned;
  requireRecord(connection, planned.ifRecord);
  if (seqOfKey(connection, log, key) !== undefined) return false;
  const { changes } =
    epoch === undefined
      ? connection.sql(UPDATE_IF_SAME).run(columns, log, before)
      : connection.sql(UPDATE_UNDER_LEASE).run(columns, log, before, epoch);
  if (changes > 0) addRows(connection, log, planned);
  return changes > 0;
}
