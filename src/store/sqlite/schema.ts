import type { Database } from "better-sqlite3";
import { PerdureError } from "../../base/errors.js";
import { newerFormat } from "../errors.js";

/** "Prdr" */
const APPLICATION_ID = 0x50726472;

/** Step n takes a database from format n to n + 1. A released step never changes. */
export const MIGRATIONS: readonly string[] = [
  `
  -- A row whose id is null is what remains of a deleted session: the entries that its forks inherit.
  CREATE TABLE sessions (
    log INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT UNIQUE,
    owner TEXT NOT NULL,
    name TEXT,
    spawner TEXT,
    source INTEGER,
    source_at INTEGER NOT NULL,
    epoch INTEGER NOT NULL DEFAULT 0,
    holder TEXT,
    head INTEGER NOT NULL,
    project TEXT,
    updated_at INTEGER NOT NULL,
    due_at INTEGER,
    working INTEGER NOT NULL,
    scheduled INTEGER NOT NULL,
    header TEXT NOT NULL
  );
  CREATE UNIQUE INDEX by_name ON sessions (owner, name) WHERE name IS NOT NULL;
  CREATE INDEX by_spawner ON sessions (spawner) WHERE spawner IS NOT NULL;
  CREATE INDEX by_source ON sessions (source, source_at) WHERE source IS NOT NULL;
  CREATE INDEX by_holder ON sessions (holder) WHERE holder IS NOT NULL;
  -- Held sessions are few and change with every step. They stay out of these, so that their commits touch no index.
  CREATE INDEX by_time ON sessions (updated_at) WHERE holder IS NULL;
  CREATE INDEX by_owner ON sessions (owner, updated_at) WHERE holder IS NULL;
  CREATE INDEX by_project ON sessions (project, updated_at) WHERE holder IS NULL AND project IS NOT NULL;
  CREATE INDEX by_work ON sessions (updated_at) WHERE holder IS NULL AND working;
  CREATE INDEX by_schedules ON sessions (updated_at) WHERE holder IS NULL AND scheduled;
  CREATE INDEX by_due ON sessions (due_at) WHERE holder IS NULL AND due_at IS NOT NULL;

  -- place is log << 32 | seq, here and as the rowid of terms.
  CREATE TABLE entries (place INTEGER PRIMARY KEY, at INTEGER NOT NULL, type TEXT NOT NULL, body BLOB NOT NULL);
  CREATE TABLE used_keys (log INTEGER, key TEXT, seq INTEGER NOT NULL, PRIMARY KEY (log, key)) WITHOUT ROWID;

  CREATE TABLE records (
    kind TEXT, key TEXT, version INTEGER NOT NULL, log INTEGER, value TEXT NOT NULL, PRIMARY KEY (kind, key)
  ) WITHOUT ROWID;
  CREATE INDEX by_log ON records (log) WHERE log IS NOT NULL;

  CREATE VIRTUAL TABLE terms USING fts5 (
    text, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_'"
  );
  CREATE TABLE unindexed (log INTEGER PRIMARY KEY, after INTEGER NOT NULL);
  `,
  `
  -- Format 2 has entries and header fields that a reader of format 1 would call damaged, or drop.
  `,
];

export function formatOf(db: Database, known: number): number {
  const { format, application, tables } = db
    .prepare(
      `SELECT user_version AS format, application_id AS application, (SELECT count(*) FROM sqlite_schema) AS tables
       FROM pragma_user_version, pragma_application_id`,
    )
    .get() as { format: number; application: number; tables: number };
  if (application !== APPLICATION_ID && tables > 0) {
    throw new PerdureError("unavailable", `${db.name} is another program's database. Move it, or use another home.`);
  }
  if (format > known) throw newerFormat(db.name, format, known);
  return format;
}

/** Brings a new or older database to the current format, all or nothing, and refuses a newer one untouched. */
export function migrate(db: Database, migrations: readonly string[] = MIGRATIONS): void {
  const found = formatOf(db, migrations.length);
  if (found === 0) db.pragma("page_size = 4096");
  db.pragma("journal_mode = WAL");
  if (found === migrations.length) return;
  db.transaction(() => migrateWithin(db, migrations)).immediate();
}

/** For a transaction that has the write lock. Another process may have migrated while it waited for that. */
export function migrateWithin(db: Database, migrations: readonly string[] = MIGRATIONS): void {
  for (const step of migrations.slice(formatOf(db, migrations.length))) db.exec(step);
  db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${migrations.length}`);
}
