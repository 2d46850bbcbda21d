import type pg from "pg";
import { PerdureError } from "../../base/errors.js";
import { type Database, ignore } from "./database.js";

/** Which of two connections asks, in turn. The order defeats a pooler that takes its servers in rotation. */
const TURNS = [0, 0, 1, 0, 1, 1];

/**
 * Settings, prepared statements, advisory locks and LISTEN all belong to a session. Behind a transaction pooler, a
 * connection changes its server process, or two connections share one.
 */
export async function refuseTransactionPooler(database: Database): Promise<void> {
  // The usual settings would stay behind on server connections that other programs share.
  const pool = database.newPool({ max: 2, onConnect: (client) => void client.on("error", ignore) });
  const clients: pg.PoolClient[] = [];
  const seen = [new Set<number>(), new Set<number>()];
  // The driver reads certificate files as it makes a client, and throws there.
  const connect = async (): Promise<pg.PoolClient> => pool.connect();
  try {
    for (const turn of TURNS) {
      clients[turn] ??= await database.explained(connect());
      const rows = await database.on(clients[turn]).rows<{ pid: number }>("SELECT pg_backend_pid() AS pid");
      for (const { pid } of rows) seen[turn]?.add(pid);
    }
  } finally {
    for (const client of clients) client.release();
    await pool.end();
  }
  const pids = seen.flatMap((each) => [...each]);
  if (pids.length === 2 && pids[0] !== pids[1]) return;
  throw new PerdureError(
    "invalid",
    `${database.place} is a transaction pooler, and Perdure needs connections that keep their session. Point PERDURE_DATABASE_URL at the database itself, or at a pooler in session mode (PgBouncer's pool_mode = session).`,
  );
}
