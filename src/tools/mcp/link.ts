import { z } from "zod";
import { Lock } from "../../base/lock.js";
import type { Records } from "../../base/records.js";
import { JsonObject } from "../../session/format/content.js";
import { digest } from "../text.js";
import type { Connection, ConnectOptions } from "./connection.js";
import type { ServerEntry } from "./entry.js";

const KIND = "mcp-tools";
const FRESH_MS = 86_400_000;

const ListedTool = z.object({
  name: z.string(),
  description: z.string().optional(),
  inputSchema: JsonObject,
  annotations: z.object({ readOnlyHint: z.boolean().optional(), openWorldHint: z.boolean().optional() }).optional(),
});
export type ListedTool = z.infer<typeof ListedTool>;

const Listing = z.object({ at: z.number(), tools: z.array(ListedTool) });

export interface LinkOptions extends Omit<ConnectOptions, "signal"> {
  records: Records;
  /** Part of the tool list's cache key, since one command can start different servers in different directories. */
  directory: string | undefined;
}

/** One server of one awake session. It is started by the first call, and again by the first after it died. */
export class Link {
  readonly #entry: ServerEntry;
  readonly #options: LinkOptions;
  readonly #key: string;
  readonly #closing = new AbortController();
  readonly #lock = new Lock();
  #connection: Connection | undefined;

  constructor(entry: ServerEntry, options: LinkOptions) {
    this.#entry = entry;
    this.#options = options;
    this.#key = digest([entry, entry.type === "stdio" ? options.directory : null]);
  }

  /** The list from the last time that the server ran, so that a wake need not start it. */
  async tools(): Promise<ListedTool[]> {
    const known = Listing.safeParse((await this.#options.records.get(KIND, this.#key))?.value).data;
    if (known && Date.now() - known.at < FRESH_MS) return known.tools;
    return this.connected().then(toolsOf, (error) => known?.tools ?? Promise.reject(error));
  }

  connected(): Promise<Connection> {
    return this.#lock.run(async () => {
      if (this.#connection?.isAlive()) return this.#connection;
      await this.#disconnect();
      this.#connection = await this.#start();
      return this.#connection;
    });
  }

  close(): Promise<void> {
    this.#closing.abort(new Error("the session went to sleep"));
    return this.#lock.run(() => this.#disconnect());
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
      await this.#options.records.put(KIND, this.#key, { at: Date.now(), tools: toolsOf(connection) });
    } catch (error) {
      await connection.close();
      throw error;
    }
    return connection;
  }
}

/** Sorted, because the list is part of the cached prefix. */
function toolsOf({ tools }: Connection): ListedTool[] {
  return tools.flatMap((tool) => ListedTool.safeParse(tool).data ?? []).sort((a, b) => (a.name < b.name ? -1 : 1));
}
