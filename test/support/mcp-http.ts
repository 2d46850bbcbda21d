import { once } from "node:events";
import { serve } from "@hono/node-server";
import { onTestFinished } from "vitest";

/** Serves a web handler on loopback until the test ends, and gives its origin. */
export async function listen(fetch: (request: Request) => Response | Promise<Response>) {
  const server = serve({ fetch, port: 0, hostname: "127.0.0.1", overrideGlobalObjects: false });
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}
