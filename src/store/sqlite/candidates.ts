import type { EntryRow } from "../codec.js";
import { readable } from "../indexer.js";
import { type Lineage, segmentsFor } from "../lineage.js";
import type { Candidate, FindCandidates, Match, Term } from "../search.js";
import type { Connection } from "./connection.js";
import { ENTRY_COLUMNS, inSegment, LAST_SEQ } from "./entry-rows.js";

const PLACE = `terms.rowid >> 32 AS log, terms.rowid & ${LAST_SEQ} AS seq`;

function expression(terms: Term[]): string {
  return terms.map(({ text, prefix }) => `"${text}"${prefix ? "*" : ""}`).join(" ");
}

/** The most recently updated session that inherits an entry of a deleted one. */
function heirOf(connection: Connection, { log, seq }: Match): string | undefined {
  return connection
    .sql<string>(
      `WITH RECURSIVE heirs AS (
         SELECT log, id, updated_at FROM sessions WHERE source = ? AND source_at >= ?
         UNION ALL SELECT s.log, s.id, s.updated_at FROM heirs JOIN sessions s ON s.source = heirs.log
       ) SELECT id FROM heirs WHERE id IS NOT NULL ORDER BY updated_at DESC LIMIT 1`,
    )
    .pluck()
    .get(log, seq);
}

async function* load(connection: Connection, find: () => Match[]): AsyncIterable<Candidate> {
  for (const match of await connection.read(find)) {
    const candidate = await connection.run(() => {
      const row = connection
        .sql<EntryRow>(`SELECT ${ENTRY_COLUMNS} FROM entries WHERE place = (? << 32 | ?)`)
        .get(match.log, match.seq);
      const entry = row && readable(row);
      const session = match.session ?? heirOf(connection, match);
      return entry && session !== undefined ? { session, entry } : undefined;
    });
    if (candidate) yield candidate;
  }
}

export function ownersCandidates(connection: Connection, owner: string): FindCandidates {
  return (terms, limit) =>
    load(connection, () =>
      connection
        .sql<Match>(
          `SELECT ${PLACE}, id AS session FROM terms CROSS JOIN sessions ON sessions.log = terms.rowid >> 32
           WHERE terms MATCH ? AND owner = ? ORDER BY updated_at DESC, terms.rowid DESC LIMIT ?`,
        )
        .all(expression(terms), owner, limit),
    );
}

export function sessionsCandidates(connection: Connection, session: string, lineage: Lineage): FindCandidates {
  return (terms, limit) =>
    load(connection, () => {
      const statement = connection.sql<Match>(
        `SELECT ${PLACE}, @session AS session FROM terms WHERE terms MATCH @match AND ${inSegment("rowid")}
         ORDER BY rowid DESC LIMIT @limit`,
      );
      return segmentsFor(lineage, { newestFirst: true })
        .flatMap((segment) => statement.all({ ...segment, session, match: expression(terms), limit }))
        .slice(0, limit);
    });
}

export function sessionsWith(connection: Connection, owner: string, terms: Term[]): string[] {
  return connection
    .sql<Match>(
      `SELECT log, min(terms.rowid & ${LAST_SEQ}) AS seq, id AS session
       FROM terms CROSS JOIN sessions ON sessions.log = terms.rowid >> 32 WHERE terms MATCH ? AND owner = ? GROUP BY log`,
    )
    .all(expression(terms), owner)
    .flatMap((match) => match.session ?? heirOf(connection, match) ?? []);
}
