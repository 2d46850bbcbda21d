import { createHash } from "node:crypto";
import { keyOf, type Projection, project } from "../../session/fold/projection.js";
import { searchable } from "../../session/format/event-table.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import { checkSameSession, keyToCheck } from "../append-rules.js";
import { decodeHeader, encodeEntry } from "../codec.js";
import { idTaken, nameTaken, noSession } from "../errors.js";
import { logHolding, parentOf } from "../lineage.js";
import { columnsOf } from "../listing.js";
import type { Appended, AppendOptions } from "../store.js";
import type { Sql, Transaction } from "./database.js";
import { lineageOf } from "./entry-rows.js";
import type { Notices } from "./notices.js";
import type { Queues } from "./queues.js";
import { applyChange } from "./records.js";

interface SessionRow {
  log: number;
  id: string;
  epoch: number;
  holder: string | null;
  node: string | null;
  dueAt: number | null;
  header: string;
}

/** An index can't hold a long key. */
export function hashOfKey(key: string): Buffer {
  return createHash("sha256").update(key).digest();
}

export function nodeOf({ workspace }: Header): string | null {
  return (workspace.kind === "directory" && workspace.node) || null;
}

/** The columns that follow from a header, and their values. */
export const DERIVED_TYPES = {
  ...{ name: "text", spawner: "text", node: "text", head: "bigint", project: "text", updated_at: "float8" },
  ...{ due_at: "float8", working: "boolean", scheduled: "boolean", header: "text" },
};
export const DERIVED: string = Object.keys(DERIVED_TYPES).join(", ");

export function derivedFrom(header: Header, json = JSON.stringify(header)): unknown[] {
  const { spawner, project, updatedAt, dueAt, working, scheduled } = columnsOf(header);
  return [header.name, spawner, nodeOf(header), header.head, project, updatedAt, dueAt, working, scheduled, json];
}

export function explainConflict(error: unknown, header: Header): never {
  const cause = error instanceof Error ? error.cause : undefined;
  const constraint =
    cause instanceof Error && "constraint" in cause && "code" in cause && cause.code === "23505" && cause.constraint;
  throw constraint === "by_id" ? idTaken(header.id) : constraint === "by_name" ? nameTaken(header) : error;
}

/** Creates, appends to and deletes logs. Every method runs inside the caller's transaction. */
export class LogWriter {
  /** Logs to which this process has added text that it has not yet indexed. */
  readonly grown = new Set<number>();

  constructor(
    private readonly queues: Queues,
    private readonly notices: Notices,
    private readonly now: () => number,
  ) {}

  async create(sql: Transaction, events: readonly SessionEvent[], from: Header | undefined): Promise<Header> {
    const projection = project(from, events, this.now());
    const { header } = projection;
    const source = from && (await this.forkPoint(sql, parentOf(events), from.head));
    const inserted = await sql
      .prepared<{ log: number }>(
        `INSERT INTO sessions (id, owner, source, source_at, ${DERIVED})
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) RETURNING log, ${this.notices.change("id")}`,
        [header.id, header.owner, source, from?.head ?? 0, ...derivedFrom(header)],
      )
      .catch((error: unknown) => explainConflict(error, header));
    for (const { log } of inserted) {
      await this.store(sql, log, projection);
      const { dueAt } = columnsOf(header);
      if (dueAt !== null) await this.queues.enqueue(sql, { log, dueAt, node: nodeOf(header) });
    }
    return header;
  }

  async append(
    sql: Transaction,
    session: string,
    events: readonly SessionEvent[],
    options: AppendOptions,
  ): Promise<Appended> {
    // Rows are locked in id order, so that two appends to the same sessions can't deadlock.
    const rows = await sql.prepared<SessionRow>(
      `SELECT log, id, epoch, holder, node, due_at AS "dueAt", header FROM sessions WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE`,
      [[session, ...(options.also ?? []).map((other) => other.session)]],
    );
    const row = rows.find(({ id }) => id === session);
    if (!row) throw noSession(session);
    const { epoch } = options;
    if (epoch !== undefined && (epoch !== row.epoch || row.holder === null)) return { kind: "stale_lease" };
    const appended = await this.extend(sql, row, events, options);
    if (appended.kind !== "appended") return appended;
    for (const other of options.also ?? []) {
      const otherRow = rows.find(({ id }) => id === other.session);
      if (otherRow) await this.extend(sql, otherRow, other.events, { verbatim: options.verbatim });
    }
    return appended;
  }

  async delete(sql: Sql, session: string): Promise<void> {
    const [row] = await sql.rows<{ log: number }>(
      `UPDATE sessions SET id = NULL, name = NULL, spawner = NULL, holder = NULL, project = NULL, due_at = NULL,
         working = false, scheduled = false, header = '' WHERE id = $1 RETURNING log`,
      [session],
    );
    if (!row) throw noSession(session);
    await sql.rows("WITH keys AS (DELETE FROM used_keys WHERE log = $1) DELETE FROM records WHERE log = $1", [row.log]);
    for (let next: number | null = row.log; next !== null; ) next = await this.prune(sql, next);
    await this.notices.changed(sql, [session]);
  }

  /** Locks the parent's row, so that its history can't be deleted before the fork refers to it. */
  private async forkPoint(sql: Sql, parent: string, at: number): Promise<number> {
    await sql.rows("SELECT FROM sessions WHERE id = $1 FOR KEY SHARE", [parent]);
    return logHolding(await lineageOf(sql, parent), at, parent);
  }

  private async extend(
    sql: Transaction,
    row: SessionRow,
    events: readonly SessionEvent[],
    options: AppendOptions,
  ): Promise<Appended> {
    const key = keyToCheck(events, options);
    if (key !== undefined) {
      const [used] = await sql.prepared<{ seq: number }>("SELECT seq FROM used_keys WHERE log = $1 AND hash = $2", [
        row.log,
        hashOfKey(key),
      ]);
      if (used) return { kind: "duplicate", seq: used.seq };
    }
    const before = decodeHeader(row.header, row.id);
    if (options.ifHead !== undefined && options.ifHead !== before.head) return { kind: "head_moved" };
    const projection = project(before, events, this.now(), options);
    const { header, entries } = projection;
    checkSameSession(row.id, header);
    if (entries.length > 0) {
      await this.update(sql, row, header, options.epoch === undefined);
      await this.store(sql, row.log, projection);
    }
    return { kind: "appended", entries, header };
  }

  /** A holder needs no wake-up: it hears of the change, and whatever frees the session enqueues one. */
  private async update(sql: Transaction, row: SessionRow, header: Header, notify: boolean): Promise<void> {
    await sql
      .prepared(
        `UPDATE sessions SET (${DERIVED}) = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11) WHERE log = $1
         ${notify ? `RETURNING ${this.notices.change("id")}` : ""}`,
        [row.log, ...derivedFrom(header)],
      )
      .catch((error: unknown) => explainConflict(error, header));
    const [{ dueAt }, node] = [columnsOf(header), nodeOf(header)];
    const moved = dueAt !== row.dueAt || node !== row.node;
    if (row.holder === null && dueAt !== null && moved) await this.queues.enqueue(sql, { log: row.log, dueAt, node });
    Object.assign(row, { dueAt, node, header: JSON.stringify(header) });
  }

  private async store(sql: Sql, log: number, { entries, records }: Projection): Promise<void> {
    const rows = entries.map(encodeEntry);
    const hashes = entries.map(keyOf).map((key) => (key === undefined ? null : hashOfKey(key)));
    const firstText = entries.find(searchable);
    await sql.prepared(
      `WITH added AS (
         SELECT * FROM unnest($2::bigint[], $3::float8[], $4::text[], $5::bytea[], $6::bytea[]) AS _ (seq, at, type, body, hash)
       ), keys AS (
         INSERT INTO used_keys SELECT $1::bigint, hash, seq FROM added WHERE hash IS NOT NULL ON CONFLICT DO NOTHING
       ), behind AS (
         INSERT INTO unindexed SELECT $1, $7::bigint - 1 WHERE $7 IS NOT NULL ON CONFLICT DO NOTHING
       ) INSERT INTO entries SELECT $1, seq, at, type, body FROM added`,
      [
        log,
        ...(["seq", "at", "type", "body"] as const).map((column) => rows.map((row) => row[column])),
        hashes,
        firstText?.seq,
      ],
    );
    for (const change of records) await applyChange(sql, change, log);
    if (firstText) this.grown.add(log);
  }

  /** Cuts a deleted session's log back to what forks inherit. When nothing is left, returns the log it pointed at. */
  private async prune(sql: Sql, log: number): Promise<number | null> {
    // A live session's row is locked too: a concurrent delete of it may still count the fork that is being removed.
    const [row] = await sql.rows<{ id: string | null; source: number | null }>(
      "SELECT id, source FROM sessions WHERE log = $1 FOR UPDATE",
      [log],
    );
    if (row?.id !== null) return null;
    const [forks] = await sql.rows<{ kept: number | null }>(
      "SELECT max(source_at) AS kept FROM sessions WHERE source = $1",
      [log],
    );
    const kept = forks?.kept ?? null;
    await sql.rows(
      `WITH words AS (DELETE FROM terms WHERE log = $1 AND seq > $2),
         behind AS (DELETE FROM unindexed WHERE log = $1 AND after >= $2)
       DELETE FROM entries WHERE log = $1 AND seq > $2`,
      [log, kept ?? 0],
    );
    if (kept === null) await sql.rows("DELETE FROM sessions WHERE log = $1", [log]);
    else await sql.rows("UPDATE sessions SET head = $2 WHERE log = $1", [log, kept]);
    return kept === null ? row.source : null;
  }
}
