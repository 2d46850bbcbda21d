import type { Dispatcher } from "undici";
import { type Post, poster } from "./post.js";
import { isLoopback, networkFault, type Proxies, proxiesIn } from "./proxies.js";

export type HeadersByOrigin = Readonly<Record<string, Readonly<Record<string, string>>>>;

export interface OutgoingSettings {
  env: Readonly<Record<string, string | undefined>>;
  httpHeaders?: HeadersByOrigin;
}

/** The one way out to other servers: through the proxy that the variables name, with each origin's extra headers. */
export interface Outgoing {
  /** It waits for an answer for as long as the caller's signal lets it. */
  fetch: typeof fetch;
  /** For requests that are made all the time. */
  post: Post;
  /** For WebSockets. Undefined when there is no proxy and no header to add. */
  socketDispatcher(): Promise<Sender | undefined>;
  /** `error`, or one that names the proxy or the certificate behind it. */
  explain(error: unknown, target: URL): unknown;
}

/** All of a dispatcher that `fetch`, `upgrade` and `WebSocket` use. */
export type Sender = Pick<Dispatcher, "dispatch">;

/** Where every copy of undici, Node's own included, keeps the process's dispatcher. */
const GLOBAL_DISPATCHER = Symbol.for("undici.globalDispatcher.1");

/** Loading the package takes 100 ms, which only those who have a proxy pay. */
function direct(): Sender {
  // Node loads its own copy when one of its classes is first named.
  void Headers;
  return Reflect.get(globalThis, GLOBAL_DISPATCHER);
}

/** Proxies commonly refuse a tunnel to port 80, so only a socket asks for one there. */
async function proxyAgent(proxies: Proxies, proxyTunnel: boolean): Promise<Sender> {
  const { EnvHttpProxyAgent } = await import("undici");
  return new EnvHttpProxyAgent({ ...proxies, proxyTunnel });
}

/** It is called for each step of a redirect, so headers never follow one to another origin. */
function sender(proxied: Sender | undefined, extra: HeadersByOrigin): Sender {
  return {
    dispatch(request, handler): boolean {
      const target = new URL(request.origin ?? "");
      const added = extra[target.origin] ?? {};
      const own = Object.entries(request.headers ?? {}).filter(([name]) => !Object.hasOwn(added, name.toLowerCase()));
      const headers = { ...Object.fromEntries(own), ...added };
      const route = proxied && !isLoopback(target) ? proxied : direct();
      // Left alone, undici gives up after 300 s of silence, whatever the caller's own limit is.
      return route.dispatch({ ...request, headers, headersTimeout: 0, bodyTimeout: 0 }, handler);
    },
  };
}

function create({ env, httpHeaders = {} }: OutgoingSettings): Outgoing {
  let forRequests: Promise<Sender> | undefined;
  let forSockets: Promise<Sender> | undefined;
  const open = async (tunnel: boolean): Promise<Sender> => {
    const proxies = proxiesIn(env);
    return sender(proxies && (await proxyAgent(proxies, tunnel)), httpHeaders);
  };
  const explain: Outgoing["explain"] = (error, target) => networkFault(error, target, proxiesIn(env)) ?? error;
  const requestSender = (): Promise<Sender> => {
    forRequests ??= open(false);
    return forRequests;
  };
  const send: typeof fetch = async (input, init) => {
    // Node's types describe the undici inside Node, which takes any object that dispatches.
    const dispatcher = (await requestSender()) as unknown as RequestInit["dispatcher"];
    return fetch(input, { ...init, dispatcher }).catch((error: unknown) => {
      const address = input instanceof Request ? input.url : String(input);
      const cause = URL.canParse(address) && networkFault(error, new URL(address), proxiesIn(env));
      // Client packages know a network's failure by this type and message.
      throw cause ? new TypeError("fetch failed", { cause }) : error;
    });
  };
  const post = poster(requestSender, send);
  return {
    fetch: send,
    post: (url, posting, receive) => post(url, posting, receive).catch((error) => Promise.reject(explain(error, url))),
    async socketDispatcher(): Promise<Sender | undefined> {
      if (proxiesIn(env) || Object.keys(httpHeaders).length > 0) forSockets ??= open(true);
      return forSockets;
    },
    explain,
  };
}

const made = new WeakMap<OutgoingSettings, Outgoing>();

/** The same settings share their connections. */
export function outgoing(settings: OutgoingSettings): Outgoing {
  const found = made.get(settings) ?? create(settings);
  made.set(settings, found);
  return found;
}
