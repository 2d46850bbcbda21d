import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { missing } from "../support/programs.js";
import { begin, headOf, project, read, SAMPLED_SANDBOXES, seen, sleeper, startJob } from "./support.js";

describe.each(SAMPLED_SANDBOXES)("with sandbox %s", (sandbox) => {
  test.skipIf(missing("python3"))(
    "the shell is restored after a timeout, sleep and a kill, or the model is told",
    async () => {
      const { runtime, id, cwd } = await project(sandbox, { ".gitignore": "venv\n", "app/x": "" });
      const sleep = sleeper();
      await runtime.shell(id, "python3 -m venv --without-pip venv; . venv/bin/activate; cd app; export STAGE=1");
      const look = () => runtime.shell(id, "echo $PWD $STAGE $(command -v python)");
      const state = `${cwd}/app 1 ${cwd}/venv/bin/python`;

      expect(await runtime.use(id, "shell", { command: sleep.command, timeoutMs: 50 })).toContain("timed out");
      expect(await look()).toBe(state);
      await runtime.sessions.sleep(id);
      expect(await look()).toBe(state);

      await begin(runtime, id, `export STAGE=2; touch half; rm x; ${sleep.command}`);
      await expect.poll(sleep.count).toBe(1);
      await runtime.crash();
      expect((await runtime.sessions.wait(id)).text).toMatch(/outcome is unknown.*added app\/half\ndeleted app\/x/s);
      expect([sleep.count(), await look()]).toEqual([0, state]);

      await runtime.sessions.sleep(id);
      for (const gone of ["venv", "app"]) rmSync(join(cwd, gone), { recursive: true });
      expect(await runtime.shell(id, "pwd")).toBe(cwd);
      expect(seen(runtime)).toContain(`The working directory ${cwd}/app is gone`);
      expect(seen(runtime)).toContain(`The active virtualenv ${cwd}/venv is gone`);
    },
  );

  test("a service stops at sleep, stays stopped for a reader, and has one copy after a wake or a crash", async () => {
    const { runtime, id, cwd } = await project(sandbox, { "web/x": "" });
    const service = sleeper();
    await runtime.shell(id, "cd web; export WORD=first");
    await startJob(runtime, id, "web", `echo $WORD >> starts; ${service.command}`);
    await runtime.shell(id, "cd ..; export WORD=second");
    await expect.poll(service.count).toBe(1);
    const { sessions } = runtime;
    const { head } = await sessions.sleep(id);

    expect(await sessions.jobs(id)).toMatchObject([{ name: "web", kind: "service", status: "stopped" }]);
    expect(await sessions.state(id)).toMatchObject({ cwd, services: [{ name: "web", cwd: join(cwd, "web") }] });
    expect(await sessions.jobLog(id, "web")).toBe("up\n");
    await Promise.all([sessions.messages(id), sessions.diff(id), sessions.file(id, ""), sessions.context(id)]);
    expect([await sessions.get(id), service.count()]).toMatchObject([{ awake: false, head }, 0]);

    await runtime.ask(id, "hello");
    await expect.poll(service.count).toBe(1);
    await runtime.crash();
    await runtime.ask(id, "hello");
    await expect.poll(() => [service.count(), read(cwd, "web/starts")]).toEqual([1, "first\n".repeat(3)]);
  });

  test("a task keeps the session awake past the idle time, and wakes the agent when it ends", async () => {
    const { runtime, id, cwd } = await project(sandbox, undefined, { settings: { idleMs: 1 } });
    const awake = async (session: string) => (await runtime.sessions.get(session)).awake;
    await startJob(runtime, id, "build", "until [ -e go ]; do sleep 0.02; done; touch built; exit 3", "task");
    const other = await runtime.create();
    await runtime.ask(other, "hello");
    await expect.poll(() => awake(other)).toBe(false);
    expect(await awake(id)).toBe(true);

    writeFileSync(join(cwd, "go"), "");
    await runtime.sessions.wait(id, { tasks: true });
    expect(seen(runtime)).toContain("The task build ended with exit code 3. The end of its output:\nup");
    await expect.poll(() => awake(id)).toBe(false);
    expect((await runtime.sessions.diff(id, { to: await headOf(runtime, id) })).files).toEqual([]);
  });

  test("a task that a crash cut off is reported once, and not run again", async () => {
    const { runtime, id, cwd } = await project(sandbox, undefined, { serve: true });
    const task = sleeper();
    await startJob(runtime, id, "deploy", `echo once >> runs; ${task.command}`, "task");
    await expect.poll(task.count).toBe(1);
    await runtime.crash();
    await expect.poll(() => seen(runtime)).toContain("The task deploy was cut off");
    await runtime.restart();
    await runtime.ask(id, "hello");
    expect(seen(runtime).split("was cut off")).toHaveLength(2);
    expect([task.count(), read(cwd, "runs")]).toEqual([0, "once\n"]);
  });

  test("a renamed project's sessions are listed and continue, with their shell, history and forks", async () => {
    const { runtime, id, cwd } = await project(sandbox, { ".gitignore": "deps\n", "app/x": "" });
    await runtime.shell(id, 'echo 1 > deps; cd app; export PATH="$PWD/bin:$PATH"');
    const head = await headOf(runtime, id);
    const fork = await runtime.sessions.fork(id);
    await runtime.restart();
    const moved = join(runtime.root, "renamed");
    renameSync(cwd, moved);
    expect(await runtime.shell(id, "pwd")).toContain("continue the session from its new place");
    expect((await runtime.sessions.list({ cwd: moved })).sessions.map((session) => session.id)).toContain(id);

    await runtime.sessions.update(id, { cwd: moved });
    expect(await runtime.shell(id, "touch new; echo $PWD $PATH")).toContain(`${moved}/app ${moved}/app/bin:`);
    await runtime.sessions.rewind(id, { to: head });
    expect([existsSync(join(moved, "app/new")), existsSync(cwd)]).toEqual([false, false]);
    expect(await runtime.shell(fork.id, "cat ../deps; git log --format=%s")).toBe("1\nfirst");
  });
});

test("a rewind to a session's old entries does not make its missing directory again", async () => {
  const { runtime, id, cwd } = await project("none");
  await runtime.shell(id, "touch new");
  await runtime.sessions.sleep(id);
  renameSync(cwd, join(runtime.root, "renamed"));
  await expect(runtime.sessions.rewind(id, { to: 1 })).rejects.toMatchObject({ code: "not_found" });
  expect([existsSync(cwd), (await runtime.sessions.get(id)).status]).toEqual([false, "idle"]);
});

test("the cap puts the least recently used session to sleep, and spares one with a task", async () => {
  const { runtime, id } = await project("none", undefined, { settings: { limits: { awakeSessions: 3 } } });
  const [old, recent, last] = [await runtime.create(), await runtime.create(), await runtime.create()];
  const [task, service] = [sleeper(), sleeper()];
  await startJob(runtime, id, "build", task.command, "task");
  await runtime.ask(recent, "hello");
  await startJob(runtime, old, "web", service.command);
  await runtime.ask(recent, "hello");
  await expect.poll(service.count).toBe(1);
  await runtime.ask(last, "hello");
  const awake = () =>
    Promise.all([id, old, recent, last].map(async (each) => (await runtime.sessions.get(each)).awake));
  await expect.poll(awake).toEqual([true, false, true, true]);
  expect([task.count(), service.count()]).toEqual([1, 0]);
});

test("a command that wakes a session tells the person and the model what did not come back", async () => {
  const { runtime, id, cwd } = await project("none");
  mkdirSync(join(cwd, "site"));
  await startJob(runtime, id, "web", `cd site && ${sleeper().command}`);
  await runtime.shell(id, "cd site");
  await runtime.restart();
  rmSync(join(cwd, "site"), { recursive: true });
  expect((await runtime.sessions.exec(id, { command: "true" })).notes.join()).toContain("/site is gone");
  await runtime.restart();
  await runtime.ask(id, "hello");
  expect(seen(runtime)).toContain("/site is gone");
});
