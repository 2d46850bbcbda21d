import type { EntryRow } from "../codec.js";
import { readable } from "../indexer.js";
import { type Lineage, segmentsFor } from "../lineage.js";
import type { Candidate, FindCandidates, Match, Term } from "../search.js";
import type { Sql } from "./database.js";
import { ownerTerm } from "./index-tables.js";

const LOAD_BATCH = 25;

/** The parts of a split entry may each hold only some of the terms, so one will do. Every candidate is checked anyway. */
const MATCHES = "(words @@ $1::tsquery OR (part > 0 AND words @@ $2::tsquery))";

function queries(terms: Term[], ...also: string[]): string[] {
  const longest = terms.reduce((a, b) => (b.text.length > a.text.length ? b : a));
  return [terms, [longest]].map((some) =>
    [...some.map(({ text, prefix }) => `'${text}'${prefix ? ":*" : ""}`), ...also.map((text) => `'${text}'`)].join(
      " & ",
    ),
  );
}

/** The most recently updated session that inherits an entry of a deleted one. */
async function heirOf(sql: Sql, { log, seq }: Match): Promise<string | undefined> {
  const [heir] = await sql.rows<{ id: string }>(
    `WITH RECURSIVE heirs AS (
       SELECT log, id, updated_at FROM sessions WHERE source = $1 AND source_at >= $2
       UNION ALL SELECT s.log, s.id, s.updated_at FROM heirs JOIN sessions s ON s.source = heirs.log
     ) SELECT id FROM heirs WHERE id IS NOT NULL ORDER BY updated_at DESC LIMIT 1`,
    [log, seq],
  );
  return heir?.id;
}

async function* load(sql: Sql, matches: Match[]): AsyncIterable<Candidate> {
  for (let start = 0; start < matches.length; start += LOAD_BATCH) {
    const batch = matches.slice(start, start + LOAD_BATCH);
    const rows = await sql.rows<EntryRow & { log: number }>(
      "SELECT log, seq, at, type, body FROM unnest($1::bigint[], $2::bigint[]) AS _ (log, seq) JOIN entries USING (log, seq)",
      [batch.map(({ log }) => log), batch.map(({ seq }) => seq)],
    );
    for (const match of batch) {
      const row = rows.find(({ log, seq }) => log === match.log && seq === match.seq);
      const entry = row && readable(row);
      const session = match.session ?? (await heirOf(sql, match));
      if (entry && session !== undefined) yield { session, entry };
    }
  }
}

export function ownersCandidates(sql: Sql, owner: string): FindCandidates {
  return async function* (terms, limit) {
    const matches = await sql.rows<Match>(
      `SELECT DISTINCT log, seq, id AS session, updated_at FROM terms JOIN sessions USING (log)
       WHERE ${MATCHES} AND owner = $3 ORDER BY updated_at DESC, log DESC, seq DESC LIMIT $4`,
      [...queries(terms, ownerTerm(owner)), owner, limit],
    );
    yield* load(sql, matches);
  };
}

export function sessionsCandidates(sql: Sql, session: string, lineage: Lineage): FindCandidates {
  return async function* (terms, limit) {
    let room = limit;
    for (const { log, after, through } of segmentsFor(lineage, { newestFirst: true })) {
      const matches = await sql.rows<Match>(
        `SELECT DISTINCT log, seq, $3::text AS session FROM terms
         WHERE ${MATCHES} AND log = $4 AND seq > $5 AND seq <= $6 ORDER BY seq DESC LIMIT $7`,
        [...queries(terms), session, log, after, through, room],
      );
      room -= matches.length;
      yield* load(sql, matches);
    }
  };
}

export async function sessionsWith(sql: Sql, owner: string, terms: Term[]): Promise<string[]> {
  const matches = await sql.rows<Match>(
    `SELECT log, min(seq) AS seq, id AS session FROM terms JOIN sessions USING (log)
     WHERE ${MATCHES} AND owner = $3 GROUP BY log, id`,
    [...queries(terms, ownerTerm(owner)), owner],
  );
  const ids: (string | undefined)[] = [];
  for (const match of matches) ids.push(match.session ?? (await heirOf(sql, match)));
  return ids.filter((id) => id !== undefined);
}
