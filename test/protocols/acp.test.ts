import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import * as acp from "@agentclientprotocol/sdk";
import { expect, test } from "vitest";
import { createClient } from "../../src/client/index.js";
import { findGateway } from "../../src/gateway/discovery.js";
import { call, inTurn, read, scriptedCli } from "../cli/support.js";
import { type Cli, createCli } from "../support/cli.js";
import { staffedShop } from "../support/staffed-shop.js";
import { PNG } from "./support.js";

/** The official client on `perdure acp`. It gives `choices` in turn to permission requests, and then no answer. */
async function openEditor(cli: Cli, ...choices: string[]) {
  const started = cli.start(["acp"], { stdin: null, cwd: cli.root });
  const { stdin, stdout } = started.child;
  const updates: acp.SessionUpdate[] = [];
  const asked: acp.RequestPermissionRequest[] = [];
  const bytes = Readable.toWeb(stdout.map((text) => Buffer.from(text))) as ReadableStream<Uint8Array>;
  const { agent } = acp
    .client({ name: "test" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", ({ params }) => {
      const optionId = choices[asked.push(params) - 1];
      return optionId ? { outcome: { outcome: "selected", optionId } } : new Promise<never>(() => {});
    })
    .connect(acp.ndJsonStream(Writable.toWeb(stdin), bytes));
  const hello = await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
  expect(hello.agentCapabilities).toMatchObject({ loadSession: true });
  const place = { cwd: cli.cwd, mcpServers: [] };
  return {
    ...started,
    agent,
    updates,
    asked,
    create: async () => (await agent.request("session/new", place)).sessionId,
    load: (sessionId: string) => agent.request("session/load", { ...place, sessionId }),
    prompt: async (sessionId: string, text: string, ...more: acp.ContentBlock[]) =>
      (await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }, ...more] })).stopReason,
    said: (speaker: "user" | "agent") =>
      updates
        .filter((update) => update.sessionUpdate === `${speaker}_message_chunk`)
        .map((update) => ((update as acp.ContentChunk).content as acp.TextContent).text)
        .join(""),
  };
}

const write = (path: string) => call("write", { path, content: "text\n" });

test("an editor prompts, allows and denies, and shares its sessions with the terminal", async () => {
  const todos = call("todo", { todos: [{ text: "Write it", status: "in_progress" }] });
  const cli = await scriptedCli(
    inTurn(todos, write("yes"), write("no"), "Written once.", "From the terminal.", "Bye."),
  );
  const editor = await openEditor(cli, "allow", "deny");
  const id = await editor.create();
  const file = { type: "resource" as const, resource: { uri: `file://${cli.cwd}/notes.md`, text: "a remark" } };
  const image = { type: "image" as const, mimeType: "image/png", data: PNG };
  expect(await editor.prompt(id, "Follow", file, image)).toBe("end_turn");
  expect(cli.provider.requests[0]!.messages.at(-1)).toMatchObject({
    images: 1,
    text: expect.stringContaining("a remark"),
  });
  expect([editor.said("user"), editor.said("agent")]).toEqual(["", "Written once."]);
  const diff = { type: "diff", path: join(cli.cwd, "yes"), newText: "text\n" };
  expect(editor.asked).toMatchObject([{ toolCall: { kind: "edit", content: [diff] } }, {}]);
  expect([read(cli.cwd, "yes"), existsSync(join(cli.cwd, "no"))]).toEqual(["text\n", false]);
  expect(editor.updates).toContainEqual(expect.objectContaining({ sessionUpdate: "plan" }));
  const ends = editor.updates.flatMap((update) => (update.sessionUpdate === "tool_call_update" ? update.status : []));
  expect(ends.filter((status) => status !== "in_progress")).toEqual(["completed", "completed", "failed"]);

  expect(await cli.json(["run", "-c", "Hello"])).toMatchObject({ session: id, text: "From the terminal." });
  await editor.prompt(id, "Thanks");
  expect([editor.said("user"), editor.said("agent")]).toEqual(["Hello", "Written once.From the terminal.Bye."]);
  editor.child.stdin.end();
  expect((await editor.ended).code).toBe(0);
});

test("after kill -9 an editor lists and loads the session, and its run goes on from where it was", async () => {
  const replies = [{ text: "Writing. ", ...write("file") }, { hang: true }, "Done."];
  const cli = await scriptedCli(({ index }) => replies[index]!);
  const first = await openEditor(cli);
  const id = await first.create();
  const lost = first.prompt(id, "Write it").catch(() => "lost");
  await expect.poll(() => first.asked.length).toBe(1);
  await first.kill("SIGKILL");
  expect(await lost).toBe("lost");

  const editor = await openEditor(cli, "always");
  const { sessions } = await editor.agent.request("session/list", { cwd: cli.cwd });
  expect(sessions).toMatchObject([{ sessionId: id, cwd: cli.cwd, title: "Write it" }]);
  await editor.load(id);
  await expect.poll(() => cli.provider.requests.length).toBe(2);
  expect([editor.said("user"), read(cli.cwd, "file")]).toEqual(["Write it", "text\n"]);
  await editor.kill("SIGKILL");

  const last = await openEditor(cli);
  await last.load(id);
  await expect.poll(() => last.said("agent")).toMatch(/^Writing\. .*process died.*Done\.$/s);
});

test("through a gateway: a cancel or an answer elsewhere ends a permission request, and errors say their cause", async () => {
  const replies = [
    { text: "Hal", hang: true },
    write("file"),
    { error: { status: 401, message: "bad key" } },
    write("file"),
    "Denied.",
    write("file"),
  ];
  const cli = await scriptedCli(({ index }) => replies[index] ?? "Done.");
  await cli.serve();
  const editor = await openEditor(cli);
  const sessionId = await editor.create();
  for (const isUnderWay of [() => editor.said("agent") === "Hal", () => editor.asked.length === 1]) {
    const prompting = editor.prompt(sessionId, "Go");
    await expect.poll(isUnderWay).toBe(true);
    await editor.agent.notify("session/cancel", { sessionId });
    expect(await prompting).toBe("cancelled");
  }
  expect(editor.said("agent").match(/Hal/g)).toHaveLength(1);
  expect(existsSync(join(cli.cwd, "file"))).toBe(false);
  await expect(editor.prompt(sessionId, "Go")).rejects.toThrow("bad key");
  await expect(editor.prompt(sessionId, " ")).rejects.toThrow("empty");
  await expect(editor.load("nobody")).rejects.toMatchObject({ code: -32002 });

  const prompting = editor.prompt(sessionId, "Go");
  await expect.poll(() => editor.asked.length).toBe(2);
  const elsewhere = createClient((await findGateway(cli.home))!);
  await elsewhere.settle(sessionId, (await elsewhere.get(sessionId)).pending[0]!.id, { allow: false });
  expect(await prompting).toBe("end_turn");

  await editor.agent.request("session/set_config_option", { sessionId, configId: "approve", value: "auto" });
  expect(await editor.prompt(sessionId, "Go")).toBe("end_turn");
  expect([editor.asked.length, read(cli.cwd, "file")]).toEqual([2, "text\n"]);
});

test("an editor switches modes, and accepts a plan", async () => {
  const plan = call("present_plan", { plan: "1. Write `file`" });
  const cli = await scriptedCli(inTurn(write("early"), plan, plan, write("file"), "Done."));
  const editor = await openEditor(cli, "deny", "allow");
  const { sessionId, modes } = await editor.agent.request("session/new", { cwd: cli.cwd, mcpServers: [] });
  expect([modes!.currentModeId, modes!.availableModes.map(({ id }) => id).join()]).toEqual([
    "ask",
    "ask,sandbox,auto,plan",
  ]);
  const setMode = (modeId: string) => editor.agent.request("session/set_mode", { sessionId, modeId });
  await expect(setMode("yolo")).rejects.toThrow("modeId");
  await setMode("auto");
  await setMode("plan");
  expect(await editor.prompt(sessionId, "Go")).toBe("end_turn");
  expect(editor.asked[0]).toMatchObject({
    toolCall: { kind: "switch_mode", content: [{ content: { text: "1. Write `file`" } }, {}] },
    options: [{ name: "Accept" }, { name: "Keep planning" }],
  });
  expect([existsSync(join(cli.cwd, "early")), read(cli.cwd, "file")]).toEqual([false, "text\n"]);
  expect(editor.updates.findLast(({ sessionUpdate }) => sessionUpdate === "current_mode_update")).toMatchObject({
    currentModeId: "auto",
  });
  expect(editor.updates.at(-1)).toMatchObject({ configOptions: [{ id: "approve", currentValue: "auto" }, {}] });
});

test("an editor is told of an outage, a refusal and a run with no answer", async () => {
  const busy = { error: { status: 529, message: "Overloaded", retryAfter: 1 } };
  const replies = [busy, { text: "I will", finish: "content_filter" as const }];
  const editor = await openEditor(await scriptedCli(({ index }) => replies[index] ?? ""));
  const session = await editor.create();
  expect(await editor.prompt(session, "One")).toBe("refusal");
  expect(editor.said("agent")).toMatch(/Overloaded\. Trying again at .*content filter/s);
  await expect(editor.prompt(session, "Two")).rejects.toThrow("empty reply");
});

test("an editor is offered the project's commands, and sees a command's output while it runs", async () => {
  const command = "echo $((6 * 7)); until [ -e go ]; do sleep 0.05; done";
  const cli = await scriptedCli(inTurn(call("shell", { command }), "Done."), { PERDURE_APPROVE: "auto" });
  mkdirSync(join(cli.cwd, ".claude/commands"), { recursive: true });
  writeFileSync(join(cli.cwd, ".claude/commands/check.md"), "Check $1");
  const editor = await openEditor(cli);
  const id = await editor.create();
  await expect.poll(() => editor.updates).toMatchObject([{ availableCommands: [{ name: "check" }] }]);
  const ended = editor.prompt(id, "/check all");
  await expect.poll(() => JSON.stringify(editor.updates.at(-1))).toMatch(/in_progress.*42\\n\[\d+s\]/);
  writeFileSync(join(cli.cwd, "go"), "");
  expect([await ended, cli.provider.requests[0]!.lastUser]).toEqual(["end_turn", "Check all"]);
});

test("the MCP servers that an editor passes serve that session, with their keys masked and out of backups", async () => {
  const cli = await scriptedCli(inTurn(call("mcp__ed__env", {}), "Done.", "Again."));
  const editor = await openEditor(cli, "allow");
  const program = fileURLToPath(new URL("../support/mcp-server.mjs", import.meta.url));
  const env = [
    { name: "GIVEN", value: `$\u007bAS_IS} editor-key-1234` },
    { name: "MY_KEY", value: "editor-key-1234" },
  ];
  const mcpServers = [{ name: "ed", command: process.execPath, args: [program, "stdio"], env }];
  const { sessionId } = await editor.agent.request("session/new", { cwd: cli.cwd, mcpServers });
  await editor.prompt(sessionId, "Look");
  expect(JSON.stringify(editor.updates)).toMatch(/\$\{AS_IS\} \[masked/);
  const file = join("sandboxes", sessionId, "mcp-servers.json");
  await cli.json(["backup", join(cli.root, "backup")]);
  expect([cli.home, join(cli.root, "backup")].map((home) => existsSync(join(home, file)))).toEqual([true, false]);
  await editor.prompt(await editor.create(), "Hello");
  await editor.load(sessionId);
  await editor.prompt(sessionId, "Hello");
  const offered = cli.provider.requests.map(({ tools }) => JSON.stringify(tools).includes("mcp__ed__add"));
  expect(offered).toEqual([true, true, false, false, false]);
});

test("an editor is told of a wait for staff and of one for an event, and is asked nothing", async () => {
  const { gateway, allow } = await staffedShop();
  const editor = await openEditor(createCli({ PERDURE_URL: gateway.url, PERDURE_TOKEN: gateway.token }));
  const session = await editor.create();
  for (const text of ["collect {}", "Any news?"]) expect(await editor.prompt(session, text)).toBe("end_turn");
  expect(editor.said("agent").split("waiting for staff")).toHaveLength(3);
  await allow();
  expect(await editor.prompt(session, "And now?")).toBe("end_turn");
  expect([editor.said("agent"), editor.asked]).toEqual([expect.stringContaining('the event "paid"'), []]);
  await gateway.client.admin.emit("paid", "In full");
  await editor.prompt(session, "Thanks");
  expect(editor.said("agent")).toMatch(/You said: .*Thanks/s);
});
