import { setMaxListeners } from "node:events";
import type { MiddlewareHandler } from "hono";
import { Hono } from "hono/tiny";
import { PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { ADMIN } from "../session/format/state.js";
import { proofOf } from "./discovery.js";
import { dispatch } from "./dispatch.js";
import type { App, Env, Exchange } from "./env.js";
import { errorResponse, explain } from "./errors.js";
import { receiveHook } from "./hooks.js";
import type { Logger } from "./log.js";
import { OPENAI_PATHS, openAiHandler } from "./openai-mount.js";
import { ROUTES } from "./routes.js";
import type { Services } from "./services.js";
import { mountWeb } from "./web.js";

const HEADERS = Object.entries({
  "cache-control": "no-store",
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
});

const CLOSED = new PerdureError("unavailable", "The connection closed.");

/** Gives each request its lifetime, its default headers, and one line in the log when it is over. */
function requestContext(logger: Logger): MiddlewareHandler<Env> {
  return (c, next) => {
    const lifetime = new AbortController();
    const began = performance.now();
    c.set("lifetime", lifetime);
    for (const [name, value] of HEADERS) c.env.setHeader(name, value);
    c.env.onClose((status) => {
      lifetime.abort(CLOSED);
      // No query, header or body is logged: each can hold a secret.
      const { method, path } = c.req;
      const ms = Math.round(performance.now() - began);
      const level = status === 200 && /^\/(healthz|readyz)$/.test(path) ? "debug" : "info";
      logger[level]("request", { method, path: oneLine(path, 500), status, ms, owner: c.get("owner") });
    });
    return next();
  };
}

function mountProbes(app: App, { runtime, instance, stopping }: Services): void {
  app.get("/healthz", (c) => {
    const challenge = c.req.header("perdure-challenge");
    if (challenge !== undefined) c.header("perdure-proof", proofOf(instance, challenge));
    return c.json({ status: "ok" });
  });
  app.get("/readyz", async (c) => {
    stopping.throwIfAborted();
    await runtime
      ?.sessions(ADMIN)
      .list({ limit: 1 })
      .then(() => runtime.admin().gateway().checkRoom())
      .catch(() => {
        // The cause can name the database's address, and this route is open.
        throw new PerdureError(
          "unavailable",
          "The store can't be reached, the disk is full, or the gateway is stopping.",
        );
      });
    return c.json({ status: "ok" });
  });
}

function noRoute(app: App, c: Exchange, stateless: boolean): Response {
  const { method, path } = c.req;
  const allowed = ["GET", "POST", "PUT", "PATCH", "DELETE"].filter((other) =>
    app.router.match(other, path)[0].some(([[, route]]) => route.method === other),
  );
  const what = `${method} ${oneLine(path, 200)}`;
  if (allowed.length > 0) {
    const error = { code: "invalid", message: `There is no route ${what}. Use ${allowed.join(" or ")}.` };
    return c.json({ error }, 405, { allow: allowed.join(", ") });
  }
  const advice = `${stateless ? "This gateway is stateless. " : ""}/openapi.json lists the routes.`;
  throw new PerdureError("not_found", `There is no route ${what}. ${advice}`);
}

export function createApp(services: Services): App {
  const { settings, runtime, auth, stopping, logger, basePath } = services;
  // Each open stream or wait adds a listener to this signal.
  setMaxListeners(0, stopping);
  const app: App = new Hono<Env>();
  app.use(requestContext(logger));
  // Balancers probe under names of their own, so the probes come before the check of the Host header.
  mountProbes(app, services);
  app.use(services.checkOrigin);
  app.use(async (_c, next) => {
    stopping.throwIfAborted();
    await next();
  });

  let document: Promise<object> | undefined;
  app.get("/openapi.json", async (c) => {
    document ??= import("./openapi.js").then(({ openApiDocument }) => openApiDocument(runtime !== undefined));
    return c.json({ ...(await document), ...(basePath && { servers: [{ url: basePath }] }) });
  });

  const openAi = openAiHandler(services);
  app.use("/v1/*", async (c, next) => {
    c.set("owner", await auth.ownerOf(c));
    return OPENAI_PATHS.test(c.req.path) ? openAi(c) : next();
  });
  if (runtime) {
    mountWeb(app, services);
    app.get("/metrics", async (c) => {
      if ((await auth.ownerOf(c)) !== ADMIN)
        throw new PerdureError("forbidden", "Only the admin may read the metrics.");
      return c.body(runtime.admin().gateway().metrics(), 200, {
        "content-type": "text/plain; version=0.0.4; charset=utf-8",
      });
    });
    app.post("/hooks/:webhookId", (c) => receiveHook(c, runtime, settings.limits));
    for (const route of ROUTES) app.on(route.method, route.path, (c) => dispatch(route, c, runtime, services));
  }

  app.notFound((c) => noRoute(app, c, !runtime));
  app.onError(async (thrown, c) => {
    const body = explain(thrown, logger);
    const { code, message } = body.error;
    if (!OPENAI_PATHS.test(c.req.path)) return errorResponse(code, body);
    return errorResponse(code, (await import("./openai/errors.js")).openAiError(code, message));
  });
  return app;
}
