import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { databasePath } from "../../src/store/home.js";
import { type CliOptions, createCli, type Ended } from "../support/cli.js";
import { OFFLINE } from "./support.js";

function expectRefusal({ code, stdout, stderr }: Ended, expected: number, cause: string | RegExp): void {
  expect(stderr).toMatch(cause);
  expect(stderr).not.toMatch(/^\s+at |may be a bug/m);
  expect({ code, stdout }).toEqual({ code: expected, stdout: "" });
}

it.each<[string[], string, CliOptions?]>([
  [["lsit"], "Did you mean list?"],
  [["list", "--al"], "Did you mean --all?"],
  [["rewind", "s", "1.5"], "whole number"],
  [["serve", "--port", "70000"], "from 0 to 65535"],
  [["run", "-s", "a", "-c", "Hi"], "cannot be used with"],
  [["run", "-s", "", "Hi"], "must not be empty"],
  [["run"], "There is no prompt", { stdin: " \n" }],
  [["run"], "limits.messageBytes", { stdin: "x".repeat(3_000_000) }],
  [["run"], "not text", { stdin: Buffer.from([0, 1, 2, 0, 0]) }],
  [["run", "--attach", "nothing.png", "Hi"], "nothing.png: there is no such file"],
  [["list"], "PERDURE_IDLE must be", { env: { PERDURE_IDLE: "soon" } }],
  [["run", "Hi"], "ANTHROPIC_API_KEY", { env: { PERDURE_MODEL: undefined } }],
])("refuses %j: %s", async (args, cause, options) => {
  expectRefusal(await createCli(OFFLINE).run(args, options), 2, cause);
});

it("refuses unknown things and changes nothing", async () => {
  const cli = createCli(OFFLINE);
  const { head } = await cli.json(["run", "--name", "s", "Hello"]);
  expectRefusal(await cli.run(["run", "--name", "s", "Again"]), 2, /name/);
  expectRefusal(await cli.run(["run", "--cwd", "nowhere", "Hi"]), 2, "nowhere");
  expectRefusal(await cli.run(["approve", "s", "nope"]), 2, "nope");
  expectRefusal(await cli.run(["delete", "s"]), 2, "--yes");
  expect(await cli.json(["show", "nobody"], { code: 2 })).toMatchObject({ error: { code: "not_found" } });
  expect((await cli.json(["list", "--all"])).sessions).toMatchObject([{ name: "s", head }]);
});

it("reports a damaged database instead of an empty list, and leaves it as it is", async () => {
  const cli = createCli(OFFLINE);
  await cli.json(["run", "Hello"]);
  const file = databasePath(cli.home);
  for (const from of [4096, 0]) {
    const damaged = readFileSync(file).fill(0x55, from);
    writeFileSync(file, damaged);
    expectRefusal(await cli.run(["list"]), 1, /damaged/);
    expect(readFileSync(file).equals(damaged)).toBe(true);
  }
});

it("trusts a project's MCP servers only when asked, and until they change", async () => {
  const cli = createCli();
  const write = (command: string) =>
    writeFileSync(join(cli.cwd, ".mcp.json"), JSON.stringify({ mcpServers: { docs: { command } } }));
  write("docs-server");
  expectRefusal(await cli.run(["mcp", "trust"]), 2, /docs-server.*--yes/s);
  await cli.json(["mcp", "trust", "--yes"]);
  expect((await cli.json(["mcp", "list"])).servers).toMatchObject([{ name: "docs", trusted: true }]);
  write("another-server");
  expect((await cli.json(["mcp", "list"])).servers).toMatchObject([{ target: "another-server", trusted: false }]);
});
