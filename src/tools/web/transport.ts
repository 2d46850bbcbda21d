import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import type { LookupFunction } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import type { Readable } from "node:stream";
import { Agent, type Dispatcher, EnvHttpProxyAgent, Pool } from "undici";
import type { OutgoingSettings } from "../../base/network/outgoing.js";
import { isLoopback, networkFault, type Proxies, proxiesIn } from "../../base/network/proxies.js";

const HEADERS = {
  "user-agent": "Perdure",
  accept: "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5",
  "accept-encoding": "gzip, br",
};

export const TRUST_ADVICE =
  "If the proxy takes only names, and keeps private addresses out itself, the operator can set PERDURE_FETCH_TRUSTS_PROXY=true";

export type Answer = Readable & { statusCode: number; headers: Record<string, string | undefined> };

export interface Network {
  /** A pinned proxy is given the address that was checked. A trusted one is given the name, and looks it up. */
  proxy?: "pinned" | "trusted";
  resolve(host: string): Promise<LookupAddress[]>;
  /** Connects to one of `addresses`, without looking the name up again. */
  get(url: URL, addresses: LookupAddress[], signal: AbortSignal): Promise<Answer>;
}

function pinnedLookup(addresses: LookupAddress[]): LookupFunction {
  return (host, options, done) => {
    const [first] = addresses;
    if (!first) done(new Error(`the name ${host} was not found`), "");
    else if (options.all) done(null, addresses);
    else done(null, first.address, first.family);
  };
}

/** A client of the proxy, whose tunnels lead to a checked address. The name still goes in TLS and in `Host`. */
function pinnedTunnels(addresses: LookupAddress[]): (proxy: URL, options: object) => Dispatcher {
  // Fewer proxies have a route for IPv6.
  const host = addresses.find(({ family }) => family === 4)?.address ?? `[${addresses[0]?.address}]`;
  return (proxy, options) =>
    new Pool(proxy, options).compose((dispatch) => (tunnel, handler) => {
      const path = tunnel.path.replace(/.*(?=:\d+$)/, host);
      return dispatch({ ...tunnel, path, headers: { ...tunnel.headers, host: path } }, handler);
    });
}

/** One for each request, since a shared one could reuse a connection that was never checked. */
function agentFor(url: URL, addresses: LookupAddress[], proxies: Proxies | undefined, pinned: boolean): Dispatcher {
  const options = { connect: { lookup: pinnedLookup(addresses) } };
  if (!proxies || isLoopback(url)) return new Agent(options);
  const route = pinned ? { clientFactory: pinnedTunnels(addresses) } : { proxyTunnel: false };
  return new EnvHttpProxyAgent({ ...options, ...proxies, ...route });
}

function loginOf({ username, password }: URL): { authorization?: string } {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(percentDecode(`${username}:${password}`)).toString("base64")}` };
}

/** The `fetch` tool's way out. It follows the same proxies and headers as every other call. */
export function webNetwork({ env, httpHeaders, trustsProxy }: OutgoingSettings & { trustsProxy: boolean }): Network {
  const proxies = proxiesIn(env);
  return {
    proxy: proxies && (trustsProxy ? "trusted" : "pinned"),
    resolve: (host) => lookup(host, { all: true }),
    async get(url, addresses, signal): Promise<Answer> {
      const agent = agentFor(url, addresses, proxies, !trustsProxy);
      const release = (): void => void agent.destroy().catch(() => {});
      try {
        const { statusCode, headers, body } = await agent.request({
          origin: url.origin,
          path: url.pathname + url.search,
          method: "GET",
          headers: { ...HEADERS, ...loginOf(url), ...httpHeaders?.[url.origin] },
          headersTimeout: 0,
          bodyTimeout: 0,
          signal,
        });
        // Destroying a body that was not read to its end raises an error on it.
        body.on("error", () => {}).once("close", release);
        const firsts = Object.entries(headers).map(([name, value]) => [name, [value].flat()[0]]);
        return Object.assign(body, { statusCode, headers: Object.fromEntries(firsts) });
      } catch (error) {
        release();
        const fault = networkFault(error, url, proxies);
        const mayWantName = !trustsProxy && fault?.message.includes("refused to connect");
        throw mayWantName ? new Error(`${fault?.message}. ${TRUST_ADVICE}`) : (fault ?? error);
      }
    },
  };
}
