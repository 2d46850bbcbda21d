import { isDiskFull } from "../../base/errors.js";
import type { Connection } from "./connection.js";
import { SqliteError } from "./open-file.js";

export async function vacuum(connection: Connection): Promise<void> {
  await rewrite(connection).catch((error: unknown) => {
    if (isDiskFull(error)) connection.emptyWal();
    throw error;
  });
}

async function rewrite(connection: Connection): Promise<void> {
  const { db } = connection;
  // FTS5 only marks a row as deleted. Its terms go when the segments are merged.
  await connection.write(() => db.exec("INSERT INTO terms (terms) VALUES ('optimize')"));
  await connection.run(() => {
    // The copy is as large as the database, so it can't be made in memory.
    db.pragma("temp_store = FILE");
    try {
      db.exec("VACUUM");
    } finally {
      db.pragma("temp_store = MEMORY");
    }
  }, connection.drawOnReserve);
  await connection.run(() => {
    const busy = db.pragma("wal_checkpoint(TRUNCATE)", { simple: true });
    if (busy) throw new SqliteError("A reader still needs the WAL.", "SQLITE_BUSY");
  });
}
