import { Readable } from "node:stream";
import { PerdureError } from "../base/errors.js";
import { hashOf, newSecret, sameHash } from "../base/secrets.js";
import { oneLine } from "../base/text.js";
import { ADMIN } from "../session/format/state.js";
import { createApp } from "./app.js";
import { type Auth, bearerOf } from "./auth.js";
import type { Exchange, Wire } from "./env.js";
import { errorResponse } from "./errors.js";
import { originCheck } from "./origin.js";
import type { Services } from "./services.js";

// The gateway's routes as a function from Request to Response, for another app to mount.

interface Mounting extends Required<Pick<Services, "runtime" | "settings" | "logger" | "basePath" | "openAiIsAdmins">> {
  adminToken: string | undefined;
}

/** Gives the caller's owner, who is never the admin, or null. */
type Identify = () => Promise<string | null>;

interface FetchWire extends Wire {
  identify: Identify;
}

function appAuth(adminToken: string | undefined): Auth {
  const adminHash = adminToken === undefined ? undefined : hashOf(adminToken);
  const visitorOf = (c: Exchange): Promise<string | null> => (c.env as FetchWire).identify();
  return {
    visitorOf,
    async ownerOf(c) {
      if (adminHash && sameHash(adminHash, hashOf(bearerOf(c) ?? ""))) return ADMIN;
      const owner = await visitorOf(c);
      if (owner === null) throw new PerdureError("unauthorized", "Sign in first.");
      return owner;
    },
    recheck: async () => {},
  };
}

/** The same body, which calls `over` when it has been read to its end or given up. */
function watched(body: ReadableStream<Uint8Array>, over: () => void): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  void reader.closed.then(over, over);
  return new ReadableStream(
    {
      async pull(controller): Promise<void> {
        const { done, value } = await reader.read();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason) => reader.cancel(reason),
    },
    { highWaterMark: 0 },
  );
}

function bodyOf(request: Request): Readable {
  if (request.bodyUsed)
    throw new PerdureError("failed", "The app read the request's body before it called Perdure's handler.");
  // A body that is refused is not read to its end, and may still fail.
  return (request.body ? Readable.fromWeb(request.body) : Readable.from([])).on("error", () => {});
}

export function fetchHandler({
  adminToken,
  ...mounting
}: Mounting): (request: Request, identify: Identify) => Promise<Response> {
  const { basePath, settings } = mounting;
  const checkOrigin = originCheck(settings.allowedHosts, null);
  const auth = appAuth(adminToken);
  const stopping = new AbortController().signal;
  const app = createApp({ ...mounting, checkOrigin, auth, instance: newSecret(), stopping });

  return async (request, identify) => {
    const url = new URL(request.url);
    if (!`${url.pathname}/`.startsWith(`${basePath}/`)) {
      const message = `${oneLine(url.pathname, 200)} is not under this handler's basePath, ${basePath}.`;
      return errorResponse("not_found", { error: { code: "not_found", message } });
    }
    url.pathname = url.pathname.slice(basePath.length) || "/";
    const defaults = new Headers();
    const listeners: ((status: number | null) => void)[] = [];
    let status: number | null = null;
    const close = (): void => {
      request.signal.removeEventListener("abort", close);
      for (const listener of listeners.splice(0)) listener(status);
    };
    request.signal.addEventListener("abort", close);
    const wire: FetchWire = {
      identify,
      body: () => bodyOf(request),
      setHeader: (name, value) => defaults.set(name, value),
      json: (text, status) => new Response(text, { status, headers: { "content-type": "application/json" } }),
      onClose: (listener) => (request.signal.aborted ? listener(null) : void listeners.push(listener)),
    };
    const response = await app.fetch(new Request(url, { method: request.method, headers: request.headers }), wire);
    status = response.status;
    const headers = new Headers(response.headers);
    for (const [name, value] of defaults) if (!headers.has(name)) headers.set(name, value);
    // Only these go on working after they have begun to answer.
    const lasts = headers.has("x-accel-buffering") && response.body;
    if (!lasts) close();
    return new Response(lasts ? watched(lasts, close) : response.body, { status, headers });
  };
}
