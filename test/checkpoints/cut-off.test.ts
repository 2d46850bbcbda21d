import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { type TestRuntime, testRuntime } from "../support/runtime.js";
import { sample } from "../support/sizes.js";
import { filesOf, put } from "../support/snapshots.js";
import { tempDir } from "../support/temp.js";
import { cutOff, headOf, project, read, seen, sleeper, startJob } from "./support.js";

/** Two files that a command changed, one added by hand, and a rewind that died when it had restored the first. */
async function halfRewound(point = "after operation_planned") {
  const { runtime, id, cwd } = await project("none", { a: "0", b: "0" });
  await runtime.ask(id, "hello");
  const to = await headOf(runtime, id);
  await runtime.shell(id, "printf 1 > a; printf 1 > b");
  const before = filesOf(put(cwd, { mine: "by hand" }));
  await cutOff(runtime, point, (sessions) => sessions.rewind(id, { to }));
  if (point === "after operation_planned") put(cwd, { a: "0" });
  return { runtime, id, cwd, to, before };
}

describe("a rewind that was cut off", () => {
  const points = [
    "after exec_started",
    "after checkpoint",
    "after operation_planned",
    "before rewound",
    "after rewound",
  ];
  test.each(sample(points, (_, at) => at % 2 === 0))(
    "%s is finished by its repeat, whose undo gives the files from before the first try",
    async (point) => {
      const { runtime, id, cwd, to, before } = await halfRewound(point);
      const { rewind } = await runtime.sessions.rewind(id, { to });
      expect(filesOf(cwd)).toEqual({ a: "0", b: "0" });
      await runtime.sessions.rewind(id, { to: rewind.undo });
      expect([filesOf(cwd), await runtime.calls(id)]).toEqual([before, [expect.objectContaining({ name: "shell" })]]);
    },
  );

  test.each<[string, (runtime: TestRuntime, id: string) => Promise<unknown>]>([
    ["resume", (runtime, id) => runtime.sessions.wait(id)],
    ["cancel", (runtime, id) => runtime.sessions.cancel(id)],
    ["sleep", (runtime, id) => runtime.sessions.sleep(id)],
    ["clear", (runtime, id) => runtime.sessions.clear(id)],
    ["exec", (runtime, id) => runtime.sessions.exec(id, { command: "true" })],
    ["a message", (runtime, id) => runtime.ask(id, "hello")],
  ])("is finished by %s, which spares later edits and names the undo point", async (_, next) => {
    const { runtime, id, cwd, before } = await halfRewound();
    put(cwd, { later: "edit" });
    await next(runtime, id);
    expect(filesOf(cwd)).toEqual({ a: "0", b: "0", later: "edit" });
    const undo = Number(/now finished. Entry (\d+) has the files/.exec(runtime.warnings.join())?.[1]);
    await runtime.sessions.rewind(id, { to: undo });
    expect(filesOf(cwd)).toEqual(before);
  });

  test("keeps its first undo point through more kills, and a repeat names the edits made in between", async () => {
    const { runtime, id, cwd, to, before } = await halfRewound();
    put(cwd, { b: "later" });
    await cutOff(runtime, "after operation_resumed", (sessions) => sessions.rewind(id, { to }));
    await cutOff(runtime, "after operation_planned", (sessions) => sessions.rewind(id, { to }));
    const { rewind } = await runtime.sessions.rewind(id, { to });
    expect(filesOf(cwd)).toEqual({ a: "0", b: "0" });
    await runtime.sessions.rewind(id, { to: Number(/saved in entry (\d+)/.exec(rewind.notes.join())?.[1]) });
    expect(read(cwd, "b")).toBe("later");
    await runtime.sessions.rewind(id, { to: rewind.undo });
    expect(filesOf(cwd)).toEqual(before);
  });

  test("is reported when it can't be finished, and the session goes on", async () => {
    const { runtime, id } = await halfRewound();
    rmSync(join(runtime.settings.home, "snapshots"), { recursive: true });
    expect((await runtime.ask(id, "hello")).text).toBe("You said: hello");
    expect(JSON.stringify(await runtime.messages(id))).toMatch(/may be half done. Finishing it failed: The snapshot/);
  });

  test("is finished by a program that lacks the session's model, and a cancel says that it did not stop it", async () => {
    const { runtime, id, cwd } = await halfRewound();
    await runtime.store.append(id, [{ type: "configured", model: "anthropic/claude-sonnet-4-5" }]);
    const notes = [expect.stringMatching(/^"perdure rewind \d+" was not stopped.* Entry \d+ has the files/)];
    expect(await runtime.sessions.cancel(id)).toMatchObject({ status: "idle", notes });
    expect(filesOf(cwd)).toEqual({ a: "0", b: "0" });
  });
});

test("the same rewind after new edits is no repeat, so its undo brings them back", async () => {
  const { runtime, id, cwd } = await project("none");
  await runtime.shell(id, "echo one > a.txt");
  await runtime.sessions.rewind(id, { to: 1 });
  put(cwd, { "a.txt": "by hand" });
  await runtime.sessions.rewind(id, { to: (await runtime.sessions.rewind(id, { to: 1 })).rewind.undo });
  expect(read(cwd, "a.txt")).toBe("by hand");
});

test("a command that was cut off is reported by the next one, and the edits before it are in the history", async () => {
  const { runtime, id, cwd } = await project("none");
  await runtime.shell(id, "true");
  const before = filesOf(put(cwd, { mine: "by hand" }));
  await cutOff(runtime, "before exec_finished", (sessions) => sessions.exec(id, { command: "rm mine" }));
  expect(await runtime.sessions.exec(id, { command: "ls" })).toMatchObject({ output: "a.txt\n" });
  expect(JSON.stringify(await runtime.messages(id))).toMatch(/outcome is unknown.*deleted mine/);
  const { points } = await runtime.sessions.history(id);
  await runtime.sessions.rewind(id, { to: points.find(({ kind }) => kind === "hand_edits")!.seq });
  expect(filesOf(cwd)).toEqual(before);
});

describe("an apply that was cut off", () => {
  async function forked() {
    const { runtime, id, cwd } = await project("none", { a: "0", b: "1\n2\n3\n4\n" });
    const fork = (await runtime.sessions.fork(id)).id;
    await runtime.sessions.exec(fork, { command: "printf 1 > a; echo 5 >> b" });
    return { runtime, id, cwd, fork, before: filesOf(put(cwd, { b: "one\n2\n3\n4\n" })) };
  }

  test.each(["after operation_planned", "before exec_finished"])("%s is finished in the parent", async (point) => {
    const { runtime, id, cwd, fork, before } = await forked();
    await cutOff(runtime, point, (sessions) => sessions.apply(fork));
    put(cwd, { a: "1" });
    await runtime.sessions.gc();
    await runtime.ask(id, "hello");
    expect(filesOf(cwd)).toEqual({ a: "1", b: "one\n2\n3\n4\n5\n" });
    expect(await runtime.sessions.apply(fork)).toMatchObject({ files: [] });
    const undo = Number(/Entry (\d+) has the files/.exec(runtime.warnings.join())?.[1]);
    await runtime.sessions.rewind(id, { to: undo, scope: "files" });
    expect(filesOf(cwd)).toEqual(before);
  });

  test.each(["after operation_planned", "before exec_finished"])(
    "%s into a directory is finished in the fork",
    async (point) => {
      const { runtime, fork, before } = await forked();
      const to = put(tempDir(), before);
      await cutOff(runtime, point, (sessions) => sessions.apply(fork, { to }));
      put(to, { a: "1" });
      await runtime.sessions.gc();
      await runtime.ask(fork, "hello");
      expect(filesOf(to)).toEqual({ a: "1", b: "one\n2\n3\n4\n5\n" });
    },
  );

  test("is reported, and changes no more, when a later edit conflicts", async () => {
    const { runtime, id, cwd, fork } = await forked();
    await cutOff(runtime, "after operation_planned", (sessions) => sessions.apply(fork));
    const edited = filesOf(put(cwd, { a: "mine" }));
    expect(await runtime.sessions.wait(id)).toMatchObject({ status: "idle" });
    expect([filesOf(cwd), runtime.warnings]).toEqual([edited, [expect.stringContaining("these files conflict: a")]]);
  });

  test("into another directory is finished by the fork", async () => {
    const { runtime, fork } = await forked();
    const to = put(tempDir(), { a: "0", b: "1\n2\n3\n4\n" });
    await cutOff(runtime, "after operation_planned", (sessions) => sessions.apply(fork, { to }));
    await runtime.sessions.wait(fork);
    expect(filesOf(to)).toEqual({ a: "1", b: "1\n2\n3\n4\n5\n" });
  });
});

test("a fork whose first use died after its files were made is still told where they are", async () => {
  const { runtime, id } = await project("none");
  await runtime.shell(id, "export STAGE=1");
  const fork = await runtime.sessions.fork(id);
  // The shell's state is loaded just after the fill.
  vi.spyOn(runtime.host.blobs, "get").mockRejectedValueOnce(new Error("It dies here."));
  await expect(runtime.sessions.exec(fork.id, { command: "true" })).rejects.toThrow("It dies here.");
  await runtime.crash();
  expect([existsSync(fork.workspace), await runtime.shell(fork.id, "echo $STAGE")]).toEqual([true, "1"]);
  expect(seen(runtime)).toContain(`This session's files are in`);
});

describe("cancel", () => {
  test("stops another process's command, and names the tasks that go on", async () => {
    const { runtime, id } = await project("none");
    const [command, task] = [sleeper(), sleeper()];
    await startJob(runtime, id, "build", task.command, "task");
    const running = runtime.sessions.exec(id, { command: command.command });
    await expect.poll(command.count).toBe(1);
    const notes = ["Background tasks were not stopped: build."];
    expect(await (await runtime.second()).cancel(id)).toMatchObject({ status: "idle", notes });
    expect([await running, command.count(), task.count()]).toMatchObject([{ exitCode: null }, 0, 1]);
  });

  test("says so when the holder does not answer", async () => {
    const runtime = await testRuntime();
    const id = await runtime.create();
    await runtime.store.claim(id);
    await runtime.store.append(id, [{ type: "exec_started", command: "make" }]);
    const real = Date.now;
    let skipped = 0;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => real() + skipped);
    const hurry = setInterval(() => {
      skipped += 5000;
    }, 20);
    onTestFinished(() => {
      clearInterval(hurry);
      clock.mockRestore();
    });
    await expect((await runtime.second()).cancel(id)).rejects.toThrow("The work has not stopped");
  });
});
