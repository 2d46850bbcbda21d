import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { obedient, testRuntime } from "../support/runtime.js";
import { put } from "../support/snapshots.js";
import { headOf, project, read, SAMPLED_SANDBOXES, seen } from "./support.js";

function largeFiles(home: string) {
  const paths = readdirSync(home, { recursive: true, encoding: "utf8" }).map((path) => join(home, path));
  return paths.filter((path) => (statSync(path, { throwIfNoEntry: false })?.size ?? 0) > 5_000_000);
}

describe.each(SAMPLED_SANDBOXES)("with sandbox %s", (sandbox) => {
  test("a 50 MB result is stored once, out of line, and waking never reads it", async () => {
    const { runtime, id } = await project(sandbox);
    const { home } = runtime.settings;
    await runtime.shell(id, "yes 'a line of a very long build log' | head -c 50000000");
    const fork = await runtime.sessions.fork(id);
    await runtime.restart();
    const large = largeFiles(home);
    expect(large.map((path) => [path.startsWith(join(home, "blobs")), statSync(path).size >= 50_000_000])).toEqual([
      [true, true],
    ]);
    rmSync(large[0]!);
    for (const session of [id, fork.id]) expect(await runtime.shell(session, "echo awake")).toBe("awake");
    expect(runtime.warnings).toEqual([]);
  });

  test("a 5 GB file is skipped, reported, and left alone by a rewind", async () => {
    const { runtime, id, cwd } = await project(sandbox);
    await runtime.shell(id, "truncate -s 5G disk.img; echo one > a.txt");
    expect(seen(runtime)).toMatch(/Snapshots leave out files over .*disk\.img/);
    const head = await headOf(runtime, id);
    await runtime.shell(id, "echo two > a.txt");
    await runtime.sessions.rewind(id, { to: head });
    await runtime.sessions.rewind(id, { to: 1 });
    expect([read(cwd, "a.txt"), statSync(join(cwd, "disk.img")).size]).toEqual(["zero\n", 5 * 2 ** 30]);
    expect(largeFiles(runtime.settings.home)).toEqual([]);
  });

  test("in a home directory past the limit, the shell carries on, and no file is rewound", async () => {
    const runtime = await testRuntime(obedient, { settings: { sandbox, limits: { snapshotFiles: 20 } } });
    const { root, sessions } = runtime;
    const id = await runtime.create({ cwd: root });
    await runtime.shell(id, "echo one > a.txt");
    const small = await headOf(runtime, id);
    expect((await sessions.diff(id)).files.map(({ path }) => path)).toEqual(["a.txt"]);

    put(root, Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`user/photos/${index}`, "x"])));
    await runtime.shell(id, "export STAGE=1; echo two > a.txt");
    expect(seen(runtime)).toContain("more than 20 (limits.snapshotFiles)");
    const large = await headOf(runtime, id);
    await sessions.sleep(id);
    expect(await runtime.shell(id, "echo $STAGE; echo three > a.txt")).toBe("1");

    await expect(sessions.rewind(id, { to: small })).rejects.toMatchObject({ code: "limit" });
    expect((await sessions.rewind(id, { to: large })).rewind.notes.join()).toContain("they stay as they are");
    expect([read(root, "a.txt"), readdirSync(join(root, "user/photos")).length]).toEqual(["three\n", 30]);
    await expect(sessions.diff(id)).rejects.toThrow(/no snapshot/i);
  });
});
