import { decodeHeader } from "../codec.js";
import { type Cursor, decodeCursor, encodeCursor, idPrefixOf, MOST_PREFIX_MATCHES } from "../listing.js";
import type { Listed, ListQuery } from "../store.js";
import type { Connection } from "./connection.js";
import type { Holders } from "./holders.js";
import { AFTER_ALL } from "./records.js";

function indexFor({ scope, having, project, owner }: ListQuery): string {
  if (typeof scope === "object") return "by_spawner";
  if (having) return having === "work" ? "by_work" : "by_schedules";
  if (project !== undefined) return "by_project";
  return owner === undefined ? "by_time" : "by_owner";
}

function conditionsFor({ scope = "top", having, project, owner }: ListQuery): string {
  const conditions = [
    "id IS NOT NULL AND (updated_at, log) < (@updatedAt, @log)",
    owner !== undefined && "owner = @owner",
    project !== undefined && "project = @project",
    scope === "top" && "spawner IS NULL",
    typeof scope === "object" && "spawner = @spawner",
    having && (having === "work" ? "working" : "scheduled"),
  ];
  return conditions.filter(Boolean).join(" AND ");
}

export function listSessions(
  connection: Connection,
  holders: Holders,
  query: ListQuery,
): { sessions: Listed[]; next: string | null } {
  const select = (index: string, held: string): string =>
    `SELECT log, updated_at AS updatedAt, id, holder, header FROM sessions INDEXED BY ${index}
     WHERE holder IS ${held} AND ${conditionsFor(query)}`;
  const rows = connection
    .sql<Cursor & { id: string; holder: string | null; header: string }>(
      `${select(indexFor(query), "NULL")} UNION ALL ${select("by_holder", "NOT NULL")}
       ORDER BY updatedAt DESC, log DESC LIMIT @limit + 1`,
    )
    .all({
      ...query,
      ...decodeCursor(query.cursor),
      spawner: typeof query.scope === "object" ? query.scope.childrenOf : null,
    });
  const page = rows.slice(0, query.limit);
  const alive = new Set([...new Set(page.map(({ holder }) => holder))].filter((holder) => holders.isAlive(holder)));
  const last = page.at(-1);
  return {
    sessions: page.map((row) => ({ header: decodeHeader(row.header, row.id), held: alive.has(row.holder) })),
    next: last && rows.length > page.length ? encodeCursor(last) : null,
  };
}

export function resolveSession(connection: Connection, owner: string, ref: string): string[] {
  const find = (where: string, value: string | undefined): string[] =>
    connection
      .sql<string>(`SELECT id FROM sessions WHERE ${where}`)
      .pluck()
      .all({ owner, value: value ?? null });
  const [exact] = [...find("id = @value AND owner = @owner", ref), ...find("name = @value AND owner = @owner", ref)];
  if (exact !== undefined) return [exact];
  return find(
    `id >= @value AND id < @value || ${AFTER_ALL} AND owner = @owner ORDER BY id LIMIT ${MOST_PREFIX_MATCHES}`,
    idPrefixOf(ref),
  );
}

export function dueSessions(
  connection: Connection,
  holders: Holders,
  now: number,
): { sessions: string[]; nextAt: number | null } {
  const dead = connection
    .sql<string>("SELECT DISTINCT holder FROM sessions INDEXED BY by_holder WHERE holder IS NOT NULL")
    .pluck()
    .all()
    .filter((holder) => !holders.isAlive(holder));
  const unheld = (when: string): string =>
    `SELECT due_at, id FROM sessions INDEXED BY by_due WHERE holder IS NULL AND due_at ${when} @now UNION ALL
     SELECT due_at, id FROM sessions INDEXED BY by_holder
     WHERE holder IS NOT NULL AND holder IN (SELECT value FROM json_each(@dead)) AND due_at ${when} @now ORDER BY due_at`;
  const parameters = { now, dead: JSON.stringify(dead) };
  const due = connection.sql<{ id: string }>(unheld("<=")).all(parameters);
  const nextAt = connection
    .sql<number>(`${unheld(">")} LIMIT 1`)
    .pluck()
    .get(parameters);
  return { sessions: due.map(({ id }) => id), nextAt: nextAt ?? null };
}

export function sessionIds(connection: Connection, owner: string): string[] {
  const select = (index: string, held: string): string =>
    `SELECT id FROM sessions INDEXED BY ${index}
     WHERE holder IS ${held} AND owner = @owner AND id IS NOT NULL AND spawner IS NULL`;
  return connection
    .sql<string>(`${select("by_owner", "NULL")} UNION ALL ${select("by_holder", "NOT NULL")}`)
    .pluck()
    .all({ owner });
}
