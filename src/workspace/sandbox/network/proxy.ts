import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  request,
  type Server,
  type ServerResponse,
} from "node:http";
import type { Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { messageOf } from "../../../base/errors.js";
import { type Proxies, proxiesIn } from "../../../base/network/proxies.js";
import type { SandboxPlan } from "../sandbox.js";
import { isListed, LOOPBACK, refusalOf, type Target } from "./hosts.js";
import { dial, dialProxy, loginOf, proxyFor, RefusedAddress, tunnel } from "./upstream.js";

const MOST_CONNECTIONS = 256;
const OPENED = "HTTP/1.1 200 OK\r\n\r\n";

function targetOf({ hostname, port }: URL): Target {
  return { host: hostname.replace(/\.$/, ""), port: Number(port || 80) };
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => !/^(proxy-.*|connection|keep-alive|upgrade)$/.test(name)),
  );
}

export function splice(one: Duplex, other: Duplex): void {
  for (const [from, to] of [
    [one, other],
    [other, one],
  ] as const) {
    from
      .on("error", () => to.destroy())
      .on("close", () => to.end(() => to.destroy()))
      .pipe(to);
  }
}

/** An HTTP proxy in Perdure's own process, and the only way out of one sandbox. It reads no tunnel's contents. */
export class HostProxy {
  readonly server: Server = createServer({ requestTimeout: 0 });
  /** The host's loopback ports that lead back into this sandbox. */
  readonly ownPorts = new Set<number>();
  /** Tunnels that the relay was asked to open, by their secret names. */
  readonly awaited = new Map<string, (socket: Duplex) => void>();
  private readonly sockets = new Set<Socket>();
  private readonly proxies: Proxies | undefined;

  constructor(
    private readonly hosts: readonly string[],
    private readonly plan: Pick<SandboxPlan, "settings" | "report">,
  ) {
    this.proxies = proxiesIn(plan.settings.env);
    this.server.maxConnections = MOST_CONNECTIONS;
    this.server.on("connection", (socket) => {
      this.sockets.add(socket.on("error", () => {}).on("close", () => this.sockets.delete(socket)));
    });
    this.server.on("request", (asked, reply) => {
      this.forward(asked, reply).catch((error: unknown) => {
        const { status, text } = this.explain(error, asked.url);
        if (reply.headersSent) reply.destroy();
        else reply.writeHead(status, { "content-type": "text/plain" }).end(text);
      });
    });
    this.server.on("connect", ({ url = "" }, socket, head) => {
      socket.unshift(head);
      this.open(url, socket).catch((error: unknown) => {
        const { status, text } = this.explain(error, `http://${url}`);
        socket.resume().end(`HTTP/1.1 ${status} Not connected\r\nconnection: close\r\n\r\n${text}`);
      });
    });
  }

  close(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private allowed(url: URL): Target {
    const target = targetOf(url);
    if (isListed(this.hosts, target)) return target;
    if (LOOPBACK.includes(target.host) && this.ownPorts.has(target.port)) return { ...target, host: "127.0.0.1" };
    throw new RefusedAddress("it is not among the hosts in PERDURE_NETWORK");
  }

  private explain(error: unknown, url = ""): { status: number; text: string } {
    if (!URL.canParse(url)) return { status: 400, text: "This is a proxy, and takes only whole addresses.\n" };
    const target = targetOf(new URL(url));
    const isRefused = error instanceof RefusedAddress;
    const text = isRefused
      ? refusalOf(target, error.message)
      : `${target.host} is allowed, but can't be reached: ${messageOf(error)}.`;
    if (!(error instanceof Error && error.name === "AbortError")) this.plan.report(text);
    return { status: isRefused ? 403 : 502, text: `${text}\n` };
  }

  private async open(authority: string, socket: Duplex): Promise<void> {
    const claim = this.awaited.get(authority);
    if (claim) {
      socket.write(OPENED);
      return claim(socket);
    }
    const target = this.allowed(new URL(`http://${authority}`));
    const proxy = proxyFor(this.proxies, target, true);
    const left = new AbortController();
    socket.once("close", () => left.abort());
    const upstream = await (proxy ? tunnel(proxy, target, left.signal) : dial(target, left.signal));
    socket.write(OPENED);
    splice(socket, upstream);
  }

  private async forward(asked: IncomingMessage, reply: ServerResponse): Promise<void> {
    const url = new URL(asked.url ?? "");
    if (url.protocol !== "http:") throw new RefusedAddress("anything but plain HTTP needs a CONNECT tunnel");
    const target = this.allowed(url);
    const proxy = proxyFor(this.proxies, target, false);
    const left = new AbortController();
    reply.once("close", () => left.abort());
    const socket = await (proxy ? dialProxy(proxy, left.signal) : dial(target, left.signal));
    // The address decides, so a Host header can't lead a shared server to another site.
    const headers = { ...endToEnd(asked.headers), host: url.host, ...(proxy && loginOf(proxy)) };
    const path = `${proxy ? url.origin : ""}${url.pathname}${url.search}`;
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      asked.pipe(
        request({ method: asked.method, path, headers, createConnection: () => socket }, resolve).on("error", reject),
      );
    });
    pipeline(answer, reply.writeHead(answer.statusCode ?? 502, endToEnd(answer.headers)), () => {});
  }
}
