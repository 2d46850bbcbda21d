import dns from "node:dns/promises";
import { once } from "node:events";
import { request } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { connect as connectTls } from "node:tls";
import ipaddr from "ipaddr.js";
import { type Proxies, unbracketed } from "../../../base/network/proxies.js";
import { isListed, LOOPBACK, type Target } from "./hosts.js";

// The way from Perdure's proxy to an allowed host: straight there, or through the company's proxy.

/** The machine itself, and the link-local range in which clouds serve a machine's credentials. */
const OWN_RANGES = ["loopback", "linkLocal", "unspecified"];

export class RefusedAddress extends Error {}

export function proxyFor(proxies: Proxies | undefined, target: Target, secure: boolean): URL | undefined {
  const address = secure ? proxies?.httpsProxy : proxies?.httpProxy;
  if (!proxies || !address || proxies.noProxy === "*" || LOOPBACK.includes(target.host)) return undefined;
  const names = proxies.noProxy
    .toLowerCase()
    .split(/[,\s]+/)
    .map((name) => name.replace(/^\*?\./, ""))
    .filter(Boolean);
  const exempt = names.flatMap((name) => [name, `*.${name}`]);
  return isListed(exempt, target) ? undefined : new URL(address);
}

export function loginOf({ username, password }: URL): Record<string, string> {
  const login = Buffer.from(percentDecode(`${username}:${password}`)).toString("base64");
  return username || password ? { "proxy-authorization": `Basic ${login}` } : {};
}

async function connected(socket: Socket): Promise<Socket> {
  // An error while nobody else listens would end the process.
  socket.on("error", () => {});
  await once(socket, "connect");
  return socket;
}

export function dialProxy({ hostname, port, protocol }: URL, signal: AbortSignal): Promise<Socket> {
  const host = unbracketed(hostname);
  if (protocol === "http:") return connected(connect({ host, port: Number(port || 80), signal }));
  const socket = connectTls({ host, port: Number(port || 443), servername: isIP(host) ? undefined : host });
  signal.addEventListener("abort", () => socket.destroy(new Error("the command left")));
  return connected(socket);
}

/** Connects to the addresses that it checked, so a name that changes its answer gains nothing. */
export async function dial({ host, port }: Target, signal: AbortSignal): Promise<Socket> {
  const addresses = await dns.lookup(unbracketed(host), { all: true });
  const isNamedOutright = isIP(unbracketed(host)) !== 0 || host === "localhost";
  const own = addresses.find(({ address }) => OWN_RANGES.includes(ipaddr.process(address).range()));
  if (own && !isNamedOutright) throw new RefusedAddress(`it leads to ${own.address}, which must be listed itself`);
  return connected(
    connect({
      host: unbracketed(host),
      port,
      signal,
      allowHalfOpen: true,
      autoSelectFamily: true,
      lookup: (_host, _options, done) => done(null, addresses),
    }),
  );
}

export async function tunnel(proxy: URL, { host, port }: Target, signal: AbortSignal): Promise<Socket> {
  const socket = await dialProxy(proxy, signal);
  const path = `${host}:${port}`;
  const headers = { host: path, ...loginOf(proxy) };
  const asked = request({ method: "CONNECT", path, headers, createConnection: () => socket }).end();
  const [{ statusCode }, , head] = await once(asked, "connect");
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`the proxy ${proxy.host} answered ${statusCode}`);
  }
  socket.unshift(head);
  return socket;
}
