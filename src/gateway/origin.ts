import { isIP } from "node:net";
import type { MiddlewareHandler } from "hono";
import { PerdureError } from "../base/errors.js";
import { unbracketed } from "../base/network/proxies.js";
import { oneLine } from "../base/text.js";
import type { Env, Exchange } from "./env.js";

const PREFLIGHT = {
  "access-control-allow-methods": "GET, POST, PUT, PATCH, DELETE",
  "access-control-max-age": "600",
};

function refused(what: string, value: string): PerdureError {
  const advice = "If it is yours, add it to the allowedHosts setting (PERDURE_ALLOWED_HOSTS).";
  return new PerdureError("forbidden", `The ${what} "${oneLine(value, 100)}" is not allowed. ${advice}`);
}

/** Behind an app's proxy or framework, the URL may not hold the name that the browser used. No page can set these headers. */
function isAppsOwnPage({ req }: Exchange, from: string | undefined): boolean {
  const hosts = [req.header("host"), req.header("x-forwarded-host")];
  return req.header("sec-fetch-site") === "same-origin" || (from !== undefined && hosts.includes(from));
}

/**
 * Keeps other sites' pages out: by Origin when they call us, and by Host when they point a name of theirs at us.
 * `boundTo` is null inside another app, which knows its own names.
 */
export function originCheck(allowedHosts: readonly string[], boundTo: string | null): MiddlewareHandler<Env> {
  const allowed = new Set(allowedHosts.map((host) => host.toLowerCase()));
  const isOurs = ({ host, hostname }: URL): boolean =>
    isIP(unbracketed(hostname)) !== 0 ||
    ["localhost", boundTo?.toLowerCase()].includes(hostname) ||
    allowed.has(hostname) ||
    allowed.has(host);

  return async (c, next) => {
    const url = new URL(c.req.url);
    if (boundTo !== null && !isOurs(url)) throw refused("host", url.host);
    const origin = c.req.header("origin");
    if (origin === undefined) return next();
    // The port counts: a server that the agent starts is on this host too.
    const from = URL.canParse(origin) ? new URL(origin).host : undefined;
    if (from === url.host || (boundTo === null && isAppsOwnPage(c, from))) return next();
    if (from === undefined || !allowed.has(from)) throw refused("origin", from ?? origin);
    c.env.setHeader("access-control-allow-origin", origin);
    c.env.setHeader("access-control-expose-headers", "*");
    if (c.req.method !== "OPTIONS") return next();
    const asked = c.req.header("access-control-request-headers") ?? "";
    return c.body(null, 204, { ...PREFLIGHT, "access-control-allow-headers": asked });
  };
}
