import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { createCli } from "../support/cli.js";
import { call, filesUnder, git, inTurn, OFFLINE, read, repository, scriptedCli } from "./support.js";

const AUTO = { PERDURE_APPROVE: "auto" };

it("fixes a repository, is killed during a command, and finishes on resume", async () => {
  const cli = await scriptedCli(
    inTurn(
      call("edit", { path: "sum.js", oldText: "a - b", newText: "a + b" }),
      call("shell", { command: "echo once >> started; sleep 600" }),
      call("shell", { command: "node check.js" }),
      "Fixed, and the test passes.",
    ),
    AUTO,
  );
  repository(cli.cwd, {
    ".gitignore": "started\n",
    "sum.js": "module.exports = (a, b) => a - b;\n",
    "check.js": 'require("assert").equal(require("./sum")(2, 3), 5); console.log("1 passed");\n',
  });
  const running = cli.start(["run", "--name", "fix"], { stdin: "Fix the sum\n" });
  await expect.poll(() => existsSync(join(cli.cwd, "started"))).toBe(true);
  await running.kill();

  const resumed = await cli.run(["resume", "fix"]);
  expect(resumed).toMatchObject({ code: 0, stdout: "Fixed, and the test passes.\n" });
  expect(resumed.stderr).toContain("> shell node check.js");
  const { session, messages } = await cli.json(["show", "fix"]);
  expect(session).toMatchObject({ status: "idle", title: "Fix the sum", workspace: cli.cwd });
  expect(messages.flatMap((message) => message.calls ?? [])).toMatchObject([
    { name: "edit", status: "ok" },
    { name: "shell", status: "interrupted" },
    { name: "shell", status: "ok", output: expect.stringContaining("1 passed") },
  ]);
  expect(read(cli.cwd, "started")).toBe("once\n");
  expect(git(cli.cwd, "status", "--short")).toBe(" M sum.js\n");
});

it("settles approvals and questions from other processes, with the commands that it prints", async () => {
  const cli = await scriptedCli(
    inTurn(
      call("shell", { command: "touch ran" }),
      call("write", { path: "no.txt", content: "first\n\u001b[2Jsecond" }),
      call("ask", { question: "Which colour?", options: ["red", "blue"] }),
      "Done.",
    ),
  );
  const first = await cli.run(["run", "--name", "s", "Go"]);
  expect(first).toMatchObject({ code: 3, stdout: "" });
  expect(first.stderr).toContain("command: touch ran");
  expect(existsSync(join(cli.cwd, "ran"))).toBe(false);

  const approve = /perdure (approve .* --always)/.exec(first.stderr)![1]!.split(" ");
  const second = await cli.run(approve);
  expect(second.code).toBe(3);
  expect(second.stderr).toContain("| first\n  | ␛[2Jsecond");
  expect((await cli.json(approve, { code: 3 })).pending).toMatchObject([{ tool: "write" }]);

  const deny = /perdure (deny .*)/.exec(second.stderr)![1]!.split(" ");
  const [question] = (await cli.json([...deny, "--reason", "not that file"], { code: 3 })).pending;
  expect(await cli.json(["answer", "s", question.id, "blue"])).toMatchObject({ status: "idle", text: "Done." });
  expect(cli.provider.requests.slice(2).map(({ results }) => results)).toEqual([
    [expect.stringContaining("not that file")],
    [expect.stringContaining("blue")],
  ]);
  expect(filesUnder(cli.cwd)).toEqual([join(cli.cwd, "ran")]);
  const [rule] = (await cli.json(["rules", "list"])).rules;
  expect(await cli.json(["rules", "remove", rule.id])).toEqual({ removed: rule.id });
});

it("lists and continues the sessions of a project that moved", async () => {
  const cli = createCli(OFFLINE);
  repository(cli.cwd, { "a.txt": "a" });
  mkdirSync(join(cli.cwd, "app"));
  const { session } = await cli.json(["run", "--cwd", "app", "$ export KEPT=yes"]);
  const moved = join(cli.root, "moved");
  renameSync(cli.cwd, moved);

  expect((await cli.json(["list"], { cwd: cli.env.HOME })).sessions).toEqual([]);
  expect((await cli.run(["list"], { cwd: moved })).stdout).toContain(session.slice(8, 16));
  const continued = await cli.json(["run", "-c", "$ echo $KEPT in $PWD"], { cwd: moved });
  expect(continued).toMatchObject({ session, text: expect.stringContaining(`yes in ${moved}/app`) });
  expect(existsSync(cli.cwd)).toBe(false);
});

it("cancels the run on Ctrl-C", async () => {
  const cli = createCli(OFFLINE);
  const running = cli.start(["run", "--json", "$ touch started; sleep 600"]);
  await expect.poll(() => existsSync(join(cli.cwd, "started"))).toBe(true);
  const { code, stdout } = await running.kill("SIGINT");
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({ status: "idle", outcome: "cancelled" });
});

it("finishes its work when its readers have left", async () => {
  const cli = createCli(OFFLINE);
  const running = cli.start(["run", "$ touch done"]);
  running.child.stdout.destroy();
  running.child.stderr.destroy();
  expect((await running.ended).code).toBe(0);
  expect(existsSync(join(cli.cwd, "done"))).toBe(true);
});

it("sends an attachment with piped text, and shows a model's escapes as symbols", async () => {
  const reply = "\u001b]0;title\u0007\u009b2J\rdone";
  const cli = await scriptedCli(() => reply);
  writeFileSync(join(cli.cwd, "notes.md"), "the marker is plover");
  const stdin = Buffer.from("\uFEFFGrüße\r\n", "utf16le");
  const { stdout } = await cli.run(["run", "--attach", "notes.md", "Read", "this", "-"], { stdin });
  expect(stdout).toBe("␛]0;title␇\\u009b2J␍done\n");
  expect(cli.provider.requests[0]!.lastUser).toContain("Read this\n\nGrüße");
  expect(cli.provider.requests[0]!.raw).toContain("the marker is plover");
});

it("exits 1 with the provider's reason when a run fails", async () => {
  const cli = await scriptedCli(() => ({ error: { status: 401, message: "This key was revoked" } }));
  const { code, stdout, stderr } = await cli.run(["run", "--json", "Hello"]);
  expect(code).toBe(1);
  expect(JSON.parse(stdout).status).toBe("failed");
  expect(stderr).toContain("This key was revoked");
});

it("says when a failing provider is tried again, and fails with the reason when no answer comes", async () => {
  const busy = { error: { status: 529, message: "Overloaded", retryAfter: 1 } };
  const cli = await scriptedCli(({ index }) => (index === 0 ? busy : { reasoning: "Hm." }));
  const { code, stdout, stderr } = await cli.run(["run", "Hello"]);
  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(/Overloaded\.\nTrying again at .*error: .*reasoning but no answer/s);
});
