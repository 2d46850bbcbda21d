import { OpenAPIHono } from "@hono/zod-openapi";
import { z } from "zod";
import type { LocalSessions } from "../../api/local-sessions.js";
import { ModelList } from "../../api/views.js";
import { CONNECT_ADVICE } from "../../model/advice.js";
import { CONFIGURED, modelId } from "./backend.js";
import { chatRoutes } from "./chat.js";
import { conversationRoutes } from "./conversations.js";
import { toOpenAiError } from "./errors.js";
import { type App, route } from "./http.js";
import { responseRoutes } from "./responses.js";

const Model = z.object({ id: z.string(), object: z.literal("model"), created: z.number(), owned_by: z.string() });
const Models = ModelList.extend({ object: z.literal("list"), data: z.array(Model) });

function modelOf(id: string): z.infer<typeof Model> {
  return { id, object: "model", created: 0, owned_by: id.split("/")[0] ?? id };
}

function modelRoutes(app: App): void {
  route(app, "get", "/v1/models", {
    summary: "List the configured models",
    answer: Models,
    handle({ sessions: { catalog } }) {
      const models = catalog.list();
      const defaultId = catalog.defaultId ?? catalog.agentModel;
      const own = {
        default: defaultId ?? "offline",
        models,
        advice: defaultId ? null : CONNECT_ADVICE,
      };
      return { object: "list", data: [CONFIGURED, ...models].map(modelOf), ...own };
    },
  });
  route(app, "get", "/v1/models/{model}", {
    summary: "Check that a model can be called",
    answer: Model,
    handle: ({ sessions }, { id }) => modelId(sessions.catalog, id) && modelOf(id),
  });
}

/** With `stored`, it has the routes that need a store too, and each call must carry `LocalSessions`. */
export function openAiRoutes(stored: boolean): App {
  const app: App = new OpenAPIHono();
  app.notFound((c) => c.env.notFound());
  app.onError((error, c) => {
    const { body, status, headers } = toOpenAiError(error, c.env.report);
    return Response.json(body, { status, headers });
  });
  modelRoutes(app);
  chatRoutes(app);
  if (stored) for (const add of [responseRoutes, conversationRoutes]) add(app as unknown as App<LocalSessions>);
  return app;
}
