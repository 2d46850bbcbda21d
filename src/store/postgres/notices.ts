import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { Lock } from "../../base/lock.js";
import type { Database, Sql } from "./database.js";

const CHANGES = "perdure_changes";
const TO_ALL = "perdure_all";
/** A payload must be under 8,000 bytes. */
const PIECE = 7800;
const GATHER_MS = 5;
const RETRY_MS = 250;

interface Arriving {
  from: string;
  pieces: string[];
}

/** What processes tell each other through LISTEN and NOTIFY. Any of it may be lost. */
export class Notices {
  /** This process's name among its peers. */
  readonly self: string = randomUUID();
  readonly channels: readonly string[] = [CHANGES, TO_ALL, this.self];
  readonly events = new EventEmitter<{
    changed: [session: string | null];
    message: [message: unknown, from: string];
  }>().setMaxListeners(0);
  private readonly untold = new Set<string>();
  private telling: NodeJS.Timeout | undefined;
  private stopped = false;
  private arriving: Arriving | undefined;
  private readonly sending = new Lock();

  constructor(private readonly database: Database) {}

  /** Notifies other processes that these sessions changed, when the transaction commits. */
  async changed(sql: Sql, sessions: readonly string[]): Promise<void> {
    await sql.prepared(`SELECT ${this.change("id")} FROM unnest($1::text[]) id`, [sessions]);
  }

  /**
   * For a holder's own changes, after their commit. Commits that notify wait for each other's flush to disk, all over
   * the database, and this spares most of them. If the holder dies first, whoever frees its sessions tells of them.
   */
  changedByHolder(session: string): void {
    this.untold.add(session);
    this.tellIn(GATHER_MS);
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.telling);
  }

  /** `changed` as an SQL expression. */
  change(session: string): string {
    return `pg_notify('${CHANGES}', '${this.self} ' || ${session})`;
  }

  /** Tells this process, in a task of its own, so that a listener's bug can't make a stored write look failed. */
  announce(session: string | null): void {
    queueMicrotask(() => this.events.emit("changed", session));
  }

  /** The notices of one transaction arrive together and in order, so a long message goes in pieces. */
  async send(to: string | null, message: unknown): Promise<void> {
    const text = Buffer.from(JSON.stringify(message)).toString("base64");
    const count = Math.ceil(text.length / PIECE);
    const payloads = Array.from(
      { length: count },
      (_, n) => `${this.self} ${n} ${count} ${text.slice(n * PIECE, (n + 1) * PIECE)}`,
    );
    const notify = (): Promise<unknown> =>
      this.database.prepared("SELECT count(pg_notify($1, piece)) FROM unnest($2::text[]) piece", [
        to ?? TO_ALL,
        payloads,
      ]);
    await this.sending.run(notify);
  }

  receive(channel: string, payload = ""): void {
    const [from = "", ...rest] = payload.split(" ");
    if (from === this.self) return;
    if (channel === CHANGES) {
      this.announce(rest.join(" "));
      return;
    }
    const [index, count, piece = ""] = rest;
    if (index === "0") this.arriving = { from, pieces: [] };
    const { arriving } = this;
    if (arriving?.from !== from || arriving.pieces.push(piece) < Number(count)) return;
    this.arriving = undefined;
    try {
      const message: unknown = JSON.parse(Buffer.from(arriving.pieces.join(""), "base64").toString());
      queueMicrotask(() => this.events.emit("message", message, from));
    } catch {
      // Ignore a payload that is not JSON: anyone who can connect to the database can notify.
    }
  }

  private tellIn(ms: number): void {
    if (this.stopped || this.untold.size === 0) return;
    this.telling ??= setTimeout(async () => {
      const sessions = [...this.untold];
      this.untold.clear();
      const told = await this.changed(this.database, sessions).then(
        () => true,
        () => false,
      );
      if (!told) for (const session of sessions) this.untold.add(session);
      this.telling = undefined;
      this.tellIn(told ? GATHER_MS : RETRY_MS);
    }, ms).unref();
  }
}
