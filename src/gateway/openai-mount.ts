import { PerdureError } from "../base/errors.js";
import { ADMIN } from "../session/format/state.js";
import { readJsonText } from "./body.js";
import type { Exchange } from "./env.js";
import { explain } from "./errors.js";
import type { App } from "./openai/http.js";
import type { Services } from "./services.js";

export const OPENAI_PATHS = /^\/v1\/(chat\/completions|responses|conversations|models)(\/|$)/;

/** Passes a request to the OpenAI routes. They load on first use, which keeps their schemas out of the start-up time. */
export function openAiHandler({
  settings,
  runtime,
  completions,
  stopping,
  logger,
  openAiIsAdmins,
}: Services): (c: Exchange) => Promise<Response> {
  let routes: Promise<App> | undefined;
  return async (c) => {
    const owner = c.get("owner");
    if (openAiIsAdmins && owner !== ADMIN && !c.req.path.startsWith("/v1/models"))
      throw new PerdureError(
        "forbidden",
        "The OpenAI routes are off here. createHandler's option openai turns them on.",
      );
    const text = c.req.method === "POST" ? await readJsonText(c, settings.limits) : "";
    routes ??= import("./openai/index.js").then(({ openAiRoutes }) => openAiRoutes(runtime !== undefined));
    return (await routes).fetch(c.req.raw, {
      owner,
      sessions: runtime?.sessions(owner) ?? completions,
      settings,
      text,
      signal: c.get("lifetime").signal,
      stopping,
      report: (error: unknown) => explain(error, logger),
      notFound: () => c.notFound(),
    });
  };
}
