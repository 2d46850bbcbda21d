import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createCli } from "../support/cli.js";
import { startFakeProvider } from "../support/fake-provider.js";
import { envFor, startPlatform } from "../support/platforms/index.js";

const MODULE = `
import { defineAgent } from "${new URL("../../dist/index.js", import.meta.url)}";
export default ["support", "sales"].map((name) => defineAgent({ name, instructions: \`I am \${name}.\` }));
`;

async function setUp() {
  const provider = await startFakeProvider(
    ({ system, tools }) => `${/I am \w+/.exec(system)} with ${tools.length} tools`,
  );
  onTestFinished(provider.close);
  const cli = createCli(provider.env);
  writeFileSync(join(cli.cwd, "agents.mjs"), MODULE);
  return cli;
}

test("run, chat and acp take a module's agents, the first by default", async () => {
  const cli = await setUp();
  const env = { PERDURE_AGENTS: "agents.mjs" };
  expect((await cli.json(["run", "--agents", "agents.mjs", "--name", "s", "Hi"])).text).toBe(
    "I am support with 0 tools",
  );
  expect((await cli.run(["chat", "--agent", "sales"], { env, stdin: "Hi\n" })).stdout).toContain(
    "I am sales with 0 tools",
  );
  expect((await cli.run(["run", "-s", "s", "--agent", "sales", "Hi"], { env })).stderr).toContain(
    "has the agent support",
  );

  const acp = cli.start(["acp", "--agents", "agents.mjs", "--agent", "sales"], { stdin: null });
  const call = async (id: number, method: string, params: object) => {
    acp.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
    await expect.poll(() => acp.output.stdout).toContain(`"id":${id},`);
  };
  await call(1, "initialize", { protocolVersion: 1 });
  await call(2, "session/new", { cwd: cli.cwd, mcpServers: [] });
  const sessionId = /session-[\w-]+/.exec(acp.output.stdout)![0];
  await call(3, "session/prompt", { sessionId, prompt: [{ type: "text", text: "Hi" }] });
  expect((await cli.run(["show", sessionId])).stdout).toContain("I am sales with 0 tools");
});

test("the gateway gives them to chats and commands, and never its own in place of another's", async () => {
  const cli = await setUp();
  const telegram = await startPlatform("telegram");
  await cli.serve(["--agents", "agents.mjs", "--agent", "sales"], { env: envFor(telegram) });
  await telegram.say("ana", "Hi");
  await expect.poll(() => telegram.texts("ana")).toEqual(["I am sales with 0 tools"]);
  expect((await cli.json(["run", "--agent", "support", "Hi"])).text).toBe("I am support with 0 tools");
  writeFileSync(join(cli.cwd, "other.mjs"), 'export default [{ name: "other" }];');
  expect((await cli.run(["run", "--agents", "other.mjs", "Hi"])).stderr).toMatch(
    /no agent named "other".*sales, support.*perdure serve --agents/s,
  );
});

test("an agent that brings its own model needs no key, also through the gateway", async () => {
  const cli = createCli();
  const testing = new URL("../../dist/testing/index.js", import.meta.url);
  const source = `import { scriptedModel } from "${testing}"; export default [{ name: "own", model: scriptedModel(["Mine."]) }];`;
  writeFileSync(join(cli.cwd, "agents.mjs"), source);
  await cli.serve(["--agents", "agents.mjs"]);
  expect((await cli.json(["run", "Hi"])).text).toBe("Mine.");
});

test("a module that can't be used is named, with the reason", async () => {
  const cli = await setUp();
  const modules = {
    "throws.mjs": ['throw new Error("No database.");', /could not be loaded: No database/],
    "one.mjs": ['export default { name: "a" };', /as an array/],
    "absent.mjs": [undefined, /does not exist/],
  } as const;
  for (const [name, [source, reason]] of Object.entries(modules)) {
    if (source) writeFileSync(join(cli.cwd, name), source);
    const { code, stderr } = await cli.run(["serve", "--port", "0", "--agents", name]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(new RegExp(`${name}.*${reason.source}`))]);
  }
});
