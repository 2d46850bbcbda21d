import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { download } from "./download.js";
import { present } from "./present.js";
import { webNetwork } from "./transport.js";

const PUBLIC = "93.184.216.34";
const options = { maxBytes: 1000, timeoutMs: 60_000, allowPrivate: false, signal: new AbortController().signal };

/** Opens no socket. */
function pretend(addressesOf, answer = (_url) => ({})) {
  const connections = [];
  return {
    connections,
    resolve: async (host) => addressesOf(host).map((address) => ({ address, family: address.includes(":") ? 6 : 4 })),
    async get(url, addresses) {
      connections.push(addresses.map(({ address }) => address));
      const { body = "ok", statusCode = 200, headers = {} } = answer(url);
      return Object.assign(Readable.from([Buffer.from(body)]), { statusCode, headers });
    },
  };
}

test.each(
  "127.0.0.1 2130706433 0x7f.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 [::1] [::] [fd00::1] [fe80::1] [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::a00:1] [2002:a00:1::] inner.test".split(
    " ",
  ),
)("refuses %s without connecting", async (host) => {
  const network = pretend(() => [PUBLIC, "10.0.0.1"]);
  await expect(download(`http://${host}/`, options, network)).rejects.toThrow("private or loopback");
  expect(network.connections).toEqual([]);
});

test.each([
  ["http://10.0.0.1/", "redirects to 10.0.0.1"],
  ["file:///notes.txt", "not a full http"],
])("refuses a redirect to %s", async (location, why) => {
  const network = pretend(
    () => [PUBLIC],
    () => ({ statusCode: 302, headers: { location } }),
  );
  await expect(download("http://site.test/", options, network)).rejects.toThrow(why);
  expect(network.connections).toEqual([[PUBLIC]]);
});

test("a name that changes its answer is never reached at the new address", async () => {
  const answers = [PUBLIC, "127.0.0.1"];
  const network = pretend(
    () => [answers.shift()],
    () => ({ statusCode: 307, headers: { location: "/again" } }),
  );
  await expect(download("http://site.test/", options, network)).rejects.toThrow("private or loopback");
  expect(network.connections).toEqual([[PUBLIC]]);
});

test("the real transport connects to the checked address and looks nothing up", async () => {
  const server = createServer((request, response) => response.end(request.headers.host)).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const host = `site.test:${server.address().port}`;
  const network = { ...webNetwork({ env: {}, trustsProxy: false }), resolve: pretend(() => ["127.0.0.1"]).resolve };
  const page = await download(`http://${host}/`, { ...options, allowPrivate: true }, network);
  expect(page.body.toString()).toBe(host);
});

test("redirects and time are bounded", async () => {
  const loop = pretend(
    () => [PUBLIC],
    () => ({ statusCode: 301, headers: { location: "/" } }),
  );
  await expect(download("http://site.test/", options, loop)).rejects.toThrow("more than 10 times");
  const silent = { ...loop, resolve: () => new Promise(() => {}) };
  await expect(download("http://site.test/", { ...options, timeoutMs: 5 }, silent)).rejects.toThrow("more than 5 ms");
});

async function shown(answer) {
  const network = pretend(
    () => [PUBLIC],
    () => answer,
  );
  return present(await download("http://site.test/docs/", options, network));
}

test("the size limit counts decompressed bytes", async () => {
  const { output } = await shown({ body: gzipSync("a".repeat(1e6)), headers: { "content-encoding": "gzip" } });
  expect(output).toBe(`${"a".repeat(1000)}\n[Cut at 1000 bytes, the limit for one page.]`);
});

test("HTML becomes text, in its declared encoding and with full links", async () => {
  const body = Buffer.from('<h1>Café</h1><script>x()</script><p>See <a href="next">more</a></p>', "latin1");
  const { output } = await shown({ body, headers: { "content-type": "text/html; charset=iso-8859-1" } });
  expect(output).toBe("Café\n\nSee more [http://site.test/docs/next]");
});

test("a failing status and binary content are errors", async () => {
  expect(await shown({ statusCode: 404 })).toMatchObject({ isError: true, output: expect.stringContaining("404") });
  expect(await shown({ headers: { "content-type": "application/pdf" } })).toMatchObject({ isError: true });
});

test("a page that leaves its tags open loses no text", async () => {
  const lines = Array.from({ length: 5000 }, (_, at) => `line${at}`);
  const body = Buffer.from(`<body>${lines.map((line) => `<font>${line}<br>`).join("")}`);
  const { output } = await present({ url: new URL("http://site.test/"), status: 200, contentType: "text/html", body });
  expect(output.split(/\n+/).filter(Boolean)).toEqual(lines);
});

test("a redirect to an address in raw UTF-8 is followed", async () => {
  const moved = { statusCode: 301, headers: { location: Buffer.from("/café").toString("latin1") } };
  const network = pretend(
    () => [PUBLIC],
    ({ pathname }) => (pathname === "/" ? moved : {}),
  );
  expect(decodeURI((await download("http://site.test/", options, network)).url.pathname)).toBe("/café");
});
