import { existsSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { filesOf, put, sh } from "../support/snapshots.js";
import { begin, headOf, project, read, SAMPLED_SANDBOXES, seen, sleeper, startJob } from "./support.js";

const COMMIT = "git -c user.name=a -c user.email=a@example.com commit -qam";

describe.each(SAMPLED_SANDBOXES)("with sandbox %s", (sandbox) => {
  test("a fork has that moment's conversation, files, history, shell and services, made at first use", async () => {
    const { runtime, id, cwd } = await project(sandbox, { ".gitignore": "node_modules\n", "app/a.txt": "zero\n" });
    const service = sleeper();
    put(cwd, { "node_modules/dep.js": "dep\n" });
    await runtime.shell(id, `cd app; echo one > a.txt; ${COMMIT} second; export APP=$PWD`);
    await startJob(runtime, id, "web", service.command);
    const [at, messages] = [await headOf(runtime, id), await runtime.messages(id)];
    await runtime.use(id, "job", { action: "stop", name: "web" });
    await runtime.shell(id, `echo two > a.txt; ${COMMIT} third; cd ..; unset APP`);
    const [files, refs] = [filesOf(cwd), sh(cwd, "git show-ref --head")];

    const fork = await runtime.sessions.fork(id, { at });
    expect(await runtime.messages(fork.id)).toEqual(messages);
    expect(await runtime.sessions.file(fork.id, "app/a.txt")).toMatchObject({ text: "one\n" });
    expect((await runtime.sessions.diff(fork.id, { with: id })).patch).toContain("-one\n+two\n");
    expect([existsSync(fork.workspace), service.count()]).toEqual([false, 0]);

    const root = sandbox !== "bubblewrap" ? fork.workspace : cwd;
    const look = "echo $PWD $APP; cat a.txt ../node_modules/dep.js; git log --format=%s; git status -sb";
    expect(await runtime.shell(fork.id, look)).toBe(`${root}/app ${root}/app\none\ndep\nsecond\nfirst\n## main`);
    expect(seen(runtime).includes(`This session's files are in ${fork.workspace}`)).toBe(sandbox !== "bubblewrap");
    await expect.poll(service.count).toBe(1);

    await runtime.use(fork.id, "write", { path: `${root}/app/a.txt`, content: "fork\n" });
    await runtime.shell(fork.id, `echo changed >> ../node_modules/dep.js; ${COMMIT} mine`);
    expect(sh(fork.workspace, "git show HEAD:app/a.txt")).toBe("fork");
    expect([filesOf(cwd), sh(cwd, "git show-ref --head")]).toEqual([files, refs]);
  });

  test("delete removes a managed workspace and never a user's, and forks stay whole through gc", async () => {
    const { runtime, id, cwd } = await project(sandbox, { ".gitignore": "deps\n" });
    const { sessions, settings } = runtime;
    const service = sleeper();
    await runtime.shell(id, "echo one > a.txt; export STAGE=1");
    const fork = await sessions.fork(id);
    await runtime.shell(fork.id, "echo dep > deps; echo two > a.txt");
    const next = await sessions.fork(fork.id);
    await runtime.shell(fork.id, "head -c 200000 /dev/urandom > large; export STAGE=2");
    await startJob(runtime, fork.id, "web", service.command);
    const files = filesOf(cwd);

    for (const session of [id, fork.id]) await sessions.delete(session);
    expect([filesOf(cwd), existsSync(fork.workspace), service.count()]).toEqual([files, false, 0]);
    expect(readdirSync(join(settings.home, "sandboxes")).filter((name) => name !== next.id)).toEqual([]);
    const freed = await sessions.gc();
    expect(freed.bytes).toBeGreaterThan(190_000);
    expect(freed.blobs).toBe(2);
    expect(await runtime.shell(next.id, "cat a.txt deps; echo $STAGE; git log --format=%s")).toBe("two\ndep\n1\nfirst");
    await sessions.rewind(next.id, { to: 1 });
    expect(existsSync(join(next.workspace, "a.txt"))).toBe(false);
  });
});

test("a fork takes hand edits, but not a command that is half done", async () => {
  const { runtime, id, cwd } = await project("none");
  put(cwd, { "a.txt": "by hand\n" });
  expect(await runtime.shell((await runtime.sessions.fork(id)).id, "cat a.txt")).toBe("by hand");
  const sleep = sleeper();
  await begin(runtime, id, `echo half > a.txt; ${sleep.command}`);
  await expect.poll(sleep.count).toBe(1);
  const fork = await runtime.sessions.fork(id);
  expect([fork.status, await runtime.calls(fork.id)]).toMatchObject(["idle", [{ status: "interrupted" }]]);
  expect(await runtime.shell(fork.id, "cat a.txt")).toBe("by hand");
  await expect(runtime.sessions.apply(fork.id)).rejects.toThrow("The parent session is running");
});

test("apply merges beside the parent's changes, and on a conflict changes nothing and names the files", async () => {
  const { runtime, id, cwd } = await project("none", { lines: "1\n2\n3\n4\n5\n", gone: "", both: "0\n" });
  const { sessions } = runtime;
  const fork = await sessions.fork(id);
  await runtime.shell(fork.id, "sed -i s/1/first/ lines; rm gone; echo new > added; echo fork > both");
  await runtime.shell(id, "sed -i s/5/last/ lines; echo parent > both");
  const changes = (await sessions.diff(fork.id)).files.map(({ status, path }) => `${status} ${path}`);
  expect(changes).toEqual(["added added", "modified both", "deleted gone", "modified lines"]);

  const [before, head] = [filesOf(cwd), await headOf(runtime, id)];
  await expect(sessions.apply(fork.id)).rejects.toMatchObject({
    code: "conflict",
    message: expect.stringMatching(/: both$/),
  });
  expect(filesOf(cwd)).toEqual(before);
  await runtime.shell(fork.id, "echo parent > both");
  expect(await sessions.apply(fork.id)).toEqual({ directory: cwd, files: ["added", "gone", "lines"] });
  expect(filesOf(cwd)).toEqual({ lines: "first\n2\n3\n4\nlast\n", added: "new\n", both: "parent\n" });
  await sessions.rewind(id, { to: head });
  expect(filesOf(cwd)).toEqual(before);

  await expect(sessions.apply(id)).rejects.toThrow("no fork");
  await expect(sessions.apply(fork.id, { to: join(cwd, "absent") })).rejects.toThrow("does not exist");
});

test("a second apply brings what changed since the first, and what the parent has undone", async () => {
  const { runtime, id, cwd } = await project("none", {
    lines: "1\n2\n3\n4\n5\n",
    back: "0\n",
    undone: "0\n",
    ours: "0\n",
  });
  const { sessions } = runtime;
  const fork = await sessions.fork(id);
  await runtime.shell(fork.id, "sed -i s/1/a/ lines; mkdir d; echo 1 | tee back undone ours added d/brief");
  put(fork.workspace, { added: "in no entry\n" });
  put(cwd, { lines: "1\n2\n3\n4\nlast\n" });
  await sessions.apply(fork.id);
  put(cwd, { undone: "0\n", ours: "reworked\n" });
  put(fork.workspace, { added: "2\n" });
  await runtime.shell(fork.id, "sed -i 1s/a/b/ lines; echo 0 > back; rm -r d");
  await sessions.gc();
  const moved = join(runtime.root, "renamed");
  renameSync(cwd, moved);
  await sessions.update(id, { cwd: moved });
  await sessions.apply(fork.id);
  const expected = { lines: "b\n2\n3\n4\nlast\n", back: "0\n", undone: "1\n", ours: "reworked\n", added: "2\n" };
  expect(filesOf(moved)).toEqual(expected);
  await runtime.shell(fork.id, "echo 2 > ours");
  await expect(sessions.apply(fork.id)).rejects.toThrow(/conflict: ours$/);
});

test("a fork of a fork is applied to that fork, also before either has run", async () => {
  const { runtime, id, cwd } = await project("none");
  const fork = await runtime.sessions.fork(id);
  const next = await runtime.sessions.fork(fork.id);
  await runtime.shell(next.id, "git log --format=%s > a.txt");
  await runtime.sessions.apply(next.id);
  expect([read(fork.workspace, "a.txt"), read(cwd, "a.txt")]).toEqual(["first\n", "zero\n"]);
  await runtime.sessions.apply(fork.id);
  expect(read(cwd, "a.txt")).toBe("first\n");
});
