import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { serve } from "@hono/node-server";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { createServer } from "../../../test/support/mcp-server.mjs";
import { toolBench, writeTree } from "../../../test/support/tool-bench.js";
import { MASK } from "../../session/format/mask.js";
import { openMcp } from "./index.js";
import { projectServers, trustProjectServers } from "./trust.js";

const program = fileURLToPath(new URL("../../../test/support/mcp-server.mjs", import.meta.url));
const local = { command: process.execPath, args: [program, "stdio"] };
const variable = (name) => `\${${name}}`;

async function open({ context }, header = {}) {
  const mcp = await openMcp({ ...context, header: { ...context.header, tools: ["mcp__*"], ...header } });
  onTestFinished(mcp.close);
  const tool = (name) => mcp.tools.find((other) => other.name.startsWith(`mcp__${name}`));
  return {
    ...mcp,
    tool,
    call: (name, args = {}, signal = context.signal) => tool(name).run(args, { ...context, signal }),
  };
}

test("a stdio server is called, starts only when needed, and comes back after it dies", async () => {
  const env = { MY_TOKEN: "token-12345", OPENAI_API_KEY: "key-12345" };
  const s = { ...local, env: { GIVEN: `${variable("MY_TOKEN")}/${variable("UNSET:-fallback")}` } };
  const bench = await toolBench({ settings: { env, mcpServers: { s } } });
  const starts = () => readFileSync(join(bench.root, "starts.log"), "utf8").length;
  await (await open(bench)).close();
  const mcp = await open(bench);
  expect([mcp.warnings, starts()]).toEqual([[], 1]);
  expect(mcp.tool("s__add").parameters).toMatchObject({ type: "object", required: ["a", "b"] });
  expect([mcp.tool("s__add").effect(), mcp.tool("s__env").effect()]).toEqual(["none", "workspace"]);
  expect(mcp.tool("s__draw").name).toMatch(/^mcp__s__draw_picture_\w{6}$/);

  const [sum, given] = await Promise.all([mcp.call("s__add", { a: 2, b: 3 }), mcp.call("s__env")]);
  expect([sum.output, given.output, starts()]).toEqual(["5", `${MASK}/fallback undefined`, 2]);
  expect(await mcp.call("s__add", { a: "x" })).toMatchObject({ isError: true });
  expect((await mcp.call("s__draw")).media).toMatchObject([{ mediaType: "image/png", bytes: Buffer.from([1, 2, 3]) }]);
  await expect(mcp.call("s__hang", {}, AbortSignal.timeout(20))).rejects.toThrow();
  expect(await mcp.call("s__quit")).toEqual({
    isError: true,
    output: expect.stringContaining("code 3, saying: out of luck"),
  });
  expect((await mcp.call("s__add", { a: 1, b: 1 })).output).toBe("2");
  await mcp.close();
  expect([(await mcp.call("s__add", { a: 1, b: 1 })).isError, starts()]).toEqual([true, 3]);
});

test("a stdio server that refuses the handshake of older revisions is called", async () => {
  const bench = await toolBench({ settings: { mcpServers: { s: { ...local, args: [...local.args, "reject"] } } } });
  expect((await (await open(bench)).call("s__add", { a: 2, b: 3 })).output).toBe("5");
});

test.each(["stateless", "reject"])(
  "an HTTP server (older revisions: %s) is called with its headers",
  async (legacy) => {
    const handler = createMcpHandler(createServer, { legacy });
    let down = false;
    const fetch = (request) =>
      request.headers.get("authorization") === "Bearer t" && !down
        ? handler.fetch(request)
        : new Response("No", { status: 503 });
    const server = serve({ fetch, port: 0, hostname: "127.0.0.1", overrideGlobalObjects: false });
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    const s = {
      url: `http://127.0.0.1:${server.address().port}/mcp`,
      headers: { Authorization: `Bearer ${variable("T")}` },
    };
    const mcp = await open(await toolBench({ settings: { env: { T: "t" }, mcpServers: { s } } }));
    expect((await mcp.call("s__add", { a: 2, b: 3 })).output).toBe("5");
    down = true;
    expect(await mcp.call("s__add", { a: 2, b: 3 })).toEqual({
      isError: true,
      output: expect.stringContaining('"s" failed'),
    });
    down = false;
    expect((await mcp.call("s__add", { a: 2, b: 4 })).output).toBe("6");
  },
);

test("a project's servers run only while the file is the one that was trusted", async () => {
  const bench = await toolBench({ files: { ".mcp.json": JSON.stringify({ s: local }) } });
  const { root, context } = bench;
  expect(await open(bench)).toMatchObject({ tools: [], warnings: [expect.stringContaining("perdure mcp trust")] });
  expect(existsSync(join(root, "starts.log"))).toBe(false);
  await trustProjectServers(root, context.records, (await projectServers(root, context.records)).fingerprint);
  writeTree(root, { ".mcp.json": `\uFEFF// Ours\r\n${JSON.stringify({ mcpServers: { s: local } }, null, 2)}` });
  expect((await open(bench)).tools).toHaveLength(5);
  expect((await open(bench, { owner: "bob" })).tools).toEqual([]);
  expect((await open(bench, { tools: ["mcp__other__*"] })).tools).toEqual([]);
  writeTree(root, { ".mcp.json": JSON.stringify({ s: { ...local, env: { KEY: variable("OPENAI_API_KEY") } } }) });
  expect((await open(bench)).warnings).toEqual([expect.stringContaining("perdure mcp trust")]);
  await trustProjectServers(root, context.records, (await projectServers(root, context.records)).fingerprint);
  expect((await open(bench)).warnings).toEqual([expect.stringContaining("config.json may be given OPENAI_API_KEY")]);
});

test("each bad entry costs only itself", async () => {
  const mcpServers = {
    shape: { command: "x", args: "y" },
    off: { command: "x", disabled: true },
    unset: { command: variable("UNSET") },
    missing: { command: "no-such-program" },
    silent: { command: "sleep", args: [60], timeoutMs: 50 },
    good: local,
  };
  const mcp = await open(await toolBench({ files: { ".mcp.json": "{\n  oops" }, settings: { mcpServers } }));
  expect(mcp.tools).toHaveLength(5);
  expect(mcp.warnings).toEqual(
    [
      /"shape" in .*config\.json: args/,
      /\.mcp\.json is not valid JSON at line 2/,
      /"missing".*no-such-program/,
      /"silent".*did not answer/,
      /"unset".*UNSET is not set/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});
