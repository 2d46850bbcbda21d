import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { expect, test } from "vitest";
import { call, inTurn, read, scriptedCli } from "../cli/support.js";
import { createDesk } from "../support/mcp-desk.mjs";
import { listen } from "../support/mcp-http.js";
import { missing } from "../support/programs.js";
import { openTerminal } from "./terminal.js";

test.skipIf(missing("tmux"))("the chat shows every edit of a call, and asks an MCP server's form", async () => {
  const edits = [
    { oldText: "one", newText: "first" },
    { oldText: "two", newText: "second" },
  ];
  const cli = await scriptedCli(
    inTurn(call("read", { path: "a" }), call("edit", { path: "a", edits }), call("mcp__desk__book", {}), "Booked."),
  );
  writeFileSync(join(cli.cwd, "a"), `one\n${"same\n".repeat(20)}two\n`);
  const desk = { url: await listen(createMcpHandler(createDesk).fetch) };
  mkdirSync(cli.home, { recursive: true });
  writeFileSync(join(cli.home, "config.json"), JSON.stringify({ mcpServers: { desk } }));
  const terminal = openTerminal(cli, { rows: 60 });
  await terminal.idle();
  for (const [line, next] of [
    ["Go", /Allow edit a\?.*- one\s+\+ first.*- two\s+\+ second.*allow once/s],
    ["y", /Allow.*book/],
    ["y", /"desk" asks: Which seats\?\s+Seats \(1 of 3\)/],
    ["0", "at least 1"],
    ["2", /1\. window.*2\. aisle/s],
    ["2", "3 of 3"],
    ["skip", "Booked."],
  ] as const) {
    terminal.enter(line);
    await terminal.shows(next);
  }
  expect(read(cli.cwd, "a")).toMatch(/^first\n.*second\n$/s);
  expect(cli.provider.requests.at(-1)!.messages.at(-1)!.text).toContain('{"seats":2,"side":"aisle"}');
});
