import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import type { Dispatcher } from "undici";
import type { Sender } from "../base/network/outgoing.js";

export interface SocketRelay {
  /** Where a client dials in place of the target. */
  url: string;
  close(): void;
}

/**
 * Passes WebSockets from a secret address on loopback to `target()`, through a dispatcher. It is for a library that
 * dials by itself and takes no proxy. It reads none of the frames.
 */
export async function openSocketRelay(
  dispatcher: Sender,
  target: () => string,
  onError: (error: unknown, target: URL) => void,
): Promise<SocketRelay> {
  const { upgrade } = await import("undici");
  const secret = `/${randomUUID()}`;
  const relay = async (request: IncomingMessage, client: Duplex): Promise<void> => {
    client.on("error", () => {});
    const [path, query = ""] = (request.url ?? "").split("?");
    if (path !== secret) return void client.destroy();
    const to = new URL(`?${query}`, target().replace(/^ws/, "http"));
    const offered = Object.entries(request.headers).filter(([name]) => name.startsWith("sec-websocket-"));
    try {
      const options = { dispatcher: dispatcher as Dispatcher, headers: Object.fromEntries(offered) };
      const { headers, socket } = await upgrade(to, { ...options, protocol: "websocket" });
      const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
      client.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`);
      pipeline(client, socket, client, () => {});
    } catch (error) {
      onError(error, to);
      client.destroy();
    }
  };
  const server = createServer((_request, response) => response.destroy());
  server.on("upgrade", relay);
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { url: `ws://127.0.0.1:${(server.address() as AddressInfo).port}${secret}`, close: () => void server.close() };
}
