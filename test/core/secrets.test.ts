import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { maskDrafts } from "../../src/runtime/log/mask-drafts.js";
import { createMasker, MASK } from "../../src/session/format/mask.js";
import { call, obedient, testRuntime, tool } from "../support/runtime.js";
import { transferBench } from "../transfer/bench.js";

const MCP_SERVER = fileURLToPath(new URL("../support/mcp-server.mjs", import.meta.url));
const TAIL = "Zq7Lm2Xv9Rt4Bn8Kc3Wd6Hy1";
const KEY = `sk-${"ant"}-${TAIL}`;
const PEM = [`-----BEGIN ${"PRIVATE"} KEY-----`, TAIL.repeat(2), TAIL.repeat(2), "-----END PRIVATE KEY-----"];

function filesWith(directory: string, text: string) {
  const paths = readdirSync(directory, { recursive: true }).map((name) => join(directory, String(name)));
  return paths.filter((path) => statSync(path).isFile() && readFileSync(path).includes(text));
}

test("a key in a reply, a call and a name is in no draft, entry, search result, export, record or blob", async () => {
  const got: unknown[] = [];
  const calls = [
    { name: "login", args: { key: KEY } },
    { name: "memory", args: { action: "add", text: `The key is ${KEY}` } },
  ];
  const bench = await transferBench(
    { tools: [tool("login", ({ key }) => `${got.push(key)} ${"long ".repeat(10_000)} ${key}`)] },
    ({ index }) => (index === 0 ? { reasoning: `Try ${KEY}`, text: `I use ${KEY} now`, calls } : `Used ${KEY}`),
  );
  const { runtime } = bench;
  const { sessions } = runtime;
  const name = `deploy ${KEY}`;
  const session = await runtime.create({ name });
  const followed = (async () => {
    const items = [];
    for await (const item of sessions.follow(session, { after: 0 })) {
      items.push(item);
      if (item.type === "run_ended") break;
    }
    return items;
  })();
  expect((await runtime.ask(session, "Go")).text).toBe(`Used ${MASK}`);
  expect(got).toEqual([KEY]);
  const items = await followed;
  expect(items.flatMap((item) => (item.type === "delta" ? item.text : [])).join("")).toContain(`I use ${MASK} now`);
  expect((await sessions.get(name)).id).toBe(session);
  expect(await sessions.search(TAIL)).toEqual([]);
  expect(await sessions.search("Used")).toHaveLength(1);
  expect(JSON.stringify([items, await runtime.store.read(session), await sessions.list({})])).not.toContain(TAIL);
  const exported = gunzipSync(readFileSync(await bench.export(session)));
  expect([exported.includes(`Used ${MASK}`), exported.includes(TAIL)]).toEqual([true, false]);
  await bench.close();
  expect(filesWith(runtime.settings.home, TAIL)).toEqual([]);
  expect(filesWith(runtime.settings.home, `The key is ${MASK}`)).toContainEqual(expect.stringMatching(/\.md$/));
});

test.each([1, 3, 7, 1000])("a draft in pieces of %i reads as the stored reply does", async (size) => {
  const secrets = ["a pass phrase a"];
  const mask = createMasker(secrets);
  const text = `Keys: ${KEY}, "${secrets[0]}" and\n${PEM.join("\n")}\nin 2030 ghp_${TAIL}${TAIL}`;
  let draft = "";
  const request = { onDelta: (delta) => (draft += delta.text) };
  await maskDrafts(secrets, mask).model!({ header: {}, request } as never, async ({ request }) => {
    for (let at = 0; at < text.length; at += size) request.onDelta!({ kind: "text", text: text.slice(at, at + size) });
    return { kind: "reply" } as never;
  });
  expect(draft).toBe(`Keys: ${MASK}, "${MASK}" and\n${MASK}\nin 2030 ${MASK}`);
});

test.each(["-", "+", " "])("a private key in a diff is masked, with '%s' before its lines", (sign) => {
  expect(createMasker([])(PEM.map((line) => sign + line).join("\n"))).toBe(sign + MASK);
});

test("no tool puts a mask in a key's place, and the model is told how to change one line", async () => {
  const ran: unknown[] = [];
  const runtime = await testRuntime(obedient, {
    tools: [tool("save", (args) => ran.push(args))],
    settings: { mcpServers: { s: { command: process.execPath, args: [MCP_SERVER, "stdio"] } } },
  });
  const file = join(runtime.cwd, ".env");
  writeFileSync(file, `# ${MASK}\nKEY=${KEY}\nPORT=1\n`);
  const session = await runtime.create();
  expect(await runtime.shell(session, "cat .env")).toContain(`KEY=${MASK}`);
  const content = `KEY=${MASK}\nPORT=2\n`;
  for (const [name, args] of [
    ["shell", { command: `cat > .env <<'EOF'\n${content}EOF` }],
    ["shell", { command: `sed -i 's/^KEY=.*/KEY=${MASK.replace(/[[\]]/g, "\\$&")}/' .env` }],
    ["job", { action: "start", kind: "task", command: `echo '${content}' > .env` }],
    ["write", { path: ".env", content }],
    ["mcp__s__env", { content }],
    ["save", { files: [{ content }] }],
  ] as const) {
    expect(await runtime.use(session, name, args)).toContain("To change one line");
  }
  await runtime.use(session, "edit", { path: ".env", oldText: "PORT=1", newText: "PORT=2" });
  expect([readFileSync(file, "utf8"), ran]).toEqual([`# ${MASK}\nKEY=${KEY}\nPORT=2\n`, []]);
});

test.each([
  ["runs with the key while the session is awake", false, [KEY], "1"],
  ["is refused after a wake", true, [], "can't run after a wait"],
])("an allowed call that holds a key %s", async (_name, restart, expected, result) => {
  const got: unknown[] = [];
  const runtime = await testRuntime(({ results }) => results[0] ?? call("login", { key: KEY }), {
    settings: { approve: "ask" },
    tools: [tool("login", ({ key }) => got.push(key), { needsApproval: true })],
  });
  const session = await runtime.create();
  const { pending } = await runtime.ask(session, "Go");
  expect(pending[0]!.args).toEqual({ key: MASK });
  if (restart) await runtime.restart();
  await runtime.sessions.settle(session, pending[0]!.id, { allow: true });
  expect((await runtime.sessions.wait(session)).text).toContain(result);
  expect(got).toEqual(expected);
});
