import type { ElicitResult } from "@modelcontextprotocol/client";
import { z } from "zod";
import { Lock } from "../../base/lock.js";
import type { Records } from "../../base/records.js";
import { aborted, scoped } from "../../base/wait.js";
import { digest } from "../text.js";
import type { Connection, ConnectOptions } from "./connection.js";
import type { ServerEntry } from "./entry.js";
import { Listing } from "./listing.js";
import type { OpenRequest } from "./open-request.js";

const KIND = "mcp-tools";
const FRESH_MS = 86_400_000;

/** A list that was stored before prompts and instructions were is not `whole`. */
const Stored = Listing.extend({ at: z.number(), whole: z.boolean().optional() });

export interface LinkOptions extends Omit<ConnectOptions, "signal"> {
  records: Records;
  /** Part of the listing's cache key: what a server offers can depend on its directory, or on who signed in. */
  variant: string | number | undefined;
}

/** One server of one awake session. It is started by the first call, and again by the first after it died. */
export class Link {
  /** By the call's idempotency key, the requests that the server holds open while a person is asked. */
  readonly waiting = new Map<string, OpenRequest>();
  /** By call and question, the answers that came too late for their request. Each is given once, to a repeat. */
  readonly lateAnswers = new Map<string, ElicitResult>();
  readonly key: string;
  readonly #entry: ServerEntry;
  readonly #options: LinkOptions;
  readonly #closing = new AbortController();
  readonly #lock = new Lock();
  #connection: Connection | undefined;

  constructor(entry: ServerEntry, options: LinkOptions) {
    this.#entry = entry;
    this.#options = options;
    this.key = digest([entry, options.variant ?? null]);
  }

  /** What the server offered when it last ran, however long ago. */
  async remembered(): Promise<z.infer<typeof Stored> | undefined> {
    return Stored.safeParse((await this.#options.records.get(KIND, this.key))?.value).data;
  }

  /** A recent listing is used, so that a wake need not start the server. */
  async listing(): Promise<Listing> {
    const known = await this.remembered();
    if (known?.whole && Date.now() - known.at < FRESH_MS) return known;
    return this.#connected().then(
      ({ listing }) => listing,
      (error) => known ?? Promise.reject(error),
    );
  }

  /** `signal` ends the wait, and not the start, which other calls may share. */
  async connected(signal: AbortSignal): Promise<Connection> {
    const connecting = this.#connected();
    await scoped(signal, (waiting) => Promise.race([connecting, aborted(waiting)]));
    signal.throwIfAborted();
    return connecting;
  }

  close(): Promise<void> {
    this.#closing.abort(new Error("the session went to sleep"));
    return this.#lock.run(() => this.#disconnect());
  }

  #connected(): Promise<Connection> {
    return this.#lock.run(async () => {
      if (this.#connection?.isAlive()) return this.#connection;
      await this.#disconnect();
      this.#connection = await this.#start();
      return this.#connection;
    });
  }

  async #disconnect(): Promise<void> {
    const connection = this.#connection;
    this.#connection = undefined;
    await connection?.close();
  }

  async #start(): Promise<Connection> {
    const { signal } = this.#closing;
    const { connect } = await import("./connection.js");
    signal.throwIfAborted();
    const connection = await connect(this.#entry, { ...this.#options, signal });
    try {
      await this.#options.records.put(KIND, this.key, { ...connection.listing, at: Date.now(), whole: true });
      return connection;
    } catch (error) {
      await connection.close();
      throw error;
    }
  }
}
