import { existsSync } from "node:fs";
import { rename } from "node:fs/promises";
import { join } from "node:path";
import { hasCode } from "../../base/errors.js";
import { syncPath } from "../../base/files.js";
import { tryParseJson } from "../../base/json.js";
import type { Settings } from "../../config/settings.js";
import { OUTBOX } from "../../session/fold/projection.js";
import type { Entry } from "../../session/format/events.js";
import { Header } from "../../session/format/state.js";
import { decodeEntry, encodeEntry } from "../../store/codec.js";
import { databasePath } from "../../store/home.js";
import type { Connection } from "../../store/sqlite/connection.js";
import { LAST_SEQ } from "../../store/sqlite/entry-rows.js";
import { LogWriter } from "../../store/sqlite/log-writer.js";
import { SessionRows } from "../../store/sqlite/session-rows.js";
import { withHomeScratch } from "../shared/helpers.js";
import { UnfinishedWork } from "../shared/unfinished-work.js";
import { parseObject } from "../transcripts/formats/fields.js";
import { derive, resetIndex, rewrite, sessionIds, withConnection } from "./projections.js";
import { RawPages, type RawRow } from "./raw-pages.js";

const STOPPED = "The run was under way when the database was repaired. Send a message to go on.";
/** A damaged position must not turn into millions of placeholders. */
const LONGEST_GAP = 100_000;

/** What is known of one log, from its row in `sessions`, or failing that from its first entry. */
interface Log {
  /** Null for what remains of a deleted session. */
  id: string | null;
  owner: string;
  source: number | null;
  sourceAt: number;
  head: number;
  header?: Header;
}

export interface Salvaged {
  file: string;
  sessions: number;
  losses: string[];
}

function insertEntry(connection: Connection, log: number, entry: Entry): void {
  const { seq, at, type, body } = encodeEntry(entry);
  connection.sql("INSERT OR IGNORE INTO entries VALUES (? << 32 | ?, ?, ?, ?)").run(log, seq, at, type, body);
}

/** Rows come with no table's name, so they are told apart by their shape. */
class FoundRows {
  readonly logs = new Map<number, Log>();
  readonly openings = new Map<number, Extract<Entry, { type: "created" | "forked" }>>();

  constructor(private readonly connection: Connection) {}

  take({ rowid, values }: RawRow): void {
    if (rowid === undefined) this.#record(values);
    else if (values.length === 4) this.#entry(rowid, values);
    else if (values.length === 16) this.#session(Number(rowid), values);
  }

  #entry(place: bigint, [, at, type, body]: RawRow["values"]): void {
    if (typeof at !== "number" || typeof type !== "string" || !Buffer.isBuffer(body)) return;
    const [log, seq] = [Number(place >> 32n), Number(place & BigInt(LAST_SEQ))];
    let entry: Entry;
    try {
      entry = decodeEntry({ seq, at, type, body }, "");
    } catch {
      return;
    }
    this.connection.sql("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)").run(place, at, type, body);
    const isFirst = seq < (this.openings.get(log)?.seq ?? Infinity);
    if (isFirst && (entry.type === "created" || entry.type === "forked")) this.openings.set(log, entry);
  }

  #session(log: number, [, id, owner, , , source, sourceAt, , , head, , , , , , json]: RawRow["values"]): void {
    if (typeof sourceAt !== "number" || typeof head !== "number" || typeof json !== "string") return;
    const known = { owner: String(owner), source: typeof source === "number" ? source : null, sourceAt, head };
    this.logs.set(log, { id: typeof id === "string" ? id : null, ...known, header: tryParseJson(json, Header) });
  }

  #record(values: RawRow["values"]): void {
    const [kind, key, version, log, json] = values;
    const fits =
      values.length === 5 && typeof kind === "string" && typeof key === "string" && typeof version === "number";
    if (!fits || kind === OUTBOX || typeof json !== "string" || !parseObject(`{"value":${json}}`)) return;
    this.connection
      .sql("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?)")
      .run(kind, key, version, typeof log === "number" ? log : null, json);
  }

  /** A fork points at the log that holds its fork point, which may be above its parent's. */
  inferMissingRows(): void {
    for (const [log, opening] of [...this.openings].sort(([a], [b]) => a - b)) {
      if (this.logs.has(log)) continue;
      const sourceAt = opening.seq - 1;
      let source =
        opening.type === "forked" ? ([...this.logs].find(([, { id }]) => id === opening.parent)?.[0] ?? -1) : null;
      while (source !== null && (this.logs.get(source)?.sourceAt ?? -1) >= sourceAt)
        source = this.logs.get(source)?.source ?? null;
      this.logs.set(log, { id: opening.id, owner: "", source, sourceAt, head: opening.seq });
    }
  }
}

function openingFrom(header: Header, seq: number): Entry {
  const { id, owner, name, agent, model, approve, tools, customTools, workspace, project, spawn } = header;
  const { parent, origin, createdAt: at } = header;
  if (seq > 1) return { type: "forked", seq, at, id, parent: parent?.id ?? "", name, workspace, checkpoint: origin };
  const makeup = { agent, model, approve, tools, customTools, workspace, project, spawn };
  return { type: "created", seq, at, id, owner, name, ...makeup };
}

/** Later entries refer to positions, so each lost one gets a placeholder. Returns how many were lost, and the head. */
function fillGaps(connection: Connection, log: number, sourceAt: number, head: number): { lost: number; head: number } {
  const rows = connection
    .sql<[number, number]>(
      `SELECT place & ${LAST_SEQ}, at FROM entries WHERE place > (? << 32 | ?) AND place < ((? + 1) << 32) ORDER BY place`,
    )
    .raw()
    .all(log, sourceAt, log);
  let [last, lost] = [sourceAt, 0];
  const fillThrough = (end: number, at: number): void => {
    const text = `Entries ${last + 1} to ${end} were lost when the database was damaged.`;
    for (let seq = last + 1; seq <= end; seq++, lost++) {
      const notice = { type: "notice", seq, at, audience: "both", text } as const;
      insertEntry(connection, log, seq === last + 1 ? notice : { type: "annotated", seq, at, topic: "lost", data: {} });
    }
    last = Math.max(last, end);
  };
  for (const [seq, at] of rows) {
    if (seq - last > LONGEST_GAP) break;
    fillThrough(seq - 1, at);
    last = seq;
  }
  if (head - last <= LONGEST_GAP) fillThrough(head, rows.at(-1)?.[1] ?? 0);
  connection.sql("DELETE FROM entries WHERE place > (? << 32 | ?) AND place < ((? + 1) << 32)").run(log, last, log);
  return { lost, head: last };
}

function placeLogs(connection: Connection, found: FoundRows, losses: string[]): void {
  const placed = new Set<number>();
  const forkPoints = new Map<number | null, number>();
  for (const { source, sourceAt } of found.logs.values())
    forkPoints.set(source, Math.max(sourceAt, forkPoints.get(source) ?? 0));
  for (const [log, known] of [...found.logs].sort(([a], [b]) => a - b)) {
    const { id, source, sourceAt, header } = known;
    const opens = found.openings.get(log)?.seq === sourceAt + 1;
    if ((source !== null && !placed.has(source)) || (!opens && !header)) {
      if (id) losses.push(`${id} was lost, since the start of its history can't be read.`);
      continue;
    }
    if (!opens && header) insertEntry(connection, log, openingFrom(header, sourceAt + 1));
    const { lost, head } = fillGaps(connection, log, sourceAt, Math.max(known.head, forkPoints.get(log) ?? 0));
    const { changes } = connection
      .sql(
        `INSERT OR IGNORE INTO sessions (log, id, owner, source, source_at, head, updated_at, working, scheduled, header)
         VALUES (?, ?, ?, ?, ?, ?, 0, 0, 0, '')`,
      )
      .run(log, id, known.owner, source, sourceAt, head);
    if (changes > 0) placed.add(log);
    if (lost > 0) losses.push(`${id ?? "The history that a fork inherits"} lost ${lost} of its ${head} entries.`);
  }
  const nameless = connection
    .sql<number>(
      "SELECT count(DISTINCT place >> 32) FROM entries WHERE place >> 32 NOT IN (SELECT value FROM json_each(?))",
    )
    .pluck()
    .get(JSON.stringify([...found.logs.keys()]));
  if (nameless) losses.push(`Sessions that were lost with their ids: ${nameless}.`);
  connection.db.exec(`DELETE FROM entries WHERE place >> 32 NOT IN (SELECT log FROM sessions);
    DELETE FROM records WHERE log NOT IN (SELECT log FROM sessions) AND log IS NOT NULL`);
}

/** Entries that are lost may have been calls that ran, so no run is taken up again. */
function rebuild(connection: Connection, session: string, losses: string[]): void {
  const writer = new LogWriter(connection, new SessionRows(connection), Date.now);
  const unfinished = new UnfinishedWork();
  try {
    const derived = derive(connection, session, (entry) => unfinished.note(entry));
    const { owner, name } = derived.header;
    const taken = connection.sql("SELECT 1 FROM sessions WHERE owner = ? AND name = ?").get(owner, name) !== undefined;
    // A lost entry may also have said that a chat message was sent.
    const unsent = [...derived.outbox.keys()].map((key) => Number(key.split("/").at(-1)));
    rewrite(connection, { ...derived, header: { ...derived.header, name: taken ? null : name }, outbox: new Map() });
    const error = "It was waiting when the database was repaired.";
    writer.append(
      session,
      [
        ...(taken ? [{ type: "configured", name: null } as const] : []),
        ...unsent.map((outgoing) => ({ type: "outgoing_settled", outgoing, error }) as const),
        ...unfinished.closing(derived.header, STOPPED),
      ],
      { verbatim: true },
    );
  } catch (error) {
    if (!hasCode(error, "damaged")) throw error;
    losses.push(`${session} was lost, since its history can't be followed.`);
    writer.delete(session);
  }
}

function freeName(home: string): string {
  for (let attempt = 1; ; attempt++) {
    const file = join(home, `salvaged${attempt === 1 ? "" : `-${attempt}`}.db`);
    if (!existsSync(file)) return file;
  }
}

/** Writes what can be read of the home's database into a new file beside it. The original is only read. */
export function salvage(settings: Settings): Promise<Salvaged> {
  return withHomeScratch(settings, async (folder) => {
    const losses: string[] = [];
    const pages = new RawPages(databasePath(settings.home));
    const sessions = await withConnection(databasePath(folder), (connection) =>
      connection.write(() => {
        const found = new FoundRows(connection);
        for (const row of pages.rows()) found.take(row);
        found.inferMissingRows();
        placeLogs(connection, found, losses);
        for (const session of sessionIds(connection)) rebuild(connection, session, losses);
        resetIndex(connection);
        return sessionIds(connection).length;
      }),
    ).finally(() => pages.close());
    const file = freeName(settings.home);
    await rename(databasePath(folder), file);
    await syncPath(settings.home);
    return { file, sessions, losses };
  });
}
