import { Hono } from "hono/tiny";
import type { ErrorCode } from "../base/errors.js";
import { ADMIN } from "../session/format/state.js";
import { readJsonText } from "./body.js";
import type { Exchange } from "./env.js";
import { explain } from "./errors.js";
import type { Services } from "./services.js";

// These routes and their schemas load on first use, which keeps them out of the start-up time.

type OpenAiRoutes = ReturnType<typeof import("./openai/index.js").openAiRoutes>;

export const OPENAI_PATHS = /^\/v1\/(chat|responses|conversations|models)(\/|$)/;

export async function loadOpenAiRoutes({
  settings,
  runtime,
  completions,
  stopping,
  logger,
}: Services): Promise<OpenAiRoutes> {
  const { openAiRoutes } = await import("./openai/index.js");
  return openAiRoutes({
    settings,
    models: completions(ADMIN).catalog,
    completions,
    sessions: runtime && ((owner) => runtime.sessions(owner)),
    stopping: stopping.signal,
    onError: (error) => explain(error, logger),
  });
}

export async function openAiErrorBody(code: ErrorCode, message: string): Promise<unknown> {
  return (await import("./openai/index.js")).openAiError(code, message);
}

/** Passes a request to the OpenAI routes, once its body has passed the limits. */
export function openAiHandler(services: Services): (c: Exchange) => Promise<Response> {
  type Inner = { Bindings: { outer: Exchange }; Variables: { owner: string } };
  let loading: Promise<Hono<Inner>> | undefined;
  const load = async (): Promise<Hono<Inner>> =>
    new Hono<Inner>()
      .use((c, next) => {
        c.set("owner", c.env.outer.get("owner"));
        return next();
      })
      .route("/", await loadOpenAiRoutes(services))
      .notFound((c) => c.env.outer.notFound())
      .onError((error) => Promise.reject(error));

  return async (c) => {
    const { method, url } = c.req;
    const body = method === "POST" ? await readJsonText(c.env.incoming, services.settings.limits) : undefined;
    const headers = { ...c.req.header(), "content-type": "application/json" };
    loading ??= load();
    const request = new Request(url, { method, headers, body });
    // A Request follows a signal only while it is itself referred to, and a stream outlasts that.
    Object.defineProperty(request, "signal", { value: c.get("lifetime").signal });
    return (await loading).fetch(request, { outer: c });
  };
}
