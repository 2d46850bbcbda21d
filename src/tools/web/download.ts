import type { LookupAddress } from "node:dns";
import { isIP } from "node:net";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import ipaddr from "ipaddr.js";
import { codeOf, messageOf, PerdureError } from "../../base/errors.js";
import { readUpTo } from "../../base/files.js";
import { unbracketed } from "../../base/network/proxies.js";
import { scoped, settlesWithin } from "../../base/wait.js";
import { type Answer, type Network, TRUST_ADVICE } from "./transport.js";

const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const DECOMPRESSORS = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

export interface DownloadOptions {
  /** Counted after decompression. */
  maxBytes: number;
  timeoutMs: number;
  allowPrivate: boolean;
  signal: AbortSignal;
}

export interface Page {
  url: URL;
  redirected: boolean;
  status: number;
  contentType: string;
  body: Buffer;
  truncated: boolean;
}

export async function download(address: string, options: DownloadOptions, network: Network): Promise<Page> {
  options.signal.throwIfAborted();
  try {
    return await scoped(options.signal, async (signal) => {
      const page = follow(address, { ...options, signal }, network);
      // A name lookup can't be aborted, so it is left behind.
      if (await settlesWithin(page, options.timeoutMs, signal)) return page;
      throw new Error(`it took more than ${options.timeoutMs} ms`);
    });
  } catch (error) {
    if (error instanceof PerdureError) throw error;
    options.signal.throwIfAborted();
    throw new PerdureError("unavailable", `Can't fetch ${address}: ${messageOf(error) || codeOf(error)}.`, {
      cause: error,
    });
  }
}

/** Throws what `download` would for the address alone. No name is looked up, since a lookup can carry data out. */
export function checkAddress(address: string, allowPrivate: boolean): void {
  const url = webUrl(address);
  const host = unbracketed(url.hostname);
  const isPrivate = isIP(host) ? !isPublic({ address: host, family: isIP(host) }) : /(^|\.)localhost\.?$/.test(host);
  if (isPrivate && !allowPrivate) throw refusal(address, url.host);
}

function refusal(address: string, host: string): PerdureError {
  return new PerdureError("forbidden", `Refused to fetch ${address}: ${host} is a private or loopback address.`);
}

async function follow(address: string, options: DownloadOptions, network: Network): Promise<Page> {
  let url = webUrl(address);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const host = unbracketed(url.hostname);
    const addresses = isIP(host) ? [{ address: host, family: isIP(host) }] : await addressesOf(host, network);
    if (!options.allowPrivate && !addresses.every(isPublic))
      throw refusal(address, redirects > 0 ? `it redirects to ${url.host}, which` : url.host);
    options.signal.throwIfAborted();
    const response = await network.get(url, addresses, options.signal);
    const { statusCode: status, headers } = response;
    if (!REDIRECTS.has(status) || !headers.location) {
      const contentType = headers["content-type"] ?? "";
      return { url, redirected: redirects > 0, status, contentType, ...(await bodyOf(response, options.maxBytes)) };
    }
    response.destroy();
    // Node reads a header as Latin-1, and servers send this one's bytes unescaped.
    const escaped = headers.location.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
    url = webUrl(escaped, url);
  }
  throw new PerdureError("limit", `Can't fetch ${address}: it redirects more than ${MAX_REDIRECTS} times.`);
}

/** None for a name that only the proxy may know. */
function addressesOf(host: string, network: Network): Promise<LookupAddress[]> {
  return network.resolve(host).catch((error: unknown) => {
    if (network.proxy === "trusted") return [];
    throw network.proxy === "pinned" ? new Error(`${messageOf(error)}. ${TRUST_ADVICE}`) : error;
  });
}

function webUrl(address: string, base?: URL): URL {
  const url = URL.canParse(address, base?.href) ? new URL(address, base) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new PerdureError("invalid", `Can't fetch ${address}: it is not a full http:// or https:// address.`);
}

function isPublic({ address }: LookupAddress): boolean {
  const parsed = ipaddr.process(address);
  // Outside 2000::/3 lie the forms that wrap an IPv4 address.
  return parsed.range() === "unicast" && (parsed.kind() === "ipv4" || parsed.match(ipaddr.parseCIDR("2000::/3")));
}

async function bodyOf(response: Answer, maxBytes: number): Promise<Pick<Page, "body" | "truncated">> {
  const decompressor = DECOMPRESSORS.get(response.headers["content-encoding"]?.toLowerCase() ?? "")?.();
  // A decompression error is thrown by the loop that reads the body.
  const stream: Readable = decompressor ? pipeline(response, decompressor, () => undefined) : response;
  const { bytes: body, truncated } = await readUpTo(stream, maxBytes);
  response.destroy();
  return { body, truncated };
}
