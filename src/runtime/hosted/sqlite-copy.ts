import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Database from "better-sqlite3";

const quoted = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** A long value is split over pages, where a search of the file's bytes would miss a key in it. */
function blank(database: Database.Database, secrets: readonly string[]): void {
  const columns = database
    .prepare<[], { owner: string; name: string }>(
      "SELECT t.name AS owner, c.name FROM pragma_table_list t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite_%'",
    )
    .all();
  for (const { owner, name } of columns) {
    const column = quoted(name);
    const update = database.prepare(
      `UPDATE ${quoted(owner)} SET ${column} = replace(${column}, @secret, @stars) WHERE typeof(${column}) = 'text' AND instr(${column}, @secret)`,
    );
    for (const secret of secrets) update.run({ secret, stars: "*".repeat(secret.length) });
  }
}

/**
 * One file that holds what a database and its journal have committed, with no secret and no deleted row. It works on a
 * copy, so it takes no lock that the agent would wait for.
 */
export function settledCopy(files: ReadonlyMap<string, Buffer>, secrets: readonly string[]): Buffer {
  const folder = mkdtempSync(join(tmpdir(), "perdure-state-"));
  try {
    for (const [suffix, bytes] of files) writeFileSync(join(folder, `copy${suffix}`), bytes);
    const database = new Database(join(folder, "copy"));
    try {
      for (const pragma of ["trusted_schema = OFF", "synchronous = OFF", "foreign_keys = OFF"]) database.pragma(pragma);
      if (secrets.length > 0) blank(database, secrets);
      database.exec("VACUUM");
      return database.serialize();
    } finally {
      database.close();
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
