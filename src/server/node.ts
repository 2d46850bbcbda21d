import type { IncomingMessage, ServerResponse } from "node:http";
import { getRequestListener } from "@hono/node-server";

/** What Express and its body parsers add to a request. */
interface Routed extends IncomingMessage {
  originalUrl?: string;
  body?: unknown;
  /** The adapter takes this in place of a stream that has been read. */
  rawBody?: Buffer;
}

function bytesOf({ body = "" }: Routed): Buffer {
  if (body instanceof Uint8Array) return Buffer.from(body);
  return Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
}

export function nodeListener(
  answer: (request: Request, nodeRequest: unknown) => Promise<Response>,
): (request: unknown, response: unknown) => Promise<void> {
  const listener = getRequestListener((request, { incoming }) => answer(request, incoming), {
    overrideGlobalObjects: false,
  });
  return (request, response) => {
    const routed = request as Routed;
    // Express takes the path that it mounted the handler under off the URL.
    routed.url = routed.originalUrl ?? routed.url;
    if (routed.readableEnded) routed.rawBody ??= bytesOf(routed);
    return listener(routed, response as ServerResponse);
  };
}
