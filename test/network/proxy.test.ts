import { connect } from "node:net";
import { pipeline } from "node:stream";
import { createServer as createTlsServer } from "node:tls";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { describe, expect, onTestFinished, test } from "vitest";
import { freePort } from "../../bench/servers/ports.js";
import { outgoing } from "../../src/base/network/outgoing.js";
import { loadSettings } from "../../src/config/load.js";
import { secretValues } from "../../src/config/secrets.js";
import { createModels } from "../../src/model/models.js";
import { openMcp } from "../../src/tools/mcp/index.js";
import { download } from "../../src/tools/web/download.js";
import { webNetwork } from "../../src/tools/web/transport.js";
import { createCli } from "../support/cli.js";
import { startFakeProvider } from "../support/fake-provider.js";
import { createServer as createMcpServer } from "../support/mcp-server.mjs";
import {
  listen,
  makeCertificate,
  missingProxy,
  PROXY_PASSWORD,
  REMOTE,
  serve,
  startProxy,
} from "../support/network.js";
import { tempDir } from "../support/temp.js";
import { toolBench } from "../support/tool-bench.js";

const settingsOf = (env) => loadSettings({ home: tempDir() }, env);
const echoHeaders = (host?) => serve((request, response) => response.end(JSON.stringify(request.headers)), host);
const hello = { prompt: [{ role: "user", content: [{ type: "text", text: "Hi" }] }], tools: [] };
const generate = async (id, env) =>
  (await createModels(settingsOf(env)).get(id)).generate({ ...hello, signal: new AbortController().signal });

/** A model that answers "OK" over TLS, with a certificate from a private CA. */
async function secureModel() {
  const provider = await startFakeProvider(() => "OK");
  onTestFinished(provider.close);
  const { caFile, ...identity } = makeCertificate(`IP:${REMOTE}`);
  const port = Number(new URL(provider.url).port);
  const host = await listen(
    createTlsServer(identity, (socket) => pipeline(socket, connect(port, "127.0.0.1"), socket, () => {})),
  );
  return { host, caFile, provider, env: { ...provider.env, PERDURE_COMPATIBLE_BASE_URL: `https://${host}/v1` } };
}

test("a model's silence is bounded by the stall time, not by the HTTP client's own limits", async () => {
  const usual = getGlobalDispatcher();
  setGlobalDispatcher(new Agent({ headersTimeout: 1, bodyTimeout: 1 }));
  onTestFinished(() => setGlobalDispatcher(usual));
  const silent = await serve(() => {});
  const givesUp = () => fetch(silent).catch((error) => expect(error.cause.code).toBe("UND_ERR_HEADERS_TIMEOUT"));
  // It answers only once a plain call that began later has given up.
  const provider = await startFakeProvider(() => givesUp().then(() => "Late"));
  onTestFinished(provider.close);
  const outcome = await generate("compatible/fake", { ...provider.env, PERDURE_STALL: "30m" });
  expect(outcome).toMatchObject({ kind: "reply", parts: [{ text: "Late" }] });
});

test("extra headers go to their origin alone, and those that are credentials are masked", async () => {
  const other = await echoHeaders();
  const origin = await serve((request, response) =>
    request.url === "/away"
      ? response.writeHead(302, { location: other }).end()
      : response.end(JSON.stringify(request.headers)),
  );
  const headers = { "X-Team": "payments", Authorization: "Bearer gateway-pass" };
  const settings = settingsOf({ PERDURE_HTTP_HEADERS: JSON.stringify({ [`${origin}/`]: headers }) });
  const seenAt = async (url) => (await outgoing(settings).fetch(url, { headers: { AUTHORIZATION: "own" } })).json();
  expect(await seenAt(origin)).toMatchObject({ "x-team": "payments", authorization: "Bearer gateway-pass" });
  expect(await seenAt(`${origin}/away`)).not.toHaveProperty("x-team");
  expect(secretValues(settings)).toEqual(["gateway-pass"]);
});

test.each([
  { "example.test": {} },
  { "https://example.test/v1": {} },
  { "https://example.test": { host: "private-value" } },
  { "https://example.test": { a: "private-value\r\nb: c" } },
])("the headers %j are refused without being shown", (headers) => {
  const load = () => settingsOf({ PERDURE_HTTP_HEADERS: JSON.stringify(headers) });
  expect(load).toThrow(/^(?!.*private-value).*PERDURE_HTTP_HEADERS/s);
});

describe.skipIf(missingProxy())("through tinyproxy", () => {
  test("NO_PROXY and the three loopback names are direct, and nothing else is", async () => {
    const proxy = await startProxy();
    const [remote, local] = [await echoHeaders(), await echoHeaders("127.0.0.1")];
    const cases = [
      [remote, proxy.env, true],
      [remote, { http_proxy: proxy.url.replace("http://", "") }, true],
      [remote, { HTTPS_PROXY: proxy.url }, false],
      [remote, { ...proxy.env, NO_PROXY: `.example.test, ${REMOTE}` }, false],
      [remote, { ...proxy.env, NO_PROXY: `${REMOTE}:1` }, true],
      [remote, { ...proxy.env, no_proxy: "*" }, false],
      [local, proxy.env, false],
      [local.replace("127.0.0.1", "localhost"), proxy.env, false],
    ];
    for (const [url, env, proxied] of cases) {
      const headers = await (await outgoing({ env }).fetch(url)).json();
      expect("via" in headers, JSON.stringify([url, env])).toBe(proxied);
    }
  });

  test("every provider's package follows it", async () => {
    const proxy = await startProxy();
    const url = await serve((request, response) =>
      response.writeHead(400).end(JSON.stringify({ error: { message: `came by ${request.headers.via}` } })),
    );
    const providers = {
      "anthropic/claude-sonnet-4-5": ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"],
      "openai/gpt-5": ["OPENAI_BASE_URL", "OPENAI_API_KEY"],
      "google/gemini-2.5-pro": ["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"],
      "openrouter/a/b": ["OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"],
      "compatible/a": ["PERDURE_COMPATIBLE_BASE_URL", "PERDURE_COMPATIBLE_API_KEY"],
    };
    for (const [id, [address, key]] of Object.entries(providers)) {
      const { failure } = await generate(id, { ...proxy.env, [address]: url, [key]: "loopback-key" });
      expect(failure.message, id).toMatch(/came by .*tinyproxy/);
    }
  });

  test("a run reaches its model over TLS with a private CA, and sends the extra headers", async () => {
    const [proxy, model] = [await startProxy(), await secureModel()];
    const PERDURE_HTTP_HEADERS = JSON.stringify({ [`https://${model.host}`]: { "x-team": "payments" } });
    const cli = createCli({ ...model.env, HTTPS_PROXY: proxy.url, NODE_EXTRA_CA_CERTS: model.caFile });
    expect(await cli.run(["run", "Hi"], { env: { PERDURE_HTTP_HEADERS } })).toMatchObject({ code: 0, stdout: "OK\n" });
    await proxy.saw(`CONNECT ${model.host}`);
    expect(model.provider.requests[0].headers["x-team"]).toBe("payments");
  });

  test("doctor --connect names each fault of a proxy, and never its password", async () => {
    const [proxy, strict, model] = [await startProxy(), await startProxy("ConnectPort 443"), await secureModel()];
    const mcpServers = JSON.stringify({ docs: { url: `https://${model.host}/mcp` } });
    const cli = createCli({ ...model.env, PERDURE_MCP_SERVERS: mcpServers });
    const faults = [
      [`http://127.0.0.1:${await freePort()}`, /the proxy \S+ can't be reached .*Check HTTPS_PROXY/],
      [`http://${proxy.host}`, /refused the login \(407\)/],
      [strict.url, /refused to connect to \S+ \(403\).*NO_PROXY/],
      [proxy.url, /certificate .* is not trusted.*NODE_EXTRA_CA_CERTS/],
      [proxy.url.replace("http", "socks4"), /HTTPS_PROXY is not the address of an HTTP proxy/],
    ];
    const examine = async ([HTTPS_PROXY, fault]) => {
      const { checks } = await cli.json(["doctor", "--connect"], { code: 1, env: { HTTPS_PROXY } });
      for (const name of ["model", "mcp"]) expect(checks.find((check) => check.name === name).found).toMatch(fault);
      expect(JSON.stringify(checks)).not.toContain(PROXY_PASSWORD);
    };
    await Promise.all(faults.map(examine));
  });

  test("an MCP server is called", async () => {
    const proxy = await startProxy();
    const handler = createMcpHandler(createMcpServer, { legacy: "stateless" });
    const url = await serve(getRequestListener((request) => handler.fetch(request), { overrideGlobalObjects: false }));
    const { context } = await toolBench({ settings: { env: proxy.env, mcpServers: { s: { url } } } });
    const mcp = await openMcp({ ...context, header: { ...context.header, tools: ["mcp__*"] } });
    onTestFinished(mcp.close);
    const add = mcp.tools.find(({ name }) => name === "mcp__s__add");
    expect((await add.run({ a: 2, b: 3 }, context)).output).toBe("5");
    await proxy.saw(`POST ${url}`);
  });

  test("fetch follows it with the extra headers, and keeps its guard", async () => {
    const proxy = await startProxy();
    const url = await echoHeaders();
    const settings = { env: proxy.env, fetchTrustsProxy: true, httpHeaders: { [url]: { "x-team": "payments" } } };
    const fetchAs = async (owner, fetchPrivate) =>
      (await (await toolBench({ header: { owner }, settings: { ...settings, fetchPrivate } })).call("fetch", { url }))
        .output;
    expect(await fetchAs("admin", false)).toContain("private or loopback");
    expect(await fetchAs("ben", true)).toContain("private or loopback");
    expect(await fetchAs("admin", true)).toMatch(/(?=.*payments)(?=.*tinyproxy)/s);
    await expect.poll(proxy.requests).toEqual([`GET ${url}/`]);
  });

  test("fetch gives the proxy the address that it checked, and a bare name only when the proxy is trusted", async () => {
    const { host, port } = new URL(await echoHeaders());
    // The proxy alone knows where names under .test are.
    const proxy = await startProxy(`Upstream http ${host} ".test"`);
    const url = `http://site.test:${port}/`;
    const get = async (trustsProxy, resolve) => {
      const options = { maxBytes: 1000, timeoutMs: 60_000, allowPrivate: true, signal: new AbortController().signal };
      const page = await download(url, options, { ...webNetwork({ env: proxy.env, trustsProxy }), resolve });
      return JSON.parse(page.body).host;
    };
    const unknown = () => Promise.reject(new Error("getaddrinfo ENOTFOUND site.test"));
    await expect(get(false, unknown)).rejects.toThrow(/ENOTFOUND.*PERDURE_FETCH_TRUSTS_PROXY/);
    expect(await get(false, async () => [{ address: REMOTE, family: 4 }])).toBe(`site.test:${port}`);
    expect(await get(true, unknown)).toBe(`site.test:${port}`);
    await expect.poll(proxy.requests).toEqual([`CONNECT ${host}`, `GET ${url}`]);
  });
});
