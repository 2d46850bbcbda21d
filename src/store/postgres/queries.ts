import { decodeHeader } from "../codec.js";
import { type Cursor, decodeCursor, encodeCursor, idPrefixOf, MOST_PREFIX_MATCHES } from "../listing.js";
import type { Listed, ListQuery } from "../store.js";
import type { Sql } from "./database.js";
import { HELD } from "./leases.js";

export const LIVE_PROCESS =
  "SELECT coalesce(process, 'another node') AS process FROM holders WHERE expires_at > clock_timestamp()";

export async function describeProcess(sql: Sql, id: string): Promise<string | undefined> {
  return (await sql.prepared<{ process: string }>(`${LIVE_PROCESS} AND id = $1`, [id]))[0]?.process;
}

export async function listSessions(sql: Sql, query: ListQuery): Promise<{ sessions: Listed[]; next: string | null }> {
  const { scope = "top", having, project, owner, limit } = query;
  const { updatedAt, log } = decodeCursor(query.cursor);
  const values: unknown[] = [updatedAt, log, Math.min(limit + 1, Number.MAX_SAFE_INTEGER)];
  const conditions = [
    "id IS NOT NULL AND (updated_at, log) < ($1, $2)",
    owner !== undefined && `owner = $${values.push(owner)}`,
    project !== undefined && `project = $${values.push(project)}`,
    scope === "top" && "spawner IS NULL",
    typeof scope === "object" && `spawner = $${values.push(scope.childrenOf)}`,
    having && (having === "work" ? "working" : "scheduled"),
  ];
  const rows = await sql.rows<Cursor & { id: string; held: boolean; header: string }>(
    `SELECT log, updated_at AS "updatedAt", id, header, ${HELD} AS held FROM sessions
     WHERE ${conditions.filter(Boolean).join(" AND ")} ORDER BY updated_at DESC, log DESC LIMIT $3`,
    values,
  );
  const page = rows.slice(0, limit);
  const last = page.at(-1);
  return {
    sessions: page.map(({ id, header, held }) => ({ header: decodeHeader(header, id), held })),
    next: last && rows.length > page.length ? encodeCursor(last) : null,
  };
}

export async function resolveSession(sql: Sql, owner: string, ref: string): Promise<string[]> {
  const exact = await sql.prepared<{ id: string }>(
    `SELECT id, 1 AS rank FROM sessions WHERE id = $2 AND owner = $1
     UNION ALL SELECT id, 2 FROM sessions WHERE name = $2 AND owner = $1 ORDER BY rank LIMIT 1`,
    [owner, ref],
  );
  const byPrefix = `SELECT id FROM sessions WHERE id >= $2 AND id ^@ $2 AND owner = $1 ORDER BY id LIMIT ${MOST_PREFIX_MATCHES}`;
  const rows = exact.length > 0 ? exact : await sql.rows<{ id: string }>(byPrefix, [owner, idPrefixOf(ref)]);
  return rows.map(({ id }) => id);
}

export async function dueSessions(sql: Sql, now: number): Promise<{ sessions: string[]; nextAt: number | null }> {
  const unheld = (when: string): string =>
    `SELECT id, due_at FROM sessions WHERE due_at ${when} $1 AND NOT ${HELD} ORDER BY due_at`;
  const due = await sql.rows<{ id: string }>(unheld("<="), [now]);
  const [next] = await sql.rows<{ due_at: number }>(`${unheld(">")} LIMIT 1`, [now]);
  return { sessions: due.map(({ id }) => id), nextAt: next?.due_at ?? null };
}

export async function sessionIds(sql: Sql, owner: string): Promise<string[]> {
  const query = "SELECT id FROM sessions WHERE owner = $1 AND id IS NOT NULL AND spawner IS NULL";
  return (await sql.rows<{ id: string }>(query, [owner])).map(({ id }) => id);
}
