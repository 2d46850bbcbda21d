import { codeOf, messageOf, PerdureError } from "../errors.js";

type Env = Readonly<Record<string, string | undefined>>;

/** As undici's `EnvHttpProxyAgent` takes them. What is unset is empty, or it would read the process's own variables. */
export interface Proxies {
  httpProxy: string;
  httpsProxy: string;
  noProxy: string;
}

export const PROXY_VARIABLES: readonly string[] = ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"];

const LOOPBACK: ReadonlySet<string> = new Set(["localhost", "127.0.0.1", "[::1]"]);

export const UNTRUSTED_CERTIFICATE: RegExp = /SELF_SIGNED_CERT|UNABLE_TO_VERIFY_LEAF|UNABLE_TO_GET_ISSUER/;

export function isLoopback({ hostname }: URL): boolean {
  return LOOPBACK.has(hostname);
}

/** A URL writes an IPv6 address in brackets, which sockets and lookups don't take. */
export function unbracketed(host: string): string {
  return host.replace(/^\[|\]$/g, "");
}

/** curl takes `proxy:3128` for an address, so people write it. */
export function withScheme(address: string): string {
  return address.includes("://") ? address : `http://${address}`;
}

function proxyIn(env: Env, variable: string): string {
  const name = [variable.toLowerCase(), variable].find((each) => env[each]?.trim());
  if (name === undefined) return "";
  const address = withScheme(env[name]?.trim() ?? "");
  if (/^https?:\/\/[^/?#]+\/?$/i.test(address) && URL.canParse(address) && !/%(?![\da-f]{2})/i.test(address)) {
    return address;
  }
  // The value is left out, since it may hold a password.
  const form = "Write it as http://host:port or http://user:password@host:port, with the password percent-encoded.";
  throw new PerdureError("invalid", `${name} is not the address of an HTTP proxy. ${form}`);
}

/** Undefined when the variables name no proxy. */
export function proxiesIn(env: Env): Proxies | undefined {
  const [httpProxy, httpsProxy] = [proxyIn(env, "HTTP_PROXY"), proxyIn(env, "HTTPS_PROXY")];
  const noProxy = (env.no_proxy || env.NO_PROXY || "").trim();
  return httpProxy || httpsProxy ? { httpProxy, httpsProxy: httpsProxy || httpProxy, noProxy } : undefined;
}

function causesOf(error: unknown): unknown[] {
  if (error instanceof AggregateError) return [error, ...error.errors];
  return error instanceof Error && error.cause ? [error, ...causesOf(error.cause)] : [error];
}

/** Whether a socket's error names this server. A lookup's has the name, and the others the port. */
function isAbout(error: unknown, { hostname, port, protocol }: URL): boolean {
  const message = messageOf(error);
  if (message.startsWith("getaddrinfo")) return message.endsWith(` ${hostname}`);
  return /^connect /i.test(message) && new RegExp(`:${port || (protocol === "https:" ? 443 : 80)}\\b`).test(message);
}

function faultOf(error: unknown, target: URL, proxies: Proxies | undefined): string | undefined {
  if (UNTRUSTED_CERTIFICATE.test(codeOf(error) ?? "")) {
    const fix = "If a private CA or a proxy signs it, name that CA's file in NODE_EXTRA_CA_CERTS";
    return `the certificate of ${target.host} is not trusted (${messageOf(error)}). ${fix}`;
  }
  const secure = /^(https|wss):/.test(target.protocol);
  const address = secure ? proxies?.httpsProxy : proxies?.httpProxy;
  if (!address || isLoopback(target)) return undefined;
  const [proxy, variable] = [new URL(address), secure ? "HTTPS_PROXY" : "HTTP_PROXY"];
  const status = /^Proxy \D+\((\d+)\)/.exec(messageOf(error))?.[1];
  if (status === "407" || status === "401") {
    return `the proxy ${proxy.host} refused the login (${status}). Set ${variable} to http://user:password@${proxy.host}`;
  }
  if (status !== undefined) {
    const fix = "Check that the proxy allows and can reach it, or add it to NO_PROXY";
    return `the proxy ${proxy.host} refused to connect to ${target.host} (${status}). ${fix}`;
  }
  return isAbout(error, proxy) && !isAbout(error, target)
    ? `the proxy ${proxy.host} can't be reached (${messageOf(error)}). Check ${variable}`
    : undefined;
}

/** An error that names the cause and the fix, if a proxy or a certificate is why `target` could not be reached. */
export function networkFault(error: unknown, target: URL, proxies: Proxies | undefined): Error | undefined {
  for (const cause of causesOf(error)) {
    const fault = faultOf(cause, target, proxies);
    if (fault !== undefined) return Object.assign(new Error(fault), { code: codeOf(cause) });
  }
  return undefined;
}
