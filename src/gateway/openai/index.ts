import { OpenAPIHono } from "@hono/zod-openapi";
import { z } from "zod";
import { ModelList } from "../../api/views.js";
import { CONNECT_ADVICE } from "../../model/advice.js";
import { type Backend, CONFIGURED, modelId } from "./backend.js";
import { chatRoutes } from "./chat.js";
import { conversationRoutes } from "./conversations.js";
import { toOpenAiError } from "./errors.js";
import { type App, route } from "./http.js";
import { responseRoutes } from "./responses.js";

export { openAiError } from "./errors.js";

const Model = z.object({ id: z.string(), object: z.literal("model"), created: z.number(), owned_by: z.string() });
const Models = ModelList.extend({ object: z.literal("list"), data: z.array(Model) });

function modelOf(id: string): z.infer<typeof Model> {
  return { id, object: "model", created: 0, owned_by: id.split("/")[0] ?? id };
}

function modelRoutes(app: App, backend: Backend): void {
  const { defaultId } = backend.models;
  route(app, { method: "get", path: "/v1/models", summary: "List the configured models", answer: Models }, (c) => {
    const models = backend.models.list();
    const own = { default: defaultId ?? "offline", models, advice: defaultId ? null : CONNECT_ADVICE };
    return c.json({ object: "list", data: [CONFIGURED, ...models].map(modelOf), ...own });
  });
  route(
    app,
    { method: "get", path: "/v1/models/{model}", summary: "Check that a model can be called", answer: Model },
    (c) => {
      const name = c.req.param("model") ?? "";
      modelId(backend, name);
      return c.json(modelOf(name));
    },
  );
}

/** Mount it behind the checks that set `owner` and that the body is within the limits. */
export function openAiRoutes(backend: Backend): App {
  const app: App = new OpenAPIHono();
  app.onError((error) => {
    const { body, status, headers } = toOpenAiError(error, backend.onError);
    return Response.json(body, { status, headers });
  });
  modelRoutes(app, backend);
  chatRoutes(app, backend);
  if (backend.sessions) {
    responseRoutes(app, backend, backend.sessions);
    conversationRoutes(app, backend, backend.sessions);
  }
  return app;
}
