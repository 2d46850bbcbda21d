import type { z } from "zod";
import type { LocalAdmin } from "../api/local-admin.js";
import type { LocalSessions } from "../api/local-sessions.js";
import type { Method } from "../api/route.js";
import type { Settings } from "../config/settings.js";
import type { Frame } from "./event-stream.js";

type ParamsOf<Path extends string> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamsOf<Rest>
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;

/** A request that has passed every check, with what its caller may use. */
export interface Call<Path extends string = string, Query = unknown, Body = unknown> {
  params: Record<ParamsOf<Path>, string>;
  query: Query;
  body: Body;
  header(name: string): string | undefined;
  sessions: LocalSessions;
  admin: LocalAdmin;
  settings: Settings;
  basePath: string;
  /** Aborts when the gateway begins to stop. */
  stopping: AbortSignal;
  /** Aborts when the caller leaves or loses their token. */
  signal: AbortSignal;
  /** The same, and also when the gateway begins to stop. For waits that the caller can take up again. */
  untilStopping(): AbortSignal;
  stream(frames: (signal: AbortSignal) => AsyncIterable<Frame>): Promise<Response>;
  /** What the caller may be told of an error. */
  explain(error: unknown): string;
  endRevokedRequests(): Promise<void>;
}

/** What an answer holds: JSON of a schema, events of one, bytes, or nothing. A function keeps a schema unbuilt. */
export type Answer = z.ZodType | (() => z.ZodType) | { events: "session" | "changes" | "chat" } | "bytes" | null;

/** What both the router and the OpenAPI document know of a route. */
interface Handler<Path extends string = string, Query = unknown, Body = unknown> {
  summary: string;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** By status. A handler that returns a plain value answers with the lowest, unless `status` chooses. */
  answers: Record<number, Answer>;
  status?(query: Query): number;
  handle(call: Call<Path, Query, Body>): Promise<unknown>;
}

export interface Mounted extends Handler {
  /** The name of the client's method. */
  id: string;
  tag: string;
  adminOnly?: boolean;
  method: Method;
  path: string;
}

type Define = <Path extends string, Query = unknown, Body = unknown>(
  id: string,
  method: Method,
  path: Path,
  handler: Handler<Path, Query, Body>,
) => Mounted;

export function routesUnder(tag: string, adminOnly?: true): Define {
  return (id, method, path, handler) => ({ id, tag, method, path, adminOnly, ...(handler as Handler) });
}
