import type { Header } from "../../session/format/state.js";
import { decodeHeader } from "../codec.js";
import type { Listed } from "../store.js";
import { Batches, rowsFrom } from "./batches.js";
import type { Sql } from "./database.js";
import { LIVE_PROCESS } from "./queries.js";

const MOST_KNOWN = 1024;

/** A held session's row as this process last saw it. It may be behind. */
export interface KnownRow {
  log: number;
  header: Header;
  /** The header as it is stored. */
  json: string;
}

interface Row {
  log: number;
  header: string;
  holder: string | null;
  epoch: number;
  /** Null unless the holder is alive. */
  process: string | null;
}

// OFFSET makes it one look-up for each id, whatever the size of the table when the statement was planned.
const READ = `SELECT place, found.* FROM ${rowsFrom(1, { id: "text" })}, LATERAL (
  SELECT log, header, holder, epoch, (${LIVE_PROCESS} AND holders.id = holder) AS process
  FROM sessions WHERE sessions.id = given.id OFFSET 0
) found`;

/** Reads sessions' rows, and remembers those of sessions that are awake. */
export class SessionRows {
  private readonly known = new Map<string, KnownRow>();
  private readonly reads: Batches<string, Row>;

  constructor(
    sql: Sql,
    private readonly self: string,
  ) {
    this.reads = new Batches((ids) => sql.prepared(READ, [ids]));
  }

  async get(session: string): Promise<Listed | undefined> {
    const row = await this.reads.add(session);
    if (!row?.holder) this.forget(session);
    if (!row) return undefined;
    const { log, header: json, holder, process } = row;
    const known = this.known.get(session);
    const header = known?.json === json ? known.header : decodeHeader(json, session);
    if (holder !== null) this.remember({ log, header, json });
    return {
      header,
      held: process !== null,
      epoch: holder === null ? undefined : row.epoch,
      heldBy: process === null || holder === this.self ? undefined : process,
    };
  }

  /** The live process that holds a session, unless it is this one. */
  async holderOf(session: string): Promise<string | undefined> {
    const row = await this.reads.add(session);
    return row?.holder && row.process !== null && row.holder !== this.self ? row.holder : undefined;
  }

  lastSeen(session: string): KnownRow | undefined {
    return this.known.get(session);
  }

  remember(row: KnownRow): void {
    const { id, head } = row.header;
    const known = this.known.get(id);
    // A read may be answered after a later append.
    if (known?.log === row.log && known.header.head > head) return;
    this.known.delete(id);
    this.known.set(id, row);
    const [oldest] = this.known.keys();
    if (oldest !== undefined && this.known.size > MOST_KNOWN) this.known.delete(oldest);
  }

  /** Null means all of them. */
  forget(session: string | null): void {
    if (session === null) this.known.clear();
    else this.known.delete(session);
  }
}
