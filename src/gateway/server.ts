import { once } from "node:events";
import { createServer, maxHeaderSize, type Server, type ServerResponse, STATUS_CODES } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import type { Duplex } from "node:stream";
import { getRequestListener, type HttpBindings, RequestError } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { codeOf, messageOf, PerdureError } from "../base/errors.js";
import { createApp } from "./app.js";
import type { Wire } from "./env.js";
import { errorResponse, explain } from "./errors.js";
import { originCheck } from "./origin.js";
import type { Services } from "./services.js";

export interface ListenOptions extends Pick<Services, "settings" | "logger"> {
  hostname: string;
  /** 0 picks a free one. */
  port: number;
}

export interface Listening {
  url: string;
  /** Ends streams and waits at once, and gives other requests `drainMs`. Close the runtime afterwards. */
  close(): Promise<void>;
}

/** Longer than balancers keep an idle connection, so that none sends on one that we are closing. */
const KEEP_ALIVE_MS = 65_000;
/** How long a request that was ended early has to write its last bytes. A stalled reader would never take them. */
const FLUSH_MS = 1000;

const LOOPBACK_FOR: Readonly<Record<string, string>> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

async function bind(server: Server, hostname: string, port: number): Promise<string> {
  try {
    await once(server.listen(port, hostname), "listening");
  } catch (error) {
    const why = codeOf(error) === "EADDRINUSE" ? "the port is in use" : messageOf(error);
    const advice = "Choose another with --host and --port; --port 0 picks a free one.";
    throw new PerdureError("failed", `Could not listen on ${hostname}:${port}: ${why}. ${advice}`, { cause: error });
  }
  const bound = server.address() as AddressInfo;
  const address = LOOPBACK_FOR[bound.address] ?? bound.address;
  return `http://${isIPv6(address) ? `[${address}]` : address}:${bound.port}`;
}

/** Node's own answer to a request that it can't parse has no body. */
function refuseUnparsed(error: Error, socket: Duplex): void {
  const [status, code, message] =
    codeOf(error) === "HPE_HEADER_OVERFLOW"
      ? [431, "limit", `The URL and headers are over the limit of ${maxHeaderSize} bytes.`]
      : [400, "invalid", "The request is not valid HTTP, or came too slowly."];
  const body = JSON.stringify({ error: { code, message } });
  const headers = `connection: close\r\ncontent-type: application/json\r\ncontent-length: ${body.length}`;
  socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`, () => socket.destroy());
}

function wireOf({ incoming, outgoing }: HttpBindings): Wire {
  return {
    body: () => incoming,
    setHeader: (name, value) => void outgoing.setHeader(name, value),
    // A `Response` with a body makes a web stream, which costs more than all the rest of a small answer.
    json(text, status): Response {
      outgoing.writeHead(status, { "content-type": "application/json", "content-length": Buffer.byteLength(text) });
      outgoing.end(text);
      return RESPONSE_ALREADY_SENT;
    },
    onClose: (listener) =>
      void outgoing.once("close", () => listener(outgoing.headersSent ? outgoing.statusCode : null)),
  };
}

export async function listen(
  { settings, logger, hostname, port }: ListenOptions,
  served: Pick<Services, "runtime" | "completions" | "instance" | "auth">,
): Promise<Listening> {
  const stopping = new AbortController();
  const checkOrigin = originCheck(settings.allowedHosts, hostname);
  const app = createApp({ ...served, settings, logger, basePath: "", checkOrigin, stopping: stopping.signal });
  const listener = getRequestListener((request, bindings) => app.fetch(request, wireOf(bindings as HttpBindings)), {
    hostname: "localhost",
    // The rest of the process, a model's SDK for one, expects the real Request and Response.
    overrideGlobalObjects: false,
    errorHandler(thrown): Response {
      const malformed = new PerdureError("invalid", "The request's URL or Host header is malformed.");
      const body = explain(thrown instanceof RequestError ? malformed : thrown, logger);
      return errorResponse(body.error.code, body);
    },
  });
  const open = new Set<ServerResponse>();
  const server = createServer({ keepAlive: true, keepAliveTimeout: KEEP_ALIVE_MS }, (incoming, outgoing) => {
    open.add(outgoing);
    outgoing.once("close", () => {
      open.delete(outgoing);
      if (stopping.signal.aborted && open.size === 0) server.closeAllConnections();
    });
    void listener(incoming, outgoing);
  });
  server.on("clientError", (error, socket) => {
    const answering = [...open].some((outgoing) => outgoing.socket === socket && outgoing.headersSent);
    if (socket.writable && !answering) refuseUnparsed(error, socket);
    else socket.destroy();
  });
  const url = await bind(server, hostname, port);
  server.on("error", (error) => logger.error("The gateway could not accept a connection.", { error: error.message }));

  async function close(): Promise<void> {
    stopping.abort(new PerdureError("unavailable", "The gateway is stopping. Try again shortly."));
    const closed = new Promise((resolve) => server.close(resolve));
    if (open.size === 0) server.closeAllConnections();
    const dropStalled = (): void => {
      for (const outgoing of open) if (outgoing.writableNeedDrain) outgoing.destroy();
    };
    const timers = [
      setTimeout(dropStalled, FLUSH_MS),
      setTimeout(() => server.closeAllConnections(), settings.drainMs),
    ];
    await closed;
    timers.forEach(clearTimeout);
  }
  return { url, close };
}
