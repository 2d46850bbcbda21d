import type { Entry, EntryType } from "../../session/format/events.js";
import { decodeEntry, type EntryRow, loadEntry } from "../codec.js";
import { damaged, noSession } from "../errors.js";
import { checkComplete, type Lineage, type Segment, segmentsFor } from "../lineage.js";
import type { ReadRange } from "../store.js";
import type { Sql } from "./database.js";

const SCAN_BATCH = 2000;

export async function lineageOf(sql: Sql, session: string): Promise<Lineage> {
  const links = await sql.prepared<Segment & { source: number | null }>(
    `WITH RECURSIVE links AS (
       SELECT log, source, source_at AS after, head AS through FROM sessions WHERE id = $1
       UNION ALL
       SELECT s.log, s.source, s.source_at, links.after FROM links JOIN sessions s ON s.log = links.source AND s.log < links.log
     ) SELECT * FROM links ORDER BY log`,
    [session],
  );
  if (!links[0]) throw noSession(session);
  if (links[0].source !== null) throw damaged(`The history that ${session} inherits`);
  return links;
}

export function rowsOf(sql: Sql, { log, after, through }: Segment, range: ReadRange): Promise<EntryRow[]> {
  return sql.prepared<EntryRow>(
    `SELECT seq, at, type, body FROM entries
     WHERE log = $1 AND seq > $2 AND seq <= $3 AND ($4::text[] IS NULL OR type = ANY ($4))
     ORDER BY seq ${range.newestFirst ? "DESC" : "ASC"} LIMIT $5`,
    [
      log,
      Math.floor(after),
      Math.floor(through),
      range.types,
      Math.ceil(Math.min(range.limit ?? Infinity, through - after)),
    ],
  );
}

/** In one statement, unless the range reaches into what the session inherits. */
async function ownEntries(sql: Sql, session: string, range: ReadRange): Promise<Entry[] | undefined> {
  const { after = 0, before = Infinity, limit = Infinity } = range;
  const bounds = [Math.floor(after), Math.floor(before - 1), Math.ceil(Math.max(0, limit))];
  const order = `ORDER BY seq ${range.newestFirst ? "DESC" : "ASC"}`;
  // The limit is kept from the planner, or it would plan the statement anew each time.
  const rows = await sql.prepared<Segment & (EntryRow | { seq: null })>(
    `SELECT s.log, source_at AS after, head AS through, e.* FROM sessions s LEFT JOIN LATERAL (
       SELECT seq, at, type, body FROM entries
       WHERE log = s.log AND seq > greatest($2, source_at) AND seq <= least($3, head) AND ($5::text[] IS NULL OR type = ANY ($5))
       ${order} LIMIT (SELECT $4::bigint)
     ) e ON true WHERE id = $1 AND (source IS NULL OR source_at <= $2) ${order}`,
    [session, ...bounds.map((bound) => Math.min(bound, Number.MAX_SAFE_INTEGER)), range.types],
  );
  if (!rows[0]) return undefined;
  const entries = rows.flatMap((row) => (row.seq === null ? [] : loadEntry(row, session)));
  checkComplete(entries, [rows[0]], range, session);
  return entries;
}

export async function readEntries(sql: Sql, session: string, range: ReadRange): Promise<Entry[]> {
  const own = await ownEntries(sql, session, range);
  if (own) return own;
  const lineage = await lineageOf(sql, session);
  const entries: Entry[] = [];
  for (const segment of segmentsFor(lineage, range)) {
    const limit = (range.limit ?? Infinity) - entries.length;
    if (limit <= 0) break;
    for (const row of await rowsOf(sql, segment, { ...range, limit })) entries.push(loadEntry(row, session));
  }
  try {
    checkComplete(entries, lineage, range, session);
  } catch (error) {
    // Entries never change, so these reads need no snapshot. But the session may have been deleted between them.
    await lineageOf(sql, session);
    throw error;
  }
  return entries;
}

/** Each batch looks at a bounded number of rows, however rare the types are. */
export async function* scanEntries(sql: Sql, types: readonly EntryType[]): AsyncIterable<Entry[]> {
  for (let position = { log: 0, seq: 0 }; ; ) {
    const rows = await sql.rows<Omit<EntryRow, "body"> & { log: number; body: Buffer | null }>(
      `SELECT log, seq, at, type, CASE WHEN type = ANY ($3) THEN body END AS body
       FROM entries WHERE (log, seq) > ($1, $2) ORDER BY log, seq LIMIT ${SCAN_BATCH}`,
      [position.log, position.seq, types],
    );
    const entries = rows.flatMap(({ body, ...row }) => (body ? [decodeEntry({ ...row, body }, `log ${row.log}`)] : []));
    if (entries.length > 0) yield entries;
    const last = rows.at(-1);
    if (!last) return;
    position = last;
  }
}
