import type { Entry, EntryType } from "../../session/format/events.js";
import { decodeEntry, type EntryRow, loadEntry } from "../codec.js";
import { checkComplete, type Lineage, type Segment, segmentsFor } from "../lineage.js";
import type { ReadRange } from "../store.js";
import type { Connection } from "./connection.js";

export const LAST_SEQ = 0xffff_ffff;
export const ENTRY_COLUMNS = `place & ${LAST_SEQ} AS seq, at, type, body`;
const OF_TYPES = "type IN (SELECT value FROM json_each(@types))";
const SCAN_BATCH = 2000;

/** SQL for the places of a `Segment` that is passed as named parameters. */
export function inSegment(column: string): string {
  return `${column} > (@log << 32 | @after) AND ${column} <= (@log << 32 | @through)`;
}

export function rowsOf(connection: Connection, segment: Segment, range: ReadRange): EntryRow[] {
  return connection
    .sql<EntryRow>(
      `SELECT ${ENTRY_COLUMNS} FROM entries WHERE ${inSegment("place")} ${range.types ? `AND ${OF_TYPES}` : ""}
       ORDER BY place ${range.newestFirst ? "DESC" : "ASC"} LIMIT @limit + 0`,
    )
    .all({ ...segment, types: JSON.stringify(range.types), limit: Math.min(range.limit ?? LAST_SEQ, LAST_SEQ) });
}

export function readEntries(connection: Connection, session: string, lineage: Lineage, range: ReadRange): Entry[] {
  const entries: Entry[] = [];
  for (const segment of segmentsFor(lineage, range)) {
    const limit = (range.limit ?? Infinity) - entries.length;
    if (limit <= 0) break;
    for (const row of rowsOf(connection, segment, { ...range, limit })) entries.push(loadEntry(row, session));
  }
  checkComplete(entries, lineage, range, session);
  return entries;
}

/** Each batch looks at a bounded number of rows, however rare the types are. */
export async function* scanEntries(connection: Connection, types: readonly EntryType[]): AsyncIterable<Entry[]> {
  let position = { log: 0, seq: 0 };
  for (;;) {
    const rows = await connection.run(() =>
      connection
        .sql<Omit<EntryRow, "body"> & { log: number; body: Buffer | null }>(
          `SELECT place >> 32 AS log, place & ${LAST_SEQ} AS seq, at, type, CASE WHEN ${OF_TYPES} THEN body END AS body
           FROM entries WHERE place > (@log << 32 | @seq) ORDER BY place LIMIT ${SCAN_BATCH}`,
        )
        .all({ ...position, types: JSON.stringify(types) }),
    );
    const entries = rows.flatMap(({ body, ...row }) => (body ? [decodeEntry({ ...row, body }, `log ${row.log}`)] : []));
    if (entries.length > 0) yield entries;
    const last = rows.at(-1);
    if (!last) return;
    position = { log: last.log, seq: last.seq };
    await new Promise(setImmediate);
  }
}
