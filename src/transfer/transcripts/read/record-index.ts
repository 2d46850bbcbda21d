import type { Database, Statement } from "better-sqlite3";
import { openSqliteFile } from "../../../store/sqlite/open-file.js";
import { type Link, MAIN_THREAD, type ResultStep, type Step } from "../formats/format.js";

const SCHEMA = `
  PRAGMA cache_size = -16000;
  CREATE TABLE links (
    n INTEGER PRIMARY KEY, id TEXT UNIQUE, parent TEXT, root INTEGER, thread TEXT, grp INTEGER, aside INTEGER,
    typed INTEGER, at INTEGER
  );
  CREATE INDEX by_thread ON links (thread, n);
  CREATE INDEX by_group ON links (grp) WHERE grp IS NOT NULL;
  CREATE TABLE steps (n INTEGER PRIMARY KEY, json TEXT);
  CREATE TABLE calls (call TEXT, n INTEGER, PRIMARY KEY (call, n)) WITHOUT ROWID;
  CREATE TABLE results (n INTEGER, call TEXT, json TEXT);
  CREATE INDEX by_call ON results (call, n);
  CREATE INDEX by_link ON results (n);
  -- The main branches. A position grows from a thread's root to its leaf.
  CREATE TABLE branch (position INTEGER PRIMARY KEY, n INTEGER UNIQUE);
  BEGIN`;

const PAGE = 500;

interface Row {
  n: number;
  id: string | null;
  parent: string | null;
  root: number;
}

export interface BranchRecord {
  n: number;
  position: number;
  group: number | null;
  at: number | null;
}

export interface Answer {
  n: number;
  at: number | null;
  onBranch: boolean;
  result: ResultStep;
}

/** A transcript's records in a temporary database, so that following their links takes no memory. */
export class RecordIndex {
  /** SQLite keeps a database with no name in a file that no one else can open, and that a crash can't leave behind. */
  readonly #db: Database = openSqliteFile("");
  readonly #statements = new Map<string, Statement>();
  #position = 0;

  constructor() {
    this.#db.exec(SCHEMA);
  }

  #sql<T = unknown>(text: string): Statement<unknown[], T> {
    const statement = this.#statements.get(text) ?? this.#db.prepare(text);
    this.#statements.set(text, statement);
    return statement as Statement<unknown[], T>;
  }

  /** A record that was written twice counts once. */
  add({ id, parent, thread = MAIN_THREAD, group, aside = false, at, steps }: Link): void {
    const typed = steps.some((step) => step.kind === "said" && step.source.kind === "person");
    const others = steps.filter((step) => step.kind !== "result");
    const json = JSON.stringify(others);
    const { changes, lastInsertRowid: n } = this.#sql(
      "INSERT OR IGNORE INTO links VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
    ).run(id, parent, Number(parent === null), thread, group, Number(aside), Number(typed), at);
    if (changes === 0) return;
    if (others.length > 0) this.#sql("INSERT INTO steps VALUES (?, ?)").run(n, json);
    for (const step of steps) {
      if (step.kind === "result")
        this.#sql("INSERT INTO results VALUES (?, ?, ?)").run(n, step.call, JSON.stringify(step));
      for (const part of step.kind === "reply" ? step.parts : []) {
        if (part.type === "call") this.#sql("INSERT OR IGNORE INTO calls VALUES (?, ?)").run(part.nativeId, n);
      }
    }
  }

  threadOf(id: string): string | undefined {
    return this.#sql<string>("SELECT thread FROM links WHERE id = ?").pluck().get(id);
  }

  rollBack(turns: number): void {
    const from = this.#sql("SELECT min(n) FROM (SELECT n FROM links WHERE typed ORDER BY n DESC LIMIT ?)")
      .pluck()
      .get(Math.min(turns, 2 ** 31));
    for (const table of ["links", "steps", "calls", "results"])
      this.#sql(`DELETE FROM ${table} WHERE n >= ?`).run(from);
  }

  /** The threads that hold a message, the main one first. */
  threads(): string[] {
    const found = "SELECT thread FROM links WHERE NOT aside GROUP BY thread ORDER BY thread != '', min(n)";
    return this.#sql<string>(found).pluck().all();
  }

  /** The last message, or the end of the bookkeeping that goes on from it. */
  #leaf(thread: string): Row | undefined {
    let leaf = this.#sql<Row>("SELECT * FROM links WHERE thread = ? AND NOT aside ORDER BY n DESC LIMIT 1").get(thread);
    if (!leaf) return undefined;
    const later = this.#sql<Row>("SELECT * FROM links WHERE thread = ? AND n > ? ORDER BY n").iterate(thread, leaf.n);
    for (const row of later) if (row.parent === null || row.parent === leaf.id) leaf = row;
    return leaf;
  }

  /** Finds a thread's main branch, and returns the range of its positions. A loop of links ends like a broken link. */
  walk(thread: string): { first: number; last: number } {
    const last = this.#position - 1;
    const unvisited = "thread = ? AND NOT EXISTS (SELECT 1 FROM branch WHERE branch.n = links.n)";
    const parentOf = this.#sql<Row>(`SELECT * FROM links WHERE id = ? AND ${unvisited}`);
    const before = this.#sql<Row>(`SELECT * FROM links WHERE n < ? AND ${unvisited} ORDER BY n DESC LIMIT 1`);
    for (let row = this.#leaf(thread); row; ) {
      this.#sql("INSERT INTO branch VALUES (?, ?)").run(--this.#position, row.n);
      row = row.root ? undefined : (parentOf.get(row.parent, thread) ?? before.get(row.n, thread));
    }
    return { first: this.#position, last };
  }

  *branch({ first, last }: { first: number; last: number }): Iterable<BranchRecord> {
    const page = this.#sql<BranchRecord>(
      `SELECT n, position, grp AS "group", at FROM branch JOIN links USING (n)
       WHERE position BETWEEN ? AND ? ORDER BY position`,
    );
    for (let from = first; from <= last; from += PAGE) yield* page.all(from, Math.min(from + PAGE - 1, last));
  }

  positionOf(id: string): number | undefined {
    return this.#sql<number>("SELECT position FROM links JOIN branch USING (n) WHERE id = ?").pluck().get(id);
  }

  /** A thread's first prompt. Empty when it has none. */
  promptOf(thread: string): string {
    const found = "SELECT json FROM links JOIN steps USING (n) WHERE thread = ? AND typed ORDER BY n LIMIT 1";
    const step = (JSON.parse(this.#sql<string>(found).pluck().get(thread) ?? "[]") as Step[]).at(-1);
    return step?.kind === "said" ? step.text : "";
  }

  /** Removes the steps that it returns, so that none is imported twice. */
  takeSteps(n: number): Step[] {
    return JSON.parse(this.#sql<string>("DELETE FROM steps WHERE n = ? RETURNING json").pluck().get(n) ?? "[]");
  }

  membersOf(group: number): number[] {
    return this.#sql<number>("SELECT n FROM links WHERE grp = ? ORDER BY n").pluck().all(group);
  }

  /** The result of the call in record `n`. Ids can repeat, so it must come before the next reply's call with that id. */
  takeAnswer(call: string, n: number, replyEnd: number): Answer | undefined {
    const row = this.#sql<{ rowid: number; n: number; at: number | null; position: number | null }>(
      `SELECT results.rowid, n, at, position FROM results JOIN links USING (n) LEFT JOIN branch USING (n)
       WHERE call = @call AND n < coalesce((SELECT min(n) FROM calls WHERE call = @call AND n > @replyEnd), 1e15)
         AND n >= iif(EXISTS (SELECT 1 FROM calls WHERE call = @call AND n < @n), @n, 0)
       ORDER BY position IS NULL, n, results.rowid LIMIT 1`,
    ).get({ call, n, replyEnd });
    if (!row) return undefined;
    const json = this.#sql<string>("DELETE FROM results WHERE rowid = ? RETURNING json").pluck().get(row.rowid);
    return { n: row.n, at: row.at, onBranch: row.position !== null, result: JSON.parse(json ?? "") };
  }

  /** The results in record `n` that no call has taken, and that no later one can. */
  orphansIn(n: number): ResultStep[] {
    const found = `SELECT json FROM results WHERE n = ?
      AND coalesce((SELECT min(calls.n) FROM calls WHERE calls.call = results.call), 0) <= results.n`;
    return this.#sql<string>(found)
      .pluck()
      .all(n)
      .map((json) => JSON.parse(json));
  }

  close(): void {
    this.#db.close();
  }
}
