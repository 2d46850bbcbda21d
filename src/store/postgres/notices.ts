import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { tryParseJson } from "../../base/json.js";
import { arraysOf, Batches, rowsFrom } from "./batches.js";
import { type Database, ignore, type Sql } from "./database.js";

const CHANGES = "perdure_changes";
const TO_ALL = "perdure_all";
/** A payload must be under 8,000 bytes. */
const PIECE = 7800;
const GATHER_MS = 20;
const RETRY_MS = 250;

type Notice = readonly [channel: string, payload: string];

const NOTICES = { channel: "text", payload: "text" };
const NOTIFY = `SELECT count(pg_notify(channel, payload)) FROM ${rowsFrom(1, NOTICES)}`;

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
    changed: [session: string | null, head?: number];
    message: [message: unknown, from: string];
  }>().setMaxListeners(0);
  /** Each with its head, or 0 if more changed than that its log grew. */
  private untold = new Map<string, number>();
  private telling: NodeJS.Timeout | undefined;
  private stopped = false;
  private arriving: Arriving | undefined;
  private messages = 0;
  private readonly sending = new Batches<Notice[], object>((notices) => this.notify(notices.flat()));

  constructor(private readonly database: Database) {}

  /** Notifies other processes that these sessions changed, when the transaction commits. */
  async changed(sql: Sql, sessions: readonly string[]): Promise<void> {
    await sql.prepared(`SELECT ${this.change("id")} FROM unnest($1::text[]) id`, [sessions]);
  }

  /**
   * For a holder's own changes, after their commit. Commits that notify wait for each other's flush to disk, all over
   * the database, and this spares most of them. If the holder dies first, whoever frees its sessions tells of them.
   */
  changedByHolder(session: string, head = 0): void {
    this.note(session, head);
    this.tellIn(GATHER_MS);
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.telling);
  }

  /** `changed` as an SQL expression. */
  change(session: string, head = "0"): string {
    return `pg_notify('${CHANGES}', '${this.self} ' || ${head} || ' ' || ${session})`;
  }

  /** Tells this process, in a task of its own, so that a listener's bug can't make a stored write look failed. */
  announce(session: string | null, head?: number): void {
    queueMicrotask(() => this.events.emit("changed", session, head));
  }

  /** The notices of one transaction arrive together and in order, so a long message goes in pieces. */
  async send(to: string | null, message: unknown): Promise<void> {
    const text = Buffer.from(JSON.stringify(message)).toString("base64");
    const count = Math.ceil(text.length / PIECE);
    // The number keeps pieces distinct, since a transaction drops a notice that it has already sent.
    const from = `${this.self} ${++this.messages}`;
    const piece = (n: number): Notice => [
      to ?? TO_ALL,
      `${from} ${n} ${count} ${text.slice(n * PIECE, (n + 1) * PIECE)}`,
    ];
    await this.sending.add(Array.from({ length: count }, (_, n) => piece(n)));
  }

  receive(channel: string, payload = ""): void {
    const [from = "", ...rest] = payload.split(" ");
    if (from === this.self) return;
    if (channel === CHANGES) {
      this.announce(rest.slice(1).join(" "), Number(rest[0]) || undefined);
      return;
    }
    const [, index, count, piece = ""] = rest;
    if (index === "0") this.arriving = { from, pieces: [] };
    const { arriving } = this;
    if (arriving?.from !== from || arriving.pieces.push(piece) < Number(count)) return;
    this.arriving = undefined;
    const message = tryParseJson(Buffer.from(arriving.pieces.join(""), "base64").toString());
    // Ignore a payload that is not JSON: anyone who can connect to the database can notify.
    if (message !== undefined) queueMicrotask(() => this.events.emit("message", message, from));
  }

  private note(session: string, head: number): void {
    const noted = this.untold.get(session) ?? head;
    this.untold.set(session, noted && head && Math.max(noted, head));
  }

  /** The changes that are still untold go along. */
  private async notify(messages: readonly Notice[]): Promise<[]> {
    const { untold } = this;
    this.untold = new Map();
    const notices = [...[...untold].map(([id, head]): Notice => [CHANGES, `${this.self} ${head} ${id}`]), ...messages];
    try {
      if (notices.length > 0) await this.database.prepared(NOTIFY, arraysOf(NOTICES, notices));
      return [];
    } catch (error) {
      for (const [session, head] of untold) this.note(session, head);
      this.tellIn(RETRY_MS);
      throw error;
    }
  }

  private tellIn(ms: number): void {
    if (this.stopped || this.untold.size === 0) return;
    this.telling ??= setTimeout(() => {
      this.telling = undefined;
      this.sending.add([]).catch(ignore);
    }, ms).unref();
  }
}
