import { decodeHeader } from "../codec.js";
import { noSession } from "../errors.js";
import type { Lease } from "../store.js";
import { type Database, ignore, type Transaction } from "./database.js";
import type { Heartbeat } from "./heartbeat.js";
import type { Notices } from "./notices.js";
import type { Queues, WakeUp } from "./queues.js";

/** SQL: whether a live process holds the row of `sessions`. */
export const HELD = "EXISTS (SELECT FROM holders WHERE holders.id = holder AND expires_at > clock_timestamp())";

/** A session that was claimed only to be let go again is not offered at once, or nodes would pass it round for ever. */
const FRUITLESS_WAIT_MS = 1000;

type Freed = Omit<WakeUp, "dueAt"> & { id: string; head: number; dueAt: number | null };
const FREED = `RETURNING log, id, head, node, due_at AS "dueAt"`;

export class Leases {
  private readonly headAtClaim = new Map<string, number>();
  /** The epochs of leases that this process no longer uses, but that the database may still record as its own. */
  private readonly stray = new Map<string, number>();

  constructor(
    private readonly database: Database,
    private readonly notices: Notices,
    private readonly heartbeat: Heartbeat,
    private readonly queues: Queues,
  ) {
    heartbeat.events.on("beat", () => {
      for (const [session, epoch] of [...this.stray]) this.release(session, epoch).catch(ignore);
    });
  }

  async claim(session: string): Promise<Lease | undefined> {
    let lease: Lease | undefined;
    try {
      await this.database.write(async (sql) => {
        lease = await this.take(sql, session);
      });
    } catch (error) {
      if (lease) this.stray.set(session, lease.epoch);
      throw error;
    }
    if (!lease) return undefined;
    this.stray.delete(session);
    this.headAtClaim.set(session, lease.header.head);
    this.notices.announce(session);
    this.notices.changedByHolder(session);
    return lease;
  }

  async release(session: string, epoch: number): Promise<void> {
    this.stray.delete(session);
    const head = this.headAtClaim.get(session);
    this.headAtClaim.delete(session);
    const releasing = this.database.write(async (sql) => {
      const freed = await sql.prepared<Freed>(
        `UPDATE sessions SET holder = NULL WHERE id = $1 AND epoch = $2 AND holder = $3 ${FREED}`,
        [session, epoch, this.notices.self],
      );
      const fruitless = freed.some((row) => row.head === head && (row.dueAt ?? Infinity) <= Date.now());
      return this.offer(sql, freed, fruitless ? FRUITLESS_WAIT_MS : 0);
    });
    releasing.catch(() => this.stray.set(session, epoch));
    for (const id of await releasing) this.notices.announce(id);
  }

  /** Frees the sessions of processes whose leases have expired. */
  async reap(): Promise<void> {
    const expired = "SELECT id FROM holders WHERE expires_at <= clock_timestamp() AND id != $1";
    const sessions = await this.database.write(async (sql) => {
      const dead = await sql.rows<{ id: string }>(
        `DELETE FROM holders WHERE id IN (${expired} FOR UPDATE SKIP LOCKED) RETURNING id`,
        [this.notices.self],
      );
      const orphan = `UPDATE sessions SET holder = NULL, orphaned = true WHERE holder = ANY ($1) ${FREED}`;
      return this.offer(sql, await sql.rows<Freed>(orphan, [dead.map(({ id }) => id)]), 0);
    });
    for (const id of sessions) this.notices.announce(id);
  }

  private async take(sql: Transaction, session: string): Promise<Lease | undefined> {
    const { self } = this.notices;
    // The lock keeps `reap` from removing this process just as it gains a session, which nobody would then free.
    const alive = "SELECT FROM holders WHERE id = $1 AND expires_at > clock_timestamp() FOR KEY SHARE";
    if ((await sql.prepared(alive, [self])).length === 0) await this.heartbeat.renew(sql);
    const [row] = await sql.prepared<{ epoch: number; holder: string | null; orphaned: boolean; header: string }>(
      "SELECT epoch, holder, orphaned, header FROM sessions WHERE id = $1 FOR NO KEY UPDATE",
      [session],
    );
    if (!row) throw noSession(session);
    const header = decodeHeader(row.header, session);
    const taken = await sql.prepared(
      `UPDATE sessions SET epoch = epoch + 1, holder = $2, orphaned = false WHERE id = $1 AND (holder = $2 OR NOT ${HELD})
       RETURNING 1`,
      [session, self],
    );
    if (taken.length === 0) return undefined;
    return { epoch: row.epoch + 1, takenOver: row.orphaned || (row.holder !== null && row.holder !== self), header };
  }

  private async offer(sql: Transaction, freed: readonly Freed[], waitMs: number): Promise<string[]> {
    for (const { log, dueAt, node } of freed)
      if (dueAt !== null) await this.queues.enqueue(sql, { log, dueAt, node }, { waitMs });
    const sessions = freed.map(({ id }) => id);
    if (sessions.length > 0) await this.notices.changed(sql, sessions);
    return sessions;
  }
}
