import type { Readable } from "node:stream";
import type { Context, Hono } from "hono";

/** One request's connection: a socket of the gateway's own server, or the `Request` that another app handed over. */
export interface Wire {
  body(): Readable;
  /** For the answer, unless it sets this header itself. */
  setHeader(name: string, value: string): void;
  /** An answer of JSON, for the handler to return. */
  json(text: string, status: number): Response;
  /** Called once, when the answer is over or the caller has left. The status is null if none was sent. */
  onClose(listener: (status: number | null) => void): void;
}

export interface Env {
  Bindings: Wire;
  Variables: {
    /** Set once the caller is known. */
    owner: string;
    /** Aborts, with a `PerdureError` as its reason, when the connection closes or the token is revoked. */
    lifetime: AbortController;
  };
}

export type App = Hono<Env>;
export type Exchange = Context<Env>;
