import { readFile } from "node:fs/promises";
import { extname } from "node:path";
import { ignoring, PerdureError } from "../base/errors.js";
import { hashOf } from "../base/secrets.js";
import type { App, Exchange } from "./env.js";
import type { Services } from "./services.js";

const BUILT = new URL("../../dist/web/", import.meta.url);

/** `blob:` is for attachments, which the page fetches with its token and then shows or saves. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "font-src 'self'",
  "img-src 'self' blob:",
  "connect-src 'self' blob:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

const MEDIA_TYPES: Readonly<Record<string, string>> = {
  ".css": "text/css; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
};

function built(path: string): Promise<Uint8Array<ArrayBuffer> | undefined> {
  return readFile(new URL(path, BUILT)).then((bytes) => new Uint8Array(bytes), ignoring("ENOENT"));
}

/** Tells the page that the app's sign-in stands in for a token. The name keeps one visitor's drafts from the next. */
async function visitorTag(c: Exchange, { auth, basePath }: Services): Promise<string> {
  if (!auth.visitorOf) return "";
  const owner = await auth.visitorOf(c);
  const name = owner === null ? "" : hashOf(`${basePath} ${owner}`).slice(0, 32);
  return `<meta name="perdure-visitor" content="${name}">`;
}

async function page(c: Exchange, services: Services): Promise<Response> {
  const html = await built("index.html");
  if (!html) throw new PerdureError("not_found", "The web page is not built. Run `npm run build`.");
  const text = new TextDecoder().decode(html).replaceAll('"./assets/', `"${services.basePath}/workspace/assets/`);
  return c.body(text.replace("<title>", `${await visitorTag(c, services)}<title>`), 200, {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": POLICY,
    "cross-origin-opener-policy": "same-origin",
  });
}

async function asset(c: Exchange, name: string): Promise<Response> {
  const type = MEDIA_TYPES[extname(name)];
  const bytes = /^[\w-]{1,200}\.\w+$/.test(name) && type && (await built(`assets/${name}`));
  if (!bytes) throw new PerdureError("not_found", "The web page has no such file. Reload the page.");
  // An asset's name holds the hash of its content, so it can be cached for ever.
  return c.body(bytes, 200, { "content-type": type, "cache-control": "public, max-age=31536000, immutable" });
}

/** The page holds no data, so it needs no token. It asks /v1 for everything. */
export function mountWeb(app: App, services: Services): void {
  for (const path of ["/", "/workspace"]) {
    app.get(path, (c) => {
      const { pathname, search } = new URL(c.req.url);
      return pathname === "/workspace" ? page(c, services) : c.redirect(`${services.basePath}/workspace${search}`);
    });
  }
  app.get("/workspace/assets/:name", (c) => asset(c, c.req.param("name")));
}
