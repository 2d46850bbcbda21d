// The shop's own app, with the agent mounted in it. docs/guide.md builds it up and runs it.
import { randomUUID } from "node:crypto";
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { openRuntime } from "perdure";
import { connectChannels, createHandler } from "perdure/server";
import { build } from "rolldown";
import agents from "./agents.js";

// Put your own sign-in here. This one knows a browser by a random cookie.
const visitor = (request) => /visitor=(web-[\w-]{36})/.exec(request.headers.get("cookie"))?.[1];

const runtime = await openRuntime({ agents, serve: true });
const handler = createHandler(runtime, { basePath: "/ai", authenticate: visitor, adminToken: process.env.STAFF_TOKEN });
await connectChannels(runtime, { admit: (sender) => sender.id });

const { output } = await build({ input: "page.jsx", cwd: import.meta.dirname, write: false });
const app = new Hono();
app.all("/ai/*", (c) => handler(c.req.raw));
app.get("/page.js", (c) => c.body(output[0].code, 200, { "content-type": "text/javascript" }));
app.get("/", (c) => {
  if (!visitor(c.req.raw)) c.header("set-cookie", `visitor=web-${randomUUID()}; HttpOnly; SameSite=Lax`);
  return c.html('<!doctype html><title>Support</title><main></main><script type="module" src="/page.js"></script>');
});
const address = { hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) };
serve({ fetch: app.fetch, ...address }, ({ port }) => console.log(`Open http://127.0.0.1:${port}`));
