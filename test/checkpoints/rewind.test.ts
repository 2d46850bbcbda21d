import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { TestRuntime } from "../support/runtime.js";
import { filesOf, put, sh } from "../support/snapshots.js";
import { begin, headOf, project, read, SAMPLED_SANDBOXES, seen, sleeper, startJob } from "./support.js";

async function said(runtime: TestRuntime, session: string) {
  return (await runtime.messages(session)).filter(({ role }) => role !== "notice").map(({ text }) => text);
}

describe.each(SAMPLED_SANDBOXES)("with sandbox %s", (sandbox) => {
  test("a rewind undoes a script, and the user's index and hand edits are safe", async () => {
    const { runtime, id, cwd } = await project(sandbox, { edited: "1", deleted: "2", mode: "3", staged: "4" });
    sh(cwd, "echo more >> staged; git add staged");
    const index = readFileSync(join(cwd, ".git/index"));
    await runtime.ask(id, "hello");
    const [start, before] = [await headOf(runtime, id), filesOf(cwd)];
    await runtime.shell(id, "mkdir -p a/b; echo new > a/b/c; echo x > edited; rm deleted; chmod +x mode; ln -s a link");
    const byHand = filesOf(put(cwd, { edited: "by hand", mine: "too" }));

    const { rewind } = await runtime.sessions.rewind(id, { to: start });
    expect(filesOf(cwd)).toEqual(before);
    expect(await said(runtime, id)).toEqual(["hello", "You said: hello"]);
    expect(rewind).toEqual({ undo: rewind.handEdits, handEdits: expect.any(Number), notes: [] });
    await runtime.restart();
    await runtime.sessions.rewind(id, { to: rewind.undo });
    expect(filesOf(cwd)).toEqual(byHand);
    expect(await runtime.calls(id)).toMatchObject([{ name: "shell", status: "ok" }]);
    expect(readFileSync(join(cwd, ".git/index"))).toEqual(index);
  });

  test("the old tip is still there after a rewind, more work and gc", async () => {
    const { runtime, id, cwd } = await project(sandbox);
    await runtime.shell(id, "echo one > a.txt");
    const one = await headOf(runtime, id);
    await runtime.shell(id, "echo two > a.txt; export STAGE=2");
    const [tip, messages] = [await headOf(runtime, id), await said(runtime, id)];
    expect((await runtime.sessions.rewind(id, { to: one })).rewind).toMatchObject({ undo: tip, handEdits: null });
    expect(await runtime.shell(id, "cat a.txt; echo $STAGE; echo other > b.txt")).toBe("one");
    await runtime.sessions.gc();
    await runtime.sessions.rewind(id, { to: tip });
    expect([filesOf(cwd), await said(runtime, id)]).toEqual([{ "a.txt": "two\n" }, messages]);
    expect(await runtime.shell(id, "echo $STAGE")).toBe("2");
  });

  test("a rewind brings back that moment's services, stops tasks, and names the commits that stay", async () => {
    const { runtime, id, cwd } = await project(sandbox);
    const [old, recent] = [sleeper(), sleeper()];
    await startJob(runtime, id, "old", old.command);
    const then = await headOf(runtime, id);
    await runtime.use(id, "job", { action: "stop", name: "old" });
    await startJob(runtime, id, "build", recent.command, "task");
    await runtime.shell(id, "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m second");
    const commit = sh(cwd, "git rev-parse HEAD");

    const { notes } = (await runtime.sessions.rewind(id, { to: then })).rewind;
    expect(notes).toEqual(["Background tasks were stopped: build.", expect.stringContaining(commit.slice(0, 12))]);
    await expect.poll(() => [old.count(), recent.count()]).toEqual([1, 0]);
    expect(sh(cwd, "git rev-parse HEAD")).toBe(commit);
    await runtime.ask(id, "hello");
    expect(seen(runtime)).toContain("Commits stay in place");
    expect(seen(runtime)).not.toContain("The task build");
  });
});

test.each([
  { scope: "conversation", file: "two\n2", calls: 1, told: "files and shell were not" },
  { scope: "files", file: "one\n1", calls: 2, told: "put the files and the shell back" },
] as const)(
  "a rewind of only the $scope leaves the rest, and the model is told",
  async ({ scope, file, calls, told }) => {
    const { runtime, id } = await project("none");
    await runtime.shell(id, "echo one > a.txt; export STAGE=1");
    const to = await headOf(runtime, id);
    await runtime.shell(id, "echo two > a.txt; export STAGE=2");
    const { rewind } = await runtime.sessions.rewind(id, { to, scope });
    expect(await runtime.calls(id)).toHaveLength(calls);
    await runtime.restart();
    expect(await runtime.shell(id, "cat a.txt; echo $STAGE")).toBe(file);
    expect(seen(runtime)).toContain(told);
    await runtime.sessions.rewind(id, { to: rewind.undo });
    expect(await runtime.calls(id)).toHaveLength(2);
    expect(await runtime.shell(id, "cat a.txt; echo $STAGE")).toBe("two\n2");
  },
);

test("a rewind to the start of a run keeps the edits that were made before it", async () => {
  const { runtime, id, cwd } = await project("none");
  await runtime.shell(id, "echo one > a.txt");
  put(cwd, { "a.txt": "by hand\n" });
  const { seq } = await begin(runtime, id, "echo two > a.txt");
  await runtime.sessions.wait(id, { input: seq });
  await runtime.sessions.rewind(id, { to: (await runtime.messages(id)).findLast(({ role }) => role === "user")!.seq });
  expect(read(cwd, "a.txt")).toBe("by hand\n");
});

test("a rewind is refused, and changes nothing, while any session is at work in the directory", async () => {
  const { runtime, id, cwd } = await project("none", { "inner/x": "" });
  const { sessions } = runtime;
  await runtime.shell(id, "touch kept");
  const other = await runtime.create({ name: "other", cwd: join(cwd, "inner") });
  const sleep = sleeper();
  const refused = async (message: string) => {
    await expect.poll(sleep.count).toBe(1);
    const head = await headOf(runtime, id);
    const error = { code: "conflict", message: expect.stringContaining(message) };
    await expect(sessions.rewind(id, { to: 1 })).rejects.toMatchObject(error);
    expect([await headOf(runtime, id), existsSync(join(cwd, "kept"))]).toEqual([head, true]);
  };

  await begin(runtime, id, sleep.command);
  await refused("at work");
  await sessions.cancel(id);

  await begin(runtime, other, sleep.command);
  await refused("other is running in the same directory");
  await sessions.rewind(id, { to: 1, scope: "conversation" });
  await sessions.cancel(other);

  const stop = new AbortController();
  const command = sessions.exec(other, { command: sleep.command }, stop);
  await refused("other is running in the same directory");
  stop.abort();
  await command;

  await startJob(runtime, other, "build", sleep.command, "task");
  await refused("other has a task running in the same directory");
  await runtime.use(other, "job", { action: "stop", name: "build" });

  for (const to of [0, 10_000]) await expect(sessions.rewind(id, { to })).rejects.toMatchObject({ code: "invalid" });
  await sessions.rewind(id, { to: 1 });
  expect(existsSync(join(cwd, "kept"))).toBe(false);
});

test("a rewind drops a pending approval, and going back to it does not run the call", async () => {
  const { runtime, id, cwd } = await project("none", undefined, { settings: { approve: "ask" } });
  const waiting = await runtime.ask(id, 'shell {"command":"touch ran"}');
  expect(waiting.status).toBe("waiting");
  expect(await runtime.sessions.rewind(id, { to: 1 })).toMatchObject({ status: "idle", pending: [] });
  expect(await runtime.sessions.rewind(id, { to: waiting.head })).toMatchObject({ status: "idle", pending: [] });
  await runtime.ask(id, "hello");
  expect([await runtime.calls(id), existsSync(join(cwd, "ran"))]).toMatchObject([[{ status: "interrupted" }], false]);
});

test("a terminal rewinds a session that is awake in another process", async () => {
  const { runtime, id, cwd } = await project("none");
  const service = sleeper();
  await runtime.shell(id, "export STAGE=1");
  const to = await headOf(runtime, id);
  await runtime.shell(id, "export STAGE=2; rm a.txt");
  await startJob(runtime, id, "web", service.command);
  await (await runtime.second()).rewind(id, { to });
  expect([service.count(), read(cwd, "a.txt"), await runtime.shell(id, "echo $STAGE")]).toEqual([0, "zero\n", "1"]);
});

test("a rewind whose snapshot is lost changes nothing, and the session goes on", async () => {
  const { runtime, id, cwd } = await project("none");
  await runtime.shell(id, "echo one > a.txt");
  await runtime.restart();
  rmSync(join(runtime.settings.home, "snapshots"), { recursive: true });
  await expect(runtime.sessions.rewind(id, { to: 1 })).rejects.toMatchObject({ name: "PerdureError" });
  expect([read(cwd, "a.txt"), await runtime.shell(id, "cat a.txt")]).toEqual(["one\n", "one"]);
  expect(await runtime.calls(id)).toHaveLength(2);
});
