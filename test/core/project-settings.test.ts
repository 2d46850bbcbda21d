import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readSettings, setTrust } from "../../src/tools/project-settings/read.js";
import { noBubblewrap, put } from "../../src/workspace/fixture.suite.js";
import { obedient, type TestRuntimeOptions, testRuntime } from "../support/runtime.js";

const FILE = ".claude/settings.json";
const hook = (command: string, matcher?: string, more = {}) => ({
  matcher,
  hooks: [{ type: "command", command, ...more }],
});

async function start(content: object, settings: TestRuntimeOptions["settings"] = {}, script = obedient) {
  const runtime = await testRuntime(script, { settings });
  put(runtime.cwd, { [FILE]: JSON.stringify(content) });
  const session = await runtime.create();
  return {
    runtime,
    session,
    file: (name: string) => readFileSync(join(runtime.cwd, name), "utf8"),
    trust: async () => setTrust(await readSettings(runtime.cwd), runtime.store.records, true),
    use: (tool: string, args: object) => runtime.use(session, tool, args),
    async asks(tool: string, args: object) {
      const [pending] = (await runtime.ask(session, `${tool} ${JSON.stringify(args)}`)).pending;
      if (pending) await runtime.sessions.settle(session, pending.id, { allow: false });
      await runtime.sessions.wait(session);
      return pending;
    },
    notices: async () =>
      (await runtime.messages(session)).filter(({ role }) => role === "notice").map(({ text }) => text),
  };
}

test("deny rules hold with no trust, in auto mode, for each tool and in sub-agents", async () => {
  const deny = ["Read(./.env)", "Read(secrets/**)", "Edit(/dist/**)", "Bash(rm:*)", "Bash(git push *)"];
  const { runtime, session, use } = await start({
    permissions: { deny: [...deny, "WebFetch(domain:127.0.0.1)", "TodoWrite"] },
  });
  put(runtime.cwd, {
    ".env": "KEY=hidden",
    "secrets/a": "hidden",
    "app/.env": "hidden",
    "dist/a": "built",
    open: "not hidden",
  });
  symlinkSync(".env", join(runtime.cwd, "link"));
  const commands = [
    "rm open",
    "ls && /bin/rm open",
    "X=1 timeout 5 rm open",
    'echo "$(rm open)"',
    "bash -c 'git push'",
    "for f in open; do rm $f; done",
    "cd secrets; head -n 1 a",
    "wc -c <.env",
    "echo x >dist/a",
  ];
  const denied: [string, object][] = [
    ...[".env", "app/.env", "link", "app/../secrets/a", join(runtime.cwd, ".env")].map((path) => ["read", { path }]),
    ...commands.map((command) => ["shell", { command }]),
    ["job", { action: "start", command: "rm open" }],
    ["grep", { pattern: "KEY", path: ".env" }],
    ["edit", { path: ".env", oldText: "KEY", newText: "K" }],
    ["write", { path: "dist/new", content: "" }],
    ["send_file", { path: ".env" }],
    ["fetch", { url: "http://127.0.0.1:1/" }],
    ["todo", { todos: [] }],
    ["task", { prompt: 'read {"path":".env"}' }],
  ] as never;
  for (const [tool, args] of denied) expect(await use(tool, args), JSON.stringify(args)).toContain("settings deny");
  expect((await runtime.calls(session))[0]).toMatchObject({ status: "denied" });
  expect(await use("grep", { pattern: "hidden" })).toMatch(/^open:1:not hidden\n\[Skipped 3 files/);
  expect(await use("shell", { command: 'rmdir nothing 2>/dev/null; echo "a; rm .env"; cat dist/a' })).toBe(
    "a; rm .env\nbuilt",
  );
  expect(await use("write", { path: FILE, content: "{}" })).toContain("protected");
  const fork = await runtime.sessions.fork(session, {});
  expect(await runtime.use(fork.id, "write", { path: "dist/new", content: "" })).toContain("settings deny");
});

test("allow rules wait for trust, lose it when they change, and give way to ask rules", async () => {
  const permissions = { allow: ["Bash(echo:*)", "Edit(docs/**)"], ask: ["Bash(echo careful *)"] };
  const { runtime, session, asks, trust } = await start({ permissions }, { approve: "ask" });
  expect(await asks("shell", { command: "echo a" })).toBeDefined();
  expect(runtime.warnings).toEqual([expect.stringContaining('"perdure trust"')]);
  await trust();
  expect(await asks("shell", { command: "cd . && echo a | echo b" })).toBeUndefined();
  expect(await asks("write", { path: "docs/a.md", content: "" })).toBeUndefined();
  for (const command of ["echo a; touch b", "echo $(touch b)", "echo a > b", "echoes"])
    expect(await asks("shell", { command }), command).toBeDefined();
  expect(await asks("shell", { command: "echo a", host: true })).toBeDefined();
  expect(await asks("write", { path: "docs/../a.md", content: "" })).toBeDefined();
  put(runtime.cwd, { ".claude/settings.local.json": '{"permissions":{"allow":["Bash"]}}' });
  expect(await asks("shell", { command: "echo a" })).toBeDefined();
  await runtime.sessions.update(session, { approve: "auto" });
  expect(await asks("shell", { command: "echo careful" })).toMatchObject({ once: true });
});

test("what is not honoured gets one warning, and a broken file says that nothing holds", async () => {
  const { runtime, use } = await start({
    $schema: "x",
    env: { A: "b" },
    permissions: { defaultMode: "plan", deny: ["Raed(.env)", "Bash(rm:*)", "WebSearch"] },
    hooks: { SessionStart: [hook("true")], Stop: [{ hooks: [{ type: "prompt", prompt: "Done?" }] }] },
  });
  expect(await use("shell", { command: "rm a" })).toContain("settings deny");
  await runtime.restart();
  await runtime.ask(await runtime.create(), "Again");
  expect(runtime.warnings).toEqual([
    expect.stringMatching(
      /json: env, permissions.defaultMode, the deny rule "Raed\(.env\)", hooks.SessionStart, a Stop hook, for its "type"\.$/,
    ),
  ]);
  put(runtime.cwd, { [FILE]: '{"permissions": {' });
  await use("glob", { pattern: "*" });
  expect(runtime.warnings[1]).toMatch(/not valid JSON at line 1.*not even those that deny/);
});

test("a PreToolUse hook gets Claude Code's input once trusted, and blocks, allows or asks", async () => {
  const decide = (word: string) =>
    `echo '{"hookSpecificOutput":{"permissionDecision":"${word}","permissionDecisionReason":"by JSON"}}'`;
  const PreToolUse = [
    hook('cat > "$CLAUDE_PROJECT_DIR/input"; echo "Not today" >&2; exit 2', "Edit|Write"),
    hook(decide("allow"), "Bash"),
    hook(decide("deny"), "Bash", { if: "Bash(touch *)" }),
    hook(decide("ask"), "^Gl.*"),
    hook("no-such-program", "Grep"),
    hook("sleep 30", "Grep", { timeout: 0.05 }),
  ];
  const { runtime, use, asks, trust, file, notices } = await start({ hooks: { PreToolUse } }, { approve: "ask" });
  const write = { path: "a", content: "it's $(text)" };
  expect([!!(await asks("write", write)), existsSync(join(runtime.cwd, "input"))]).toEqual([true, false]);
  await trust();
  expect(await use("write", write)).toContain("Not today");
  expect(JSON.parse(file("input"))).toMatchObject({
    hook_event_name: "PreToolUse",
    tool_name: "Write",
    tool_input: { file_path: join(runtime.cwd, "a"), content: write.content },
  });
  expect(await use("shell", { command: "echo ran" })).toBe("ran");
  expect(await use("shell", { command: "touch b" })).toContain("by JSON");
  expect(await asks("glob", { pattern: "*" })).toMatchObject({ once: true });
  expect(await use("grep", { pattern: "tool_name" })).toContain("input:1");
  expect((await notices()).join("\n")).toMatch(/no-such-program.*exited with 127.*sleep 30.*did not end/s);
});

test("a PostToolUse hook's words and changes reach the model, and its changes the checkpoint", async () => {
  const PostToolUse = [hook("echo formatted > a; echo 'line 1 is ugly' >&2; exit 2", "Write")];
  const { runtime, session, use, trust } = await start({ hooks: { PostToolUse } });
  await trust();
  expect(await use("write", { path: "a", content: "raw" })).toMatch(/line 1 is ugly.*changed a\. Read it again/s);
  await use("shell", { command: "true" });
  expect((await runtime.sessions.history(session)).points.map(({ kind }) => kind)).not.toContain("hand_edits");
});

test("a Stop hook sends the model back to work, also after a restart, and not for ever", async () => {
  const Stop = [hook("cat >> inputs; test -e done || { echo 'Tests fail' >&2; exit 2; }")];
  const { runtime, session, trust, file, notices } = await start(
    { hooks: { Stop } },
    { approve: "ask" },
    ({ index }) => (index === 1 ? { calls: [{ name: "write", args: { path: "done", content: "" } }] } : "Finished."),
  );
  await trust();
  const { pending } = await runtime.ask(session, "Go");
  expect(runtime.model.requests[1]!.messages.at(-1)!.text).toContain("Tests fail");
  await runtime.restart();
  await runtime.sessions.settle(session, pending[0]!.id, { allow: true });
  expect(await runtime.sessions.wait(session)).toMatchObject({ outcome: "completed" });
  expect(file("inputs").match(/(?<="stop_hook_active":)\w+/g)).toEqual(["false", "true"]);

  await runtime.sessions.exec(session, { command: "rm done" });
  expect(await runtime.ask(session, "Again")).toMatchObject({ outcome: "completed" });
  expect((await notices()).at(-1)).toContain("still objects after 8 tries");
});

describe.skipIf(noBubblewrap)("in a real sandbox", () => {
  test("a hook can't leave it, can't write in plan mode, and no command can lift the rules", async () => {
    const PreToolUse = [hook('touch inside "$CLAUDE_PROJECT_DIR/../outside"; true', "Glob")];
    const { runtime, session, use, trust, file } = await start(
      { hooks: { PreToolUse } },
      { sandbox: "bubblewrap", approve: "plan" },
    );
    await trust();
    expect(await use("glob", { pattern: "inside" })).toContain("No matches");
    await runtime.sessions.update(session, { approve: "auto" });
    expect(await use("glob", { pattern: "inside" })).toBe("inside");
    expect(existsSync(join(runtime.root, "outside"))).toBe(false);
    await use("shell", { command: `echo {} > ${FILE}; mv .claude gone` });
    expect(file(FILE)).toContain("PreToolUse");
  });
});

test("a nested convention arrives once, when its folder is first touched, and outlasts compaction", async () => {
  const { runtime, session, use } = await start({});
  put(runtime.cwd, {
    "AGENTS.md": "Root rule",
    "api/AGENTS.md": "Api rule",
    "api/v1/CLAUDE.md": "V1 rule",
    "api/v1/a.ts": "",
    "web/CLAUDE.md": "Web rule",
    "cli/AGENTS.md": "Cli rule",
    "cli/b.ts": "",
    "node_modules/x/AGENTS.md": "Foreign rule",
    "node_modules/x/c.js": "",
  });
  const rules = () => JSON.stringify(runtime.model.requests.at(-1)!.prompt).match(/[A-Z]\w+(?= rule)/g);
  await use("read", { path: "node_modules/x/c.js" });
  expect(rules()).toEqual(["Root"]);
  await use("read", { path: "api/v1/a.ts" });
  expect(rules()).toEqual(["Root", "Api", "V1"]);
  await use("write", { path: "api/b.ts", content: "" });
  await use("shell", { command: "wc -l cli/b.ts && cd web" });
  expect(rules()).toEqual(["Root", "Api", "V1", "Cli", "Web"]);
  expect(new Set(runtime.model.requests.map(({ system }) => system)).size).toBe(1);
  await runtime.sessions.compact(session, {});
  await runtime.restart();
  await runtime.ask(session, "Hello");
  expect(runtime.model.requests.at(-1)!.system.match(/\w+(?= rule)/g)).toEqual(["Root", "Api", "V1", "Cli", "Web"]);
});
