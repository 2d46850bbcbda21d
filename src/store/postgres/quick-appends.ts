import { keyOf, type Projection, project } from "../../session/fold/projection.js";
import { searchable } from "../../session/format/event-table.js";
import type { SessionEvent } from "../../session/format/events.js";
import { keyToCheck } from "../append-rules.js";
import { type EntryRow, encodeEntry } from "../codec.js";
import type { AppendOptions } from "../store.js";
import { arraysOf, Batches, rowsFrom } from "./batches.js";
import type { Sql } from "./database.js";
import { DERIVED, DERIVED_TYPES, derivedFrom, hashOfKey } from "./log-writer.js";
import type { Notices } from "./notices.js";
import type { KnownRow } from "./session-rows.js";

/** A larger append would keep the others of its batch waiting. */
const MOST_BYTES = 256_000;

/** An append that was worked out from a remembered row. It holds if the log still ends where that row says. */
export interface QuickAppend extends Projection, KnownRow {
  rows: EntryRow[];
  /** As `APPENDS` lists them. */
  values: unknown[];
}

const APPENDS = { log: "bigint", was: "bigint", lease: "bigint", key: "bytea", text_at: "bigint", ...DERIVED_TYPES };
const ENTRIES = { log: "bigint", seq: "bigint", at: "float8", type: "text", body: "bytea", hash: "bytea" };
const AMOUNTS = { log: "bigint", kind: "text", key: "text", amount: "float8" };

/**
 * A row that another transaction has locked is passed over, so a batch waits for no session. A held session needs no
 * wake-up. Only input for another process's session is announced from here, since that makes commits wait in line.
 */
function statementFor(notices: Notices): string {
  const [first, second] = [1 + Object.keys(APPENDS).length, Object.keys(ENTRIES).length];
  const fresh = Object.keys(DERIVED_TYPES).map((column) => `free.${column}`);
  return `WITH free AS (
    SELECT given.* FROM ${rowsFrom(1, APPENDS)}, LATERAL (
      SELECT FROM sessions s WHERE s.log = given.log AND s.head = was AND s.epoch = coalesce(lease, s.epoch)
        AND coalesce(s.holder, '') != ''
        AND (key IS NULL OR NOT EXISTS (SELECT FROM used_keys u WHERE u.log = given.log AND u.hash = key OFFSET 0))
      FOR NO KEY UPDATE SKIP LOCKED
    ) locked
  ), moved AS (
    UPDATE sessions s SET (${DERIVED}) = (${fresh}) FROM free WHERE s.log = free.log
    RETURNING place, s.log, id, s.head, text_at, lease IS NULL AND holder != '${notices.self}' AS announced
  ), added AS (
    SELECT given.* FROM ${rowsFrom(first, ENTRIES)} JOIN moved USING (log)
  ), stored AS (
    INSERT INTO entries SELECT log, seq, at, type, body FROM added
  ), keys AS (
    INSERT INTO used_keys SELECT log, hash, seq FROM added WHERE hash IS NOT NULL ON CONFLICT DO NOTHING
  ), behind AS (
    INSERT INTO unindexed SELECT log, text_at - 1 FROM moved WHERE text_at IS NOT NULL ON CONFLICT DO NOTHING
  ), counted AS (
    INSERT INTO records SELECT kind, key, 1, NULL, sum(amount)::text
    FROM ${rowsFrom(first + second, AMOUNTS)} JOIN moved USING (log) GROUP BY kind, key ORDER BY kind, key
    ON CONFLICT (kind, key) DO UPDATE
    SET version = records.version + 1, value = (records.value::float8 + excluded.value::float8)::text
  ) SELECT place, announced, CASE WHEN announced THEN ${notices.change("id", "head")} END FROM moved`;
}

function parametersOf(appends: readonly QuickAppend[]): unknown[][] {
  const entries = appends.flatMap(({ log, rows, entries }) =>
    entries.map((entry, at) => {
      const key = keyOf(entry);
      return [log, entry.seq, entry.at, entry.type, rows[at]?.body, key === undefined ? null : hashOfKey(key)];
    }),
  );
  const amounts = appends.flatMap(({ log, records }) =>
    records.flatMap((change) => (change.op === "add" ? [[log, change.kind, change.key, change.amount]] : [])),
  );
  const sessions = appends.map(({ values }) => values);
  return [...arraysOf(APPENDS, sessions), ...arraysOf(ENTRIES, entries), ...arraysOf(AMOUNTS, amounts)];
}

/** Commits the ordinary appends of many sessions with one statement, where a transaction takes five for each. */
export function quickAppends(sql: Sql, notices: Notices): Batches<QuickAppend, { announced: boolean }> {
  const statement = statementFor(notices);
  return new Batches((appends) => sql.prepared(statement, parametersOf(appends)));
}

/** Undefined for an append that needs a transaction. So does any refusal, since the remembered row may be behind. */
export function planAppend(
  { log, header: before }: KnownRow,
  events: readonly SessionEvent[],
  now: number,
  options: AppendOptions,
): QuickAppend | undefined {
  if (options.ifRecord || options.also?.length || (options.ifHead ?? before.head) !== before.head) return undefined;
  try {
    const projection = project(before, events, now, options);
    const { header, entries, records } = projection;
    const isPlain = header.id === before.id && header.name === before.name && records.every(({ op }) => op === "add");
    if (entries.length === 0 || !isPlain) return undefined;
    const rows = entries.map(encodeEntry);
    if (rows.reduce((bytes, { body }) => bytes + body.length, 0) > MOST_BYTES) return undefined;
    const [key, json] = [keyToCheck(events, options), JSON.stringify(header)];
    const conditions = [log, before.head, options.epoch, key === undefined ? null : hashOfKey(key)];
    const values = [...conditions, entries.find(searchable)?.seq, ...derivedFrom(header, json)];
    return { ...projection, log, json, rows, values };
  } catch {
    return undefined;
  }
}

/** For an append whose answer was lost. The lock waits for its statement, if that is still running. */
export async function hasLanded(sql: Sql, { log, rows: [first] }: QuickAppend): Promise<boolean> {
  await sql.rows("SELECT FROM sessions WHERE log = $1 FOR NO KEY UPDATE", [log]);
  const same = "SELECT FROM entries WHERE log = $1 AND seq = $2 AND at = $3 AND type = $4 AND body = $5";
  return (await sql.rows(same, [log, first?.seq, first?.at, first?.type, first?.body])).length > 0;
}
