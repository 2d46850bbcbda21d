import { ERROR_STATUS, type ErrorCode, messageOf, PerdureError } from "../base/errors.js";
import { tryParseJson } from "../base/json.js";
import { HEARTBEAT, SILENCE_MS } from "./protocol.js";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

export interface ClientOptions {
  url: string;
  token: string;
  fetch?: Fetch;
  /**
   * How long streams, `wait` and a `send` with a key keep trying while the gateway is away. The default is a minute,
   * once the gateway has answered this client at all.
   */
  reconnectMs?: number;
}

export interface Call {
  query?: Readonly<Record<string, string | number | boolean | undefined>>;
  body?: unknown;
  signal?: AbortSignal | undefined;
}

export interface Answer {
  headers: Headers;
  /** Rejects with `unavailable` when the connection breaks or falls silent. Leaving the loop closes it. */
  chunks: AsyncIterable<Uint8Array>;
}

const RECONNECT_MS = 60_000;

function errorIn(body: unknown): PerdureError | undefined {
  const error: unknown = Object(body).error;
  const { code, message }: { code?: unknown; message?: unknown } = Object(error);
  if (typeof message !== "string" || typeof code !== "string" || !Object.hasOwn(ERROR_STATUS, code)) return undefined;
  return new PerdureError(code as ErrorCode, message);
}

async function jsonIn(chunks: AsyncIterable<Uint8Array>): Promise<unknown> {
  const decoder = new TextDecoder();
  let text = "";
  for await (const chunk of chunks) text += decoder.decode(chunk, { stream: true });
  return tryParseJson(text);
}

function rootOf(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol)) {
    throw new PerdureError("invalid", "The gateway's URL must begin with http:// or https://.");
  }
  return parsed.origin + parsed.pathname.replace(/\/+$/, "");
}

/** Requests to one gateway. Every failure is a `PerdureError`, or the reason of the caller's signal. */
export class Transport {
  readonly #options: ClientOptions;
  readonly #root: string;
  #reached = false;

  constructor(options: ClientOptions) {
    if (typeof options.token !== "string" || !/^[\x20-\x7e]+$/.test(options.token.trim())) {
      throw new PerdureError("invalid", "The gateway's token must be printable ASCII, and not empty.");
    }
    this.#options = options;
    this.#root = rootOf(options.url);
  }

  get reconnectMs(): number {
    return this.#options.reconnectMs ?? (this.#reached ? RECONNECT_MS : 0);
  }

  async json<T>(method: string, path: string, call: Call = {}): Promise<T> {
    const { headers, chunks } = await this.open(method, path, call);
    const body = await jsonIn(chunks);
    if (headers.get("preference-applied") === HEARTBEAT) {
      if (body === undefined) throw this.#unreachable("its answer was cut off");
      const error = errorIn(body);
      if (error) throw error;
      return Object(body).result;
    }
    if (body === undefined && method !== "DELETE") throw this.notAGateway("no JSON");
    return body as T;
  }

  async open(method: string, path: string, { query = {}, body, signal }: Call): Promise<Answer> {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = new URLSearchParams(given.map(([key, value]): [string, string] => [key, String(value)]));
    const headers: Record<string, string> = {
      authorization: `Bearer ${this.#options.token.trim()}`,
      prefer: HEARTBEAT,
    };
    if (body !== undefined) headers["content-type"] = "application/json";
    const connection = new AbortController();
    const init = { method, headers, body: JSON.stringify(body), signal: connection.signal };
    // Called on no object, since a browser's `fetch` refuses any `this` but the window.
    const send = this.#options.fetch ?? fetch;
    const url = `${this.#root}${path}${given.length > 0 ? `?${search}` : ""}`;
    // An upload may rightly take longer than any silence.
    const silenceMs = (init.body?.length ?? 0) > 100_000 ? undefined : SILENCE_MS;
    const response = await this.#guard(() => send(url, init), connection, signal, silenceMs);
    const chunks = this.#chunks(response, connection, signal);
    if (!response.ok) throw errorIn(await jsonIn(chunks)) ?? this.#foreign(response.status);
    this.#reached = true;
    return { headers: response.headers, chunks };
  }

  notAGateway(what: string): PerdureError {
    return new PerdureError("failed", `${this.#root} answered with ${what}. Is it a Perdure gateway?`);
  }

  async *#chunks(response: Response, connection: AbortController, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
    const reader = response.body?.getReader();
    if (!reader) return;
    try {
      for (;;) {
        const { done, value } = await this.#guard(() => reader.read(), connection, signal, SILENCE_MS);
        if (done) return;
        yield value;
      }
    } finally {
      await reader.cancel().catch(() => undefined);
    }
  }

  /** One wait on the network, which the caller's signal or a long silence ends. */
  async #guard<T>(step: () => Promise<T>, connection: AbortController, signal?: AbortSignal, ms?: number): Promise<T> {
    signal?.throwIfAborted();
    const abort = (): void => connection.abort();
    const timer = ms === undefined ? undefined : setTimeout(abort, ms);
    signal?.addEventListener("abort", abort);
    try {
      return await step();
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof PerdureError) throw error;
      const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
      throw this.#unreachable(connection.signal.aborted ? "it fell silent" : messageOf(cause) || messageOf(error));
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }

  /** A status with no error of ours in its body, so most likely a proxy's. */
  #foreign(status: number): PerdureError {
    if (status === 413) return new PerdureError("limit", `The request is too large for the proxy at ${this.#root}.`);
    return status >= 502 && status <= 504 ? this.#unreachable(`HTTP ${status}`) : this.notAGateway(`HTTP ${status}`);
  }

  #unreachable(why: string): PerdureError {
    const advice = "Check that `perdure serve` is running there.";
    return new PerdureError("unavailable", `Could not reach the gateway at ${this.#root} (${why}). ${advice}`);
  }
}
