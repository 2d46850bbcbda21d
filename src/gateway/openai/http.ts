import type { OpenAPIHono } from "@hono/zod-openapi";
import { z } from "zod";
import type { Completions } from "../../api/completion.js";
import { isObject } from "../../base/json.js";
import type { Settings } from "../../config/settings.js";
import { parseJson } from "../body.js";
import { eventStream, type Frame } from "../event-stream.js";
import { ErrorBody, toOpenAiError } from "./errors.js";
import { parse } from "./fields.js";

/** One request of an owner's. A stateless gateway's `sessions` are only `Completions`. */
export interface Call<Sessions = Completions> {
  owner: string;
  sessions: Sessions;
  settings: Settings;
  /** The body, already within the limits on size and nesting. */
  text: string;
  /** Aborts when the caller leaves or loses their token. */
  signal: AbortSignal;
  /** Ends the answers that wait for a run. The run itself is stored, and goes on. */
  stopping: AbortSignal;
  /** Logs an error that is a bug. */
  report(error: unknown): void;
  notFound(): Response | Promise<Response>;
}

export type App<Sessions = Completions> = OpenAPIHono<{ Bindings: Call<Sessions> }>;

interface Route<Sessions, Body> {
  summary: string;
  body?: z.ZodType<Body>;
  answer: z.ZodType;
  streams?: boolean;
  /** `id` is the path's parameter. Returns a `Response`, or a value to send as JSON. */
  handle(call: Call<Sessions>, input: { id: string; body: Body; query: Record<string, string> }): unknown;
}

function bodyOf<T>(text: string, schema: z.ZodType<T>): T {
  const body = parseJson(text);
  if (!isObject(body)) return parse(schema, body);
  // Many clients send null for each parameter that is not set, and that asks for nothing.
  return parse(schema, Object.fromEntries(Object.entries(body).filter(([, value]) => value !== null)));
}

/** Adds a route and its description. The path has at most one parameter, written `{name}`. */
export function route<Sessions, Body = undefined>(
  app: App<Sessions>,
  method: "get" | "post" | "delete",
  path: string,
  { summary, body, answer, streams, handle }: Route<Sessions, Body>,
): void {
  const [, name] = /\{(\w+)\}/.exec(path) ?? [];
  const events = streams && { "text/event-stream": { schema: z.string() } };
  app.openAPIRegistry.registerPath({
    method,
    path,
    summary,
    tags: ["OpenAI-compatible"],
    request: {
      params: z.object(name ? { [name]: z.string() } : {}),
      body: body && { content: { "application/json": { schema: body } } },
    },
    responses: {
      200: { description: "Done", content: { "application/json": { schema: answer }, ...events } },
      default: { description: "An error", content: { "application/json": { schema: ErrorBody } } },
    },
  });
  // A model's name holds slashes, which not every client escapes.
  app.on(method, path.replace(`{${name}}`, name === "model" ? ":id{.+}" : ":id"), async ({ env, req }) => {
    const input = { id: req.param("id") ?? "", body: (body && bodyOf(env.text, body)) as Body, query: req.query() };
    const result = await handle(env, input);
    return result instanceof Response ? result : Response.json(result);
  });
}

/** A failure before the first frame gets its own status. After that, it is the stream's last frame. */
export function streamOf(
  { signal, report }: Call,
  frames: AsyncIterable<Frame>,
  failure: (error: ErrorBody) => Frame,
): Promise<Response> {
  async function* guarded(): AsyncGenerator<Frame> {
    let begun = false;
    try {
      for await (const frame of frames) {
        begun = true;
        yield frame;
      }
    } catch (error) {
      if (!begun) throw error;
      yield failure(toOpenAiError(error, report).body);
    }
  }
  return eventStream(guarded(), { signal });
}
