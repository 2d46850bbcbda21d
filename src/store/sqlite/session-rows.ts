import type { Header } from "../../session/format/state.js";
import { decodeHeader } from "../codec.js";
import { damaged, idTaken, nameTaken, noSession } from "../errors.js";
import type { Lineage, Segment } from "../lineage.js";
import { columnsOf } from "../listing.js";
import { UPDATE_SESSION } from "./append-rows.js";
import type { Connection } from "./connection.js";

export interface SessionRow {
  log: number;
  epoch: number;
  holder: string | null;
  header: Header;
  /** The header as it is stored. */
  json: string;
}

const CACHED_HEADERS = 512;

/** The table of sessions. A method that writes runs inside the caller's transaction. */
export class SessionRows {
  /** Held sessions' rows. A rollback or another process can outdate one, so whoever uses it compares its JSON with the stored. */
  private readonly parsed = new Map<string, SessionRow>();
  /** A sleeping session is looked up several times in a row on its way to waking. */
  private latest: SessionRow | undefined;

  constructor(private readonly connection: Connection) {}

  find(id: string): SessionRow | undefined {
    const row = this.connection
      .sql<Omit<SessionRow, "header">>("SELECT log, epoch, holder, header AS json FROM sessions WHERE id = ?")
      .get(id);
    if (!row) return undefined;
    const known = this.parsed.get(id) ?? this.latest;
    const header = known?.json === row.json ? known.header : decodeHeader(row.json, id);
    this.latest = { log: row.log, epoch: row.epoch, holder: row.holder, header, json: row.json };
    return this.latest;
  }

  /** It may be out of date, or from a transaction that was rolled back. */
  lastKnown(id: string): SessionRow {
    return this.parsed.get(id) ?? this.require(id);
  }

  require(id: string): SessionRow {
    const row = this.find(id);
    if (!row) throw noSession(id);
    return row;
  }

  holderOf(id: string): string | null {
    return this.connection.sql<string | null>("SELECT holder FROM sessions WHERE id = ?").pluck().get(id) ?? null;
  }

  /** Returns the number of the new log. */
  insert(header: Header, source: { log: number; at: number } | undefined): number {
    if (this.connection.sql("SELECT 1 FROM sessions WHERE id = ?").get(header.id)) throw idTaken(header.id);
    this.checkName(header);
    const { lastInsertRowid } = this.connection
      .sql(
        `INSERT INTO sessions
           (id, owner, name, spawner, source, source_at, head, project, updated_at, due_at, working, scheduled, header)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      )
      .run(
        [header.id, header.owner, header.name, columnsOf(header).spawner, source?.log ?? null, source?.at ?? 0],
        changing(header, JSON.stringify(header)),
      );
    return Number(lastInsertRowid);
  }

  update(row: SessionRow, header: Header): void {
    if (movesIndexes(row.header, header)) {
      this.checkName(header);
      this.connection
        .sql("UPDATE sessions SET name = ?, spawner = ? WHERE log = ?")
        .run(header.name, columnsOf(header).spawner, row.log);
    }
    const json = JSON.stringify(header);
    this.connection.sql(UPDATE_SESSION).run(changing(header, json), row.log);
    this.remember({ ...row, header, json });
  }

  /** Spares the next `find` of a held session the parsing of its header. */
  remember(row: SessionRow): void {
    const { id } = row.header;
    if (this.parsed.size >= CACHED_HEADERS && !this.parsed.has(id)) this.parsed.clear();
    if (row.holder === null) this.forget(id);
    else this.parsed.set(id, row);
  }

  /** Drops the cached header, so that a sleeping session holds no memory. */
  forget(id: string): void {
    this.parsed.delete(id);
  }

  lineage(id: string): Lineage {
    type Link = Segment & { source: number | null };
    const columns = "log, source, source_at AS after, head AS through";
    let link = this.connection.sql<Link>(`SELECT ${columns} FROM sessions WHERE id = ?`).get(id);
    if (!link) throw noSession(id);
    const segments: Segment[] = [link];
    while (link.source !== null) {
      const through: number = link.after;
      link = this.connection
        .sql<Link>(`SELECT ${columns} FROM sessions WHERE log = ? AND log < ?`)
        .get(link.source, link.log);
      if (!link) throw damaged(`The history that ${id} inherits`);
      segments.push({ ...link, through });
    }
    return segments.reverse();
  }

  private checkName(header: Header): void {
    const taken = this.connection.sql("SELECT 1 FROM sessions WHERE owner = ? AND name = ? AND id != ?");
    if (header.name !== null && taken.get(header.owner, header.name, header.id)) throw nameTaken(header);
  }
}

/** Setting an indexed column dirties its index even when the value is the same, so these two are set apart. */
export function movesIndexes(before: Header, after: Header): boolean {
  return after.name !== before.name || after.spawn !== before.spawn;
}

export function changing(header: Header, json: string): unknown[] {
  const { project, updatedAt, dueAt, working, scheduled } = columnsOf(header);
  return [header.head, project, updatedAt, dueAt, Number(working), Number(scheduled), json];
}
