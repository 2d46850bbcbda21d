import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { expect, test } from "vitest";
import { z } from "zod";
import { createDesk } from "../support/mcp-desk.mjs";
import { listen } from "../support/mcp-http.js";
import { testRuntime } from "../support/runtime.js";

const program = fileURLToPath(new URL("../support/mcp-desk.mjs", import.meta.url));
const stdio = (...args) => ({ command: process.execPath, args: [program, "stdio", ...args] });
const http = async (create = createDesk) => ({ url: await listen(createMcpHandler(create).fetch) });

async function open(s, approve = "auto", window?) {
  const runtime = await testRuntime(undefined, { window, settings: { approve, mcpServers: { s } } });
  const id = await runtime.create();
  const pending = async () => (await runtime.sessions.get(id)).pending[0];
  async function settle(settlement) {
    await runtime.sessions.settle(id, (await pending()).id, settlement);
    return (await runtime.sessions.wait(id)).text.trim();
  }
  return { runtime, id, pending, settle, use: (name, args = {}) => runtime.use(id, `mcp__s__${name}`, args) };
}

test.each([
  ["HTTP", http, true],
  ["stdio, 2026-07-28", async () => stdio("reject"), true],
  ["stdio, with the request held open", async () => stdio(), false],
])("a server's form is asked field by field, after one approval: %s", async (_, server, outlastsProcess) => {
  const { runtime, id, use, pending, settle } = await open(await server(), "ask");
  await use("book");
  await settle({ allow: true });
  expect(await pending()).toMatchObject({
    kind: "question",
    args: { question: 'The MCP server "s" asks: Which seats?\nSeats (1 of 3)' },
  });
  await settle({ answer: "0" });
  expect((await pending()).args.question).toContain("It must be at least 1.");
  await settle({ answer: "2" });
  if (outlastsProcess) await runtime.crash();
  expect((await pending()).args.options).toEqual(["window", "aisle"]);
  await runtime.ask(id, "Aisle");
  await settle({ answer: "skip" });
  expect(JSON.parse((await runtime.calls(id))[0].output)).toEqual({
    action: "accept",
    content: { seats: 2, side: "aisle" },
    state: "round 1",
  });
});

test("only a clear yes accepts, a denial declines, and a secret is not passed on as its mask", async () => {
  const { runtime, id, use, pending, settle } = await open(await http());
  for (const [settlement, action] of [
    [{ answer: "Yes" }, "accept"],
    [{ answer: "yes, but not yet" }, "decline"],
    [{ allow: false }, "decline"],
  ]) {
    await use("wipe");
    expect(JSON.parse(await settle(settlement)).action).toBe(action);
  }
  await use("pay");
  expect((await pending()).args.question).toContain("https://pay.example/1");
  await settle({ answer: `ghp_${"a".repeat(36)}` });
  expect((await pending()).args.question).toContain("holds a secret");
  await runtime.sessions.cancel(id);
  expect(await pending()).toBeUndefined();
});

test("a held request that ends with its process is sent again only if that is safe, and the answer is kept", async () => {
  const { runtime, use, settle } = await open(stdio());
  await use("peek");
  await runtime.restart();
  expect(await settle({ answer: "yes" })).toContain('"accept"');
  await use("wipe");
  await runtime.restart();
  expect(await settle({ answer: "yes" })).toContain("no longer open");
  expect(readFileSync(join(runtime.cwd, "answers.log"), "utf8")).toBe("x");
  expect(await use("wipe")).toContain('"accept"');
});

test("the model gets a server's instructions and resources, and only an address of its own needs approval", async () => {
  const { runtime, use, pending, settle } = await open(await http(), "ask");
  expect(await use("resources")).toBe("desk://rules rules: House rules\ndesk://seat/{n} seat");
  expect(runtime.model.requests[0].system).toContain("Book only what was asked for.");
  expect(await use("resources", { uri: "desk://rules" })).toBe("No pets.");
  await use("resources", { uri: "desk://seat/4" });
  expect((await pending()).kind).toBe("approval");
  expect(await settle({ allow: true })).toBe("Seat 4 is free.");
});

test.each([
  ["HTTP", http],
  ["stdio", async () => stdio()],
])("a prompt is a command, before the first run too: %s", async (_, server) => {
  const { runtime, id } = await open(await server());
  expect((await runtime.sessions.commands(id)).commands).toEqual([
    { name: "mcp__s__plan_trip", description: "Plans a trip", hint: "<city> [wish]", source: "mcp" },
  ]);
  const expand = (text) => runtime.sessions.expand(id, { text });
  expect((await expand('/mcp__s__plan_trip "New York" no early trains')).text).toBe("Plan New York: no early trains");
  await expect(expand("/mcp__s__plan_trip")).rejects.toThrow("needs city");
});

test("with many tools, a definition is sent once it is searched for or called, also after a restart", async () => {
  const many = () => {
    const server = new McpServer({ name: "many", version: "1" });
    const inputSchema = z.object({ n: z.number() });
    const reply = ({ n }) => ({ content: [{ type: "text", text: `got ${n}` }] });
    for (let n = 0; n < 80; n++)
      server.registerTool(`filler${n}`, { description: "Does a thing. ".repeat(40), inputSchema }, reply);
    server.registerTool("createInvoice", { description: "Bills a customer.", inputSchema }, reply);
    return server;
  };
  const { runtime, id, use } = await open(await http(many));
  const offered = (at) => runtime.model.requests.at(at).tools.filter((name) => name.startsWith("mcp__"));
  expect(await runtime.use(id, "mcp__search", { query: "invoices" })).toContain("mcp__s__createInvoice: Bills");
  expect([offered(0), offered(1)]).toEqual([["mcp__search"], ["mcp__search", "mcp__s__createInvoice"]]);
  await runtime.restart();
  expect(await use("filler7", { n: 3 })).toBe("got 3");
  expect(offered(-1)).toEqual(["mcp__search", "mcp__s__createInvoice", "mcp__s__filler7"]);
});

/** The SDK's server, with some of its results replaced on the wire by ones that it would never send. */
function straying(legacyOnly, stray) {
  const handler = createMcpHandler(createDesk, { legacy: legacyOnly ? "stateless" : "reject" });
  return listen(async (request) => {
    const { id, method, params } = await request
      .clone()
      .json()
      .catch(() => ({}));
    if (legacyOnly && method === "server/discover") return new Response("Oops", { status: 500 });
    const result = stray(method, params);
    return result ? Response.json({ jsonrpc: "2.0", id, result }) : handler.fetch(request);
  });
}

test.each([true, false])("what strays from the specification costs only itself (older revision: %s)", async (older) => {
  const results = {
    both: { content: [{ type: "text", text: "Two rows." }], structuredContent: { rows: "not a number" } },
    same: { content: [{ type: "text", text: '{ "a": 1 }' }], structuredContent: { a: 1 } },
    odd: { content: [{ type: "video", url: "v" }, { text: "no type" }, "bare"], isError: null },
    flat: { content: "just text" },
    none: { answer: 42 },
  };
  const outputSchema = { type: "object", properties: { rows: { type: "number" } }, required: ["rows"] };
  const url = await straying(older, (method, params) => {
    if (method === "initialize") return { protocolVersion: "2025-06-18", capabilities: { tools: true } };
    if (method === "tools/call") return results[params.name];
    if (method !== "tools/list") return undefined;
    const first = [{ name: "both", inputSchema: {}, outputSchema }, { description: "Nameless" }, { name: "same" }];
    const second = ["odd", "flat", "none"].map((name) => ({
      name,
      description: null,
      inputSchema: { required: true },
    }));
    return { tools: params.cursor ? second : first, nextCursor: "again" };
  });
  const { runtime, use } = await open({ type: "streamableHttp", serverUrl: url, headers: null });
  expect(await use("both")).toBe('Two rows.\n{"rows":"not a number"}');
  expect(await use("same")).toBe('{ "a": 1 }');
  expect(await use("odd")).toBe('{"type":"video","url":"v"}\nno type\nbare');
  expect([await use("flat"), await use("none")]).toEqual(["just text", '{"answer":42}']);
  expect(runtime.warnings).toEqual([expect.stringContaining("Nameless")]);
});

test("a stdio server of 2026-07-28 connects in whatever words it refuses the handshake", async () => {
  const reworded = `
    const write = process.stdout.write.bind(process.stdout);
    process.stdout.write = (line, ...more) => {
      const message = JSON.parse(line);
      if (message.error) message.error = { code: -32600, message: "No handshakes here" };
      return write(JSON.stringify(message) + "\\n", ...more);
    };`;
  const { command, args } = stdio("reject");
  const { use } = await open({
    command,
    args: ["--import", `data:text/javascript,${encodeURIComponent(reworded)}`, ...args],
  });
  expect(await use("resources", { uri: "desk://rules" })).toBe("No pets.");
});
