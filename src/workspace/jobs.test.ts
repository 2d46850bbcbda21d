import { spawn } from "node:child_process";
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, onTestFinished, test } from "vitest";
import { fixture, output, put, run, SAMPLED_SANDBOXES, SANDBOXES, sleeper } from "./fixture.suite.js";

const SERVER = `require("http").createServer((_, reply) => reply.end(process.env.WORD + " " + process.cwd()))
  .listen(0, "127.0.0.1", function () { require("fs").writeFileSync("../port", "" + this.address().port); console.log("up"); })`;
const CLIENT = `node -e 'require("http").get("http://127.0.0.1:" + process.argv[1], (r) => r.pipe(process.stdout))' $(cat port)`;

describe.each(SANDBOXES)("jobs, with sandbox %s", (sandbox) => {
  test("a task reports its end once, with a bounded log, unless it was stopped", async () => {
    const { open, settings, place } = fixture(sandbox, (s) => (s.limits = { ...s.limits, jobLogBytes: 1000 }));
    const ends: unknown[] = [];
    const workspace = await open({ onTaskEnd: (job, tail) => ends.push([job.name, job.exitCode, tail.slice(-7)]) });
    const sleep = sleeper();
    for (const name of ["stopped", "closed"])
      await workspace.jobs.start({ name, command: sleep.command, kind: "task" });
    await workspace.jobs.start({ name: "count", command: `${sleep.command} & seq 100000; exit 2`, kind: "task" });
    await expect.poll(() => ends.length).toBe(1);
    expect(await workspace.jobs.logs("count")).toMatch(/^\[Earlier output was dropped.\]\n[\d\n]{1000}$/);
    const logs = join(settings.home, "sandboxes", place.session, "logs");
    for (const name of readdirSync(logs)) expect(statSync(join(logs, name)).size).toBeLessThanOrEqual(2000);
    expect((await workspace.checkpoint()).checkpoint.shell).toBeNull();
    await workspace.jobs.stop("stopped");
    await workspace.close();
    expect(sleep.count()).toBe(0);
    expect(ends).toEqual([["count", 2, "100000\n"]]);
  });

  test("kill -9 of the runtime ends every process, and the next wake starts one copy", async () => {
    const { open, settings, place } = fixture(sandbox);
    const [service, others] = [sleeper(), sleeper()];
    const built = (path: string) => JSON.stringify(new URL(`../../dist/${path}`, import.meta.url));
    const script = `
      const { createWorkspaces } = await import(${built("workspace/workspaces.js")});
      const { directoryBlobs } = await import(${built("store/directory-blobs.js")});
      const [settings, place] = ${JSON.stringify([settings, place])};
      const workspaces = createWorkspaces({ settings, blobs: directoryBlobs(settings.home + "/blobs"), warn() {} });
      const workspace = await workspaces.open({ ...place, trusted: true, protectedPaths: [], onTaskEnd() {} });
      const run = (command) => workspace.run(command, { timeoutMs: 100000, signal: new AbortController().signal });
      await run("export K=1; setsid ${others.command} & env -i ${others.command} &");
      await workspace.jobs.start({ name: "web", command: "trap '' TERM; echo up; ${service.command}", kind: "service" });
      console.log(JSON.stringify((await workspace.checkpoint()).checkpoint));
      await run("export K=2; ${others.command}");`;
    const runtime = spawn(process.execPath, ["--input-type=module", "-e", script], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void runtime.kill("SIGKILL"));
    const { value } = await createInterface(runtime.stdout)[Symbol.asyncIterator]().next();
    const checkpoint = JSON.parse(value);
    await expect.poll(() => [service.count(), others.count()]).toEqual([1, 3]);
    runtime.kill("SIGKILL");
    await expect.poll(() => [service.count(), others.count()]).toEqual([0, 0]);
    const workspace = await open({ checkpoint });
    await expect.poll(service.count).toBe(1);
    expect(await output(workspace, "echo $K")).toBe("1");
    await workspace.close();
    expect(service.count()).toBe(0);
  });
});

describe.each(SAMPLED_SANDBOXES)("jobs, with sandbox %s", (sandbox) => {
  test("a service answers the next command, and comes back with its own directory and variables", async () => {
    const { open, root, sleepAndWake, workspaces, place } = fixture(sandbox, (s) => (s.network = false));
    put(root, { "web/server.cjs": SERVER });
    let workspace = await open();
    await run(workspace, "cd web; export WORD=first");
    await workspace.jobs.start({ name: "web", command: "node server.cjs", kind: "service" });
    await expect(workspace.jobs.start({ name: "web", command: "true", kind: "task" })).rejects.toMatchObject({
      code: "conflict",
    });
    await run(workspace, "cd ..; export WORD=second");
    await expect.poll(() => workspace.jobs.logs("web")).toBe("up\n");
    expect(await output(workspace, CLIENT)).toBe(`first ${root}/web`);
    workspace = await sleepAndWake(workspace);
    await expect.poll(() => workspaces.jobLog(place.session, "web")).toBe("up\nup\n");
    expect(await output(workspace, CLIENT)).toBe(`first ${root}/web`);
    expect((await workspace.checkpoint()).checkpoint.services).toBe(1);
    expect(await workspace.jobs.stop("web")).toMatchObject({ status: "stopped" });
    expect((await workspace.checkpoint()).checkpoint.services).toBe(0);
  });

  test("names a service that did not come back", async () => {
    const { open, root, sleepAndWake } = fixture(sandbox);
    put(root, { "sub/file": "" });
    const workspace = await open();
    await run(workspace, "cd sub");
    await workspace.jobs.start({ name: "web", command: `echo up; ${sleeper().command}`, kind: "service" });
    await run(workspace, "cd ..");
    rmSync(join(root, "sub"), { recursive: true });
    expect((await sleepAndWake(workspace)).wakeNotes).toEqual([
      expect.stringMatching(/web did not come back.*sub is gone/s),
    ]);
  });

  test("restore brings back the files, shell and services of a checkpoint", async () => {
    const { open, root } = fixture(sandbox);
    const workspace = await open();
    const [old, recent] = [sleeper(), sleeper()];
    await run(workspace, "echo 1 > file; export K=1");
    await workspace.jobs.start({ name: "old", command: `echo up; ${old.command}`, kind: "service" });
    const { checkpoint } = await workspace.checkpoint();
    await workspace.jobs.stop("old");
    await run(workspace, "echo 2 > file; export K=2");
    await workspace.jobs.start({ name: "recent", command: recent.command, kind: "task" });
    await workspace.checkpoint();
    expect(await workspace.restore(checkpoint)).toEqual(["The task recent was stopped."]);
    await expect.poll(() => [old.count(), recent.count()]).toEqual([1, 0]);
    expect([readFileSync(join(root, "file"), "utf8"), await output(workspace, "echo $K")]).toEqual(["1\n", "1"]);
    expect((await workspace.checkpoint()).checkpoint).toEqual(checkpoint);
  });

  test("a sandbox that is lost starts again, with one copy of its services", async () => {
    const workspace = await fixture(sandbox).open();
    const service = sleeper();
    await workspace.jobs.start({ name: "web", command: `echo up; ${service.command}`, kind: "service" });
    const lost = await run(workspace, "read -r _ _ _ supervisor _ </proc/$PPID/stat; kill -9 $supervisor; sleep 900");
    expect(lost.notes.join()).toContain("The sandbox ended");
    expect((await run(workspace, "true")).notes.join()).toContain("these services: web");
    await expect.poll(service.count).toBe(1);
  });
});

test("a job's name is never a path", async () => {
  const { open, workspaces, place } = fixture("none");
  const { jobs } = await open();
  await expect(jobs.start({ name: "../x", command: "true", kind: "task" })).rejects.toMatchObject({ code: "invalid" });
  await expect(workspaces.jobLog(place.session, "../x")).rejects.toMatchObject({ code: "invalid" });
  await expect(jobs.logs("other")).rejects.toMatchObject({ code: "not_found" });
  await expect(jobs.stop("other")).rejects.toMatchObject({ code: "not_found" });
});
