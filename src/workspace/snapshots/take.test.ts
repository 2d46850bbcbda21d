import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, statSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { build } from "vite";
import { expect, test } from "vitest";
import { filesOf, machine, put, repository, sh, sharedBlobs } from "../../../test/support/snapshots.js";
import { tempDir } from "../../../test/support/temp.js";
import type { Snapshot } from "./snapshots.js";

async function pathsOf(here: ReturnType<typeof machine>, snapshot: Snapshot) {
  return (await here.diff(null, snapshot)).files.map(({ path }) => path).sort();
}

test("a snapshot covers the files that git would", async () => {
  const root = repository({
    ".gitignore":
      "\ufeff*.log\r\n/build/\r\n!keep.log\r\ndocs/**/*.tmp\r\nspace\\ \r\n\\#hash\r\ncache/*\r\n!cache/kept\r\nout\r\n*.py[cd]\r\né?",
    "sub/.gitignore": "!out\n!again.log\n[ab].txt\n",
  });
  const names =
    "a.log keep.log A.LOG build/x build/tracked sub/build/x docs/a/b.tmp #hash cache/x cache/kept/y out/x sub/out/x sub/again.log sub/a.txt sub/c.txt mine a.pyc a.pyx éa";
  put(root, Object.fromEntries([...names.split(" "), "space "].map((name) => [name, name])));
  sh(root, "echo mine >> .git/info/exclude; git add -f build/tracked");
  const here = machine();
  const expected = (folder: string) => sh(folder, "git ls-files -co --exclude-standard").split("\n").sort();
  for (const folder of [root, join(root, "sub")])
    expect(await pathsOf(here, await here.snap(folder))).toEqual(expected(folder));
  sh(root, "git add -f a.log; git update-index --index-version 4; echo c.txt > sub/.gitignore");
  expect(await pathsOf(here, await here.snap(root))).toEqual(expected(root));
});

test("a snapshot covers nested repositories, and not the home inside the workspace", async () => {
  const root = put(tempDir(), {
    "lib/a": "1",
    "lib/.gitignore": "*.o",
    "lib/tracked.o": "",
    "lib/other.o": "",
    "home/token": "secret",
  });
  sh(root, "cd lib; git init -q; git add -f tracked.o; mkfifo pipe");
  const here = machine({ home: join(root, "home") });
  const { snapshot, notes } = await here.take(root, null);
  expect([snapshot.git, notes]).toEqual([null, []]);
  expect(await pathsOf(here, snapshot)).toEqual(["lib/.gitignore", "lib/a", "lib/tracked.o"]);
});

test("an ignore file that PowerShell wrote as UTF-16 counts", async () => {
  const root = put(tempDir(), { ".gitignore": Buffer.from("\ufeff.env\r\n", "utf16le"), ".env": "key" });
  const here = machine();
  expect(await pathsOf(here, await here.snap(root))).toEqual([".gitignore"]);
});

test("nothing that the project's repository names is run", async () => {
  const ran = join(tempDir(), "ran");
  const root = repository({ a: "1", ".gitattributes": "* filter=x diff=x merge=x" });
  sh(
    root,
    `printf '#!/bin/sh\\ntouch ${ran}\\n' > .git/run; chmod +x .git/run
    for hook in post-index-change post-checkout reference-transaction; do cp .git/run .git/hooks/$hook; done
    for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv merge.x.driver; do git config $key "$PWD/.git/run"; done`,
  );
  const here = machine({ blobs: sharedBlobs() });
  const start = await here.snap(root);
  const next = await here.snap(put(root, { a: "2" }), start);
  await here.diff(start, next);
  await here.fill(here.managed("fork"), next, root);
  await here.restore(root, start);
  await here.apply(start, next, root);
  expect(existsSync(ran)).toBe(false);
  sh(root, "git status");
  expect(existsSync(ran)).toBe(true);
});

test("an edit that keeps the size and the time is seen, also by a new process", async () => {
  const root = put(tempDir(), Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`f${index}`, `${index}`])));
  const edit = (text: string) => {
    put(root, { f1: text });
    utimesSync(join(root, "f1"), 1, 1);
  };
  edit("a");
  await expect.poll(() => Date.now() - statSync(join(root, "f1")).ctimeMs).toBeGreaterThan(50);
  const here = machine();
  const start = await here.snap(root);
  for (const [reader, text] of [
    [here, "b"],
    [machine({ home: here.home }), "c"],
  ] as const) {
    edit(text);
    expect(await here.view(await reader.snap(root, start), "f1")).toMatchObject({ text });
  }
});

test("a 5 GB file is skipped and reported", async () => {
  const root = put(tempDir(), { small: "1", "disk.img": "" });
  truncateSync(join(root, "disk.img"), 5 * 2 ** 30);
  const here = machine();
  const { snapshot, notes } = await here.take(root, null);
  expect(notes).toEqual([expect.stringMatching(/limits\.snapshotFileBytes.*disk\.img/)]);
  expect(await pathsOf(here, snapshot)).toEqual(["small"]);
});

test("a directory with too many files or bytes, such as a home, gets no snapshot and is never changed", async () => {
  const root = put(tempDir(), { a: "1" });
  const here = machine({ limits: { snapshotFiles: 50 } });
  const start = await here.snap(root);
  sh(root, "for n in $(seq 45); do truncate -s 49M $n; done");
  expect(await here.take(root, start)).toMatchObject({
    snapshot: { files: null },
    notes: [expect.stringContaining("2 GB")],
  });
  sh(root, "touch $(seq 60)");
  const { snapshot, notes } = await here.take(root, start);
  expect(notes).toEqual([expect.stringContaining("limits.snapshotFiles")]);
  await expect(here.restore(root, start)).rejects.toMatchObject({ code: "limit" });
  await expect(here.apply(start, snapshot, root)).rejects.toMatchObject({ code: "conflict" });
  expect(readdirSync(root)).toHaveLength(61);
});

test.each([1, 40])(
  "a kill during a snapshot of %i new files breaks nothing, and what it left is swept",
  async (count) => {
    const [root, program] = [tempDir(), tempDir()];
    const here = machine();
    const start = await here.snap(put(root, { a: "1" }));
    const store = join(here.home, "snapshots", "stores", start.store);
    await build({
      configFile: false,
      logLevel: "silent",
      ssr: { noExternal: true },
      build: {
        ssr: join(import.meta.dirname, "index.ts"),
        outDir: program,
        rolldownOptions: { output: { entryFileNames: "index.mjs" } },
      },
    });
    // The process kills itself at the moment when it would publish its first object.
    const script = `import fs from "node:fs/promises"; import { syncBuiltinESMExports } from "node:module";
    fs.rename = () => process.kill(process.pid, "SIGKILL"); syncBuiltinESMExports();
    const { createSnapshots } = await import("./index.mjs");
    const settings = { home: process.argv[1], limits: { snapshotFiles: 99, snapshotFileBytes: 99 } };
    await createSnapshots({ settings, blobs: {} }).take(process.argv[2], null);`;
    sh(root, `echo 2 > a; for n in $(seq ${count}); do echo new $n > $n; done`);
    const child = spawn(process.execPath, ["--input-type=module", "-e", script, here.home, root], { cwd: program });
    expect((await once(child, "exit"))[1]).toBe("SIGKILL");
    put(root, { [`.perdure-tmp-${child.pid}-0123456789ab`]: "half of a restored file" });
    const leftovers = () =>
      [store, root]
        .flatMap((folder) => readdirSync(folder, { recursive: true }))
        .filter((name) => name.includes("tmp"));
    expect(leftovers().length).toBeGreaterThan(1);

    const restarted = machine({ home: here.home });
    expect(await pathsOf(restarted, await restarted.snap(root, start))).toHaveLength(count + 1);
    expect(leftovers()).toEqual([]);
    await restarted.restore(root, start);
    expect(filesOf(root)).toEqual({ a: "1" });
  },
);
