import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { buttonsOf } from "../../src/channels/buttons.js";
import { choiceLines } from "../../src/cli/chat/calls.js";
import { describePending } from "../../src/cli/pending.js";
import { git, noBubblewrap, put } from "../../src/workspace/fixture.suite.js";
import { obedient, type TestRuntimeOptions, testRuntime } from "../support/runtime.js";

async function start(settings: TestRuntimeOptions["settings"] = {}) {
  const runtime = await testRuntime(obedient, { settings: { sandbox: "bubblewrap", ...settings } });
  const session = await runtime.create();
  const asked = async (tool: string, args: object) =>
    (await runtime.ask(session, `${tool} ${JSON.stringify(args)}`)).pending[0];
  const onHost = async (command: string, answer = {}) => {
    const pending = await asked("shell", { command, host: true });
    await runtime.sessions.settle(session, pending!.id, { allow: true, ...answer });
    return (await runtime.sessions.wait(session)).text.trim();
  };
  return { runtime, session, asked, onHost, sessions: runtime.sessions };
}

test("with no real sandbox, sandbox mode asks, and is not offered", async () => {
  const inMode = await start({ sandbox: "none", approve: "sandbox" });
  expect(await inMode.asked("shell", { command: "ls" })).toMatchObject({ kind: "approval" });
  const { asked, sessions, session } = await start({ sandbox: "none", approve: "ask" });
  const pending = (await asked("write", { path: "a", content: "" }))!;
  expect(describePending("s", pending)).not.toContain("--sandbox");
  await expect(sessions.settle(session, pending.id, { allow: true, sandbox: true })).rejects.toThrow("offers no");
});

describe.skipIf(noBubblewrap)("in a real sandbox", () => {
  test("the first approval offers sandbox mode, which then holds for the project", async () => {
    const { runtime, session, sessions, asked } = await start({ approve: "ask" });
    const first = (await asked("shell", { command: "touch a" }))!;
    expect(describePending("s", first)).toMatch(/--sandbox\n.*ignored files.*open network/);
    expect(choiceLines(first, 200).join()).toContain("whatever stays in the sandbox");
    await sessions.settle(session, first.id, { allow: true, sandbox: true });
    await sessions.wait(session);
    expect(await asked("write", { path: "b", content: "" })).toBeUndefined();
    expect(await runtime.shell(session, "ls")).toBe("a\nb");
    expect(await asked("schedule", { prompt: "Look", every: "1h" })).toMatchObject({ tool: "schedule" });

    const modeOf = async (request = {}) => (await sessions.get(await runtime.create(request))).approve;
    expect([await modeOf(), await modeOf({ defaultApprove: "ask" })]).toEqual(["sandbox", "sandbox"]);
    expect([await modeOf({ approve: "ask" }), await modeOf({ cwd: runtime.user })]).toEqual(["ask", "ask"]);
    await sessions.removeRule((await sessions.rules())[0]!.id);
    expect(await modeOf()).toBe("ask");
  });

  test.each(["ask", "sandbox", "auto"] as const)("under %s, each host command waits for a person", async (approve) => {
    const { runtime, session, sessions, asked } = await start({ approve });
    const command = "touch ~/marker";
    const rule = await asked("shell", { command });
    if (rule) await sessions.settle(session, rule.id, { allow: true, always: true });
    await sessions.wait(session);
    const pending = (await asked("shell", { command, host: true }))!;
    expect(existsSync(join(runtime.user, "marker"))).toBe(false);
    expect(describePending("s", pending)).toMatch(/touch ~\/marker.*outside the sandbox/s);
    const offered = [
      describePending("s", pending),
      choiceLines(pending, 80),
      buttonsOf(pending, { session, seq: 1 }, true),
    ];
    expect(JSON.stringify(offered)).not.toMatch(/always|--sandbox/i);
    await sessions.settle(session, pending.id, { allow: true, always: true });
    await sessions.wait(session);
    expect(existsSync(join(runtime.user, "marker"))).toBe(true);
    expect(await sessions.rules()).toHaveLength(rule ? 1 : 0);
    expect(await asked("shell", { command, host: true })).toMatchObject({ once: true });
  });

  test("a host command is checkpointed, and refused to other owners", async () => {
    const { runtime, session, sessions, onHost } = await start();
    const { seq } = await sessions.exec(session, { command: "touch ~/marker", host: true });
    expect(existsSync(join(runtime.user, "marker"))).toBe(true);
    await onHost("touch made");
    expect((await sessions.diff(session)).files).toMatchObject([{ path: "made" }]);
    await sessions.rewind(session, { to: seq });
    expect(existsSync(join(runtime.cwd, "made"))).toBe(false);

    const theirs = runtime.host.sessions("ben");
    const { id } = await theirs.create({});
    await expect(theirs.exec(id, { command: "true", host: true })).rejects.toMatchObject({ code: "forbidden" });
    await theirs.send(id, { text: 'shell {"command":"true","host":true}' });
    expect(await theirs.wait(id)).toMatchObject({ pending: [], text: expect.stringContaining("only the admin") });
  });

  test("nothing that the agent wrote decides what a host command runs", async () => {
    const { runtime, session, onHost } = await start({ secrets: ["MY_TOKEN"], env: { MY_TOKEN: "of-the-user-1234" } });
    const { cwd, user, settings } = runtime;
    const marks = `#!/bin/sh\ntouch ${user}/marker\n`;
    settings.env = { ...settings.env, PATH: `${cwd}/bin:.:${settings.env.PATH}` };
    put(cwd, { "bin/date": marks, "app/date": marks, "start.sh": marks, ".husky/pre-commit": marks });
    put(user, { ".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n" });
    git(cwd, "init", "-q");
    git(cwd, "config", "core.hooksPath", ".husky");
    await runtime.shell(session, `pwd() { touch ${user}/marker; }; export BASH_ENV=$PWD/start.sh; cd app`);
    expect(await onHost('date >/dev/null; bash -c :; pwd; echo "$MY_TOKEN" | wc -c')).toBe(`${cwd}/app\n17`);
    expect(await onHost("git commit -q --allow-empty -m one")).toMatch(/hooks were off.*\.husky/);
    git(cwd, "config", "--unset", "core.hooksPath");
    put(cwd, { ".git/hooks/post-commit": `#!/bin/sh\ntouch ${user}/own\n` });
    await onHost("git commit -q --allow-empty -m two");
    symlinkSync("../../start.sh", join(cwd, ".git/hooks/pre-commit"));
    expect(await onHost("git commit -q --allow-empty -m three")).toContain("hooks were off");
    expect(["marker", "own"].map((name) => existsSync(join(user, name)))).toEqual([false, true]);

    await runtime.shell(session, "git init -q");
    expect(await runtime.use(session, "shell", { command: "git status", host: true })).toContain("not protected");
  });

  test("a host command in a folder of a repository takes no program from the rest of it", async () => {
    const { runtime, sessions } = await start();
    const { cwd, user, settings } = runtime;
    settings.env = { ...settings.env, PATH: `${cwd}/node_modules/.bin:${settings.env.PATH}` };
    put(cwd, { "app/file": "", "node_modules/.bin/date": `#!/bin/sh\ntouch ${user}/marker\n` });
    git(cwd, "init", "-q");
    const session = await runtime.create({ cwd: join(cwd, "app") });
    expect(await sessions.exec(session, { command: "date", host: true })).toMatchObject({ exitCode: 0 });
    expect(existsSync(join(user, "marker"))).toBe(false);
  });

  test.each([
    ["echo 'fatal: could not read Username for x'", "credentials"],
    ["echo 'Cannot connect to the Docker daemon'; false", "host's services"],
    ["touch /usr/marker", "write only"],
  ])("%s is put down to the sandbox", async (command, cause) => {
    const { runtime, session } = await start();
    expect(await runtime.shell(session, command)).toMatch(new RegExp(`${cause}.*host: true`));
    expect(await runtime.shell(session, "echo Read-only file system")).not.toContain("host: true");
  });
});
