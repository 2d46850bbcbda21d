import { EventEmitter } from "node:events";
import { hostname } from "node:os";
import type pg from "pg";
import { messageOf } from "../../base/errors.js";
import { newerFormat } from "../errors.js";
import { type Database, ignore, type Sql } from "./database.js";
import type { Notices } from "./notices.js";
import { MIGRATIONS } from "./schema.js";

const BEATS_PER_LEASE = 5;
const LONGEST_RETRY_MS = 250;
const SHORTEST_ANSWER_MS = 1000;
const THIS_PROCESS = `process ${process.pid} on ${hostname()}`;

/**
 * Renews this process's leases, on the connection that listens for notices: it never waits for the pool, and a
 * dead listening connection is noticed within one heartbeat.
 */
export class Heartbeat {
  readonly events = new EventEmitter<{ beat: []; contact: [connected: boolean] }>();
  /** The node's name, if this process runs due sessions from the queues. */
  servingOn: string | null = null;
  servingNodes: ReadonlySet<string> = new Set();
  private readonly pool: pg.Pool;
  private client: pg.PoolClient | undefined;
  private timer: NodeJS.Timeout | undefined;
  private beating: Promise<void> | undefined;
  private renewedAt = performance.now();
  private failing = false;
  private stopped = false;

  constructor(
    private readonly database: Database,
    private readonly notices: Notices,
    private readonly warn: (message: string) => void,
  ) {
    const answerMs = Math.max(database.leaseMs / 2, SHORTEST_ANSWER_MS);
    this.pool = database.newPool({ max: 1, query_timeout: answerMs });
  }

  async start(): Promise<void> {
    await this.beat();
    this.beatIn(this.database.leaseMs / BEATS_PER_LEASE);
  }

  /** A process that a newer release has migrated past stops renewing, and so gives up its sessions. */
  async renew(sql: Sql): Promise<void> {
    const [format] = await sql.prepared<{ version: number; nodes: string[] }>(
      `WITH renewed AS (
         INSERT INTO holders SELECT $1, $2, clock_timestamp() + $3 * interval '1 ms', $5 FROM format WHERE version <= $4
         ON CONFLICT (id) DO UPDATE SET serving_on = excluded.serving_on, expires_at = excluded.expires_at
       ) SELECT version, ARRAY (
         SELECT DISTINCT serving_on FROM holders WHERE serving_on IS NOT NULL AND expires_at > clock_timestamp()
       ) AS nodes FROM format`,
      [this.notices.self, this.servingOn, this.database.leaseMs, MIGRATIONS.length, THIS_PROCESS],
    );
    this.servingNodes = new Set(format?.nodes);
    if (format && format.version > MIGRATIONS.length)
      throw newerFormat(this.database.place, format.version, MIGRATIONS.length);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    this.holdProcess(true);
    await this.beating;
    this.disconnect();
    await this.pool.end();
  }

  private beatIn(ms: number): void {
    if (this.stopped) return;
    this.timer = setTimeout(() => {
      this.beating = this.beat()
        .catch((error: unknown) => this.failed(error))
        .then(() => {
          const interval = this.database.leaseMs / BEATS_PER_LEASE;
          this.beatIn(this.failing ? Math.min(interval, LONGEST_RETRY_MS) : interval);
        });
    }, ms).unref();
  }

  private async beat(): Promise<void> {
    const began = performance.now();
    await this.renew(this.database.on(this.client ?? (await this.connect())));
    this.renewedAt = began;
    if (this.failing) {
      this.warn(`${this.database.place} is back.`);
      this.events.emit("contact", true);
    }
    this.failing = false;
    this.holdProcess(this.stopped);
    this.events.emit("beat");
  }

  private async connect(): Promise<pg.PoolClient> {
    const client = await this.database.explained(this.pool.connect());
    this.client = client;
    client.on("notification", ({ channel, payload }) => this.notices.receive(channel, payload));
    await this.database.on(client).rows(this.notices.channels.map((channel) => `LISTEN "${channel}"`).join(";"));
    // Notifications sent while there was no connection are lost.
    this.notices.announce(null);
    return client;
  }

  private failed(error: unknown): void {
    this.disconnect();
    if (!this.failing) this.warn(messageOf(error));
    this.failing = true;
    if (performance.now() - this.renewedAt >= this.database.leaseMs) this.events.emit("contact", false);
  }

  private disconnect(): void {
    this.client?.removeAllListeners("notification").on("error", ignore).release(true);
    this.client = undefined;
  }

  private holdProcess(hold: boolean): void {
    // The driver has these methods, and its types leave them out.
    const socket = this.client as { ref(): void; unref(): void } | undefined;
    if (hold) socket?.ref();
    else socket?.unref();
  }
}
