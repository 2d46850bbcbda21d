import { existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { missing } from "../../test/support/programs.js";
import { fixture, output, put, run, SAMPLED_SANDBOXES, SANDBOXES, sleeper } from "./fixture.suite.js";

describe.each(SANDBOXES)("the shell, with sandbox %s", (sandbox) => {
  test("gives interleaved output and the exit code, and reads no input", async () => {
    const workspace = await fixture(sandbox).open();
    expect(workspace.sandbox).toBe(sandbox);
    const result = await run(workspace, "echo é; echo b >/dev/stderr; cat; echo $# >/dev/stdout; exit 7");
    expect(result).toEqual({ output: "é\nb\n0\n", exitCode: 7, timedOut: false, notes: [] });
    expect(await run(workspace, "nonesuch")).toMatchObject({
      exitCode: 127,
      output: "bash: line 1: nonesuch: command not found\n",
    });
    expect(await run(workspace, "echo 'open")).toMatchObject({ exitCode: 2, notes: [] });
    expect(await output(workspace, "grep SigIgn /proc/self/status")).toMatch(/\t0+$/);
    await expect(run(workspace, "a\0b")).rejects.toMatchObject({ code: "invalid" });
    expect((await workspace.checkpoint()).checkpoint.shell).toBeNull();
  });

  test("keeps directory, variables, functions, aliases and umask through sleep", async () => {
    const { open, sleepAndWake } = fixture(sandbox);
    let workspace = await open();
    await run(workspace, `mkdir "it's here"; cd it*; export A=$'x\\n"$(y)\\'' EMPTY=; unset PAGER; umask 027`);
    await run(workspace, `greet() { echo "hi $1"; }; export -f greet; alias ll="echo 'l l'"`);
    const before = (await workspace.checkpoint()).checkpoint;
    workspace = await sleepAndWake(workspace);
    expect(workspace.wakeNotes).toEqual([]);
    const shown = await output(workspace, 'pwd; echo "$A|${EMPTY-no}|${PAGER-no}"; umask; bash -c "greet you"; ll');
    expect(shown).toBe(`${workspace.visibleRoot}/it's here\nx\n"$(y)'||no\n0027\nhi you\nl l`);
    expect((await workspace.checkpoint()).checkpoint).toEqual(before);
  });

  test("a process left behind hangs nothing, is noted, and ends at sleep", async () => {
    const workspace = await fixture(sandbox).open();
    const sleep = sleeper();
    for (const command of [
      `${sleep.command} &`,
      `nohup ${sleep.command} >/dev/null 2>&1 &`,
      `setsid ${sleep.command} &`,
    ]) {
      expect((await run(workspace, command)).notes).toEqual([expect.stringContaining("will not be restored")]);
    }
    await expect.poll(sleep.count).toBe(3);
    await workspace.close();
    expect(sleep.count()).toBe(0);
    await expect(run(workspace, "true")).rejects.toMatchObject({ code: "conflict" });
  });

  test("shows no credentials, and passes what the settings name", async () => {
    const env = { OPENAI_API_KEY: "hush-openai", PERDURE_TOKEN: "hush-token", MINE: "hush-mine", WANTED: "shown" };
    const { open } = fixture(sandbox, (s) =>
      Object.assign(s, { env: { ...s.env, ...env }, secrets: ["MINE"], passEnv: ["WANTED", "OPENAI_API_KEY"] }),
    );
    const shown = await output(await open({ toolchain: { env } }), "env");
    expect(shown).toContain("WANTED=shown");
    expect(shown).not.toContain("hush");
  });

  test("spawns a program with piped streams, and arguments that stay text", async () => {
    const { open, root } = fixture(sandbox);
    put(root, { server: '#!/bin/sh\necho "$1 $V" >&2; cat; exit 4' });
    const child = await (await open()).spawn("./server", ["$(touch x)"], { V: "it's" });
    child.stdin.end("ping");
    const [out, errors] = await Promise.all([child.stdout.toArray(), child.stderr.toArray()]);
    expect([out.join(""), errors.join(""), await child.exited]).toEqual(["ping", "$(touch x) it's\n", 4]);
    expect(existsSync(join(root, "x"))).toBe(false);
  });
});

describe.each(SAMPLED_SANDBOXES)("the shell, with sandbox %s", (sandbox) => {
  test.each([
    ["exit", "exit 3"],
    ["set -eux", "set -eux; false"],
    ["its own exit trap", "trap 'echo bye' EXIT"],
    ["a broken PATH and shadowed builtins", "export PATH=; IFS=x; printf() { :; }; cd() { :; }; pwd() { :; }"],
    ["closed output", "exec >&- 2>&-"],
  ])("saves the state of a command with %s", async (_, ending) => {
    const workspace = await fixture(sandbox).open();
    const result = await run(workspace, `mkdir a; cd a; export K=1; ${ending}`);
    expect(result.notes).toEqual([]);
    expect(result.output).not.toContain("__perdure");
    expect(await output(workspace, 'echo "$PWD $K"')).toBe(`${workspace.visibleRoot}/a 1`);
  });

  test.skipIf(missing("python3"))("a virtualenv survives a timeout, a cancel, a killed shell and sleep", async () => {
    const { open, sleepAndWake, root } = fixture(sandbox);
    let workspace = await open();
    const path = await output(workspace, "echo $PATH; python3 -m venv --without-pip .venv; . .venv/bin/activate");
    const sleep = sleeper();
    expect(await run(workspace, sleep.command, { timeoutMs: 50 })).toMatchObject({ exitCode: null, timedOut: true });
    const cancel = new AbortController();
    const running = run(workspace, `cd .venv; export K=1; setsid ${sleep.command} & ${sleep.command}`, {
      signal: cancel.signal,
    });
    await expect.poll(sleep.count).toBe(2);
    cancel.abort();
    expect(await running).toMatchObject({ exitCode: null, timedOut: false, notes: [] });
    expect(sleep.count()).toBe(0);
    expect((await run(workspace, "export K=2; kill -9 $$")).notes.join()).toContain("as before this command");
    workspace = await sleepAndWake(workspace);
    expect(await output(workspace, "echo $PWD $K; command -v python")).toBe(
      `${root}/.venv 1\n${root}/.venv/bin/python`,
    );
    rmSync(join(root, ".venv"), { recursive: true });
    workspace = await sleepAndWake(workspace);
    expect(workspace.wakeNotes).toEqual([
      expect.stringContaining("working directory"),
      expect.stringContaining("virtualenv"),
    ]);
    expect(await output(workspace, "deactivate; echo $PATH")).toBe(path);
  });

  test("stores only the session's changes, so they follow a moved project to another PATH", async () => {
    const { open, root, blobs, workspaces, place, user } = fixture(sandbox);
    const first = await open({ toolchain: { env: { PATH: "/first/bin" } } });
    await run(first, 'mkdir a; cd a; export PATH="$PWD/bin:$PATH" OTHER="${PWD%/a}-other"');
    const { checkpoint } = await first.checkpoint();
    await first.close();
    expect(Buffer.from(await blobs.get(checkpoint.shell!)).toString()).not.toMatch(/first|usr|TERM|project\//);
    const { cwd, env } = await workspaces.shellOf({ ...place, checkpoint });
    expect({ cwd, env }).toEqual({ cwd: `${root}/a`, env: { OTHER: `${root}-other`, PATH: `${root}/a/bin:$PATH` } });
    const path = join(user, "moved");
    renameSync(root, path);
    await expect(open({ checkpoint })).rejects.toMatchObject({ code: "not_found" });
    const second = await open({
      checkpoint,
      ref: { kind: "directory", path },
      toolchain: { env: { PATH: "/second/bin" } },
    });
    expect(await output(second, "echo $PWD $PATH")).toContain(`${path}/a ${path}/a/bin:/second/bin:`);
  });

  test("drops output past the limit, and says so", async () => {
    const workspace = await fixture(sandbox, (s) => (s.limits = { ...s.limits, outputBytes: 1000 })).open();
    const result = await run(workspace, "yes | head -c 3000000");
    expect(result.output).toBe("y\n".repeat(500));
    expect(result.notes).toEqual(["Output past the limit of 1000 bytes was dropped: 2999000 bytes."]);
  });

  test("a pristine command neither sees nor changes the state", async () => {
    const workspace = await fixture(sandbox).open();
    await run(workspace, "cd /; export K=1; false() { true; }");
    const result = await run(workspace, "echo $PWD$K; export K=2; false", { pristine: true });
    expect(result).toMatchObject({ output: `${workspace.visibleRoot}\n`, exitCode: 1 });
    expect(await output(workspace, "echo $K")).toBe("1");
  });

  test("leaves a directory that is gone, and says so", async () => {
    const { open, root } = fixture(sandbox);
    const workspace = await open();
    expect((await run(workspace, "mkdir a; cd a; rmdir ../a")).notes.join()).toContain("is gone");
    await run(workspace, "mkdir b; cd b");
    rmSync(join(root, "b"), { recursive: true });
    expect(await run(workspace, "pwd")).toMatchObject({
      output: `${root}\n`,
      notes: [expect.stringContaining("/b is gone")],
    });
  });

  test("runs commands side by side, each with its own output", async () => {
    const workspace = await fixture(sandbox).open();
    const numbers = Array.from({ length: 12 }, (_, at) => String(at));
    expect(await Promise.all(numbers.map((n) => output(workspace, `echo ${n}`)))).toEqual(numbers);
  });
});
