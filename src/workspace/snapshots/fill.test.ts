import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesOf, machine, put, repository, sh, sharedBlobs } from "../../../test/support/snapshots.js";
import { tempDir } from "../../../test/support/temp.js";

test.each(["", "--object-format=sha256"])(
  "a fork has that moment's files and history, and the ignored files %s",
  async (init) => {
    const root = repository({ a: "1", ".gitignore": "node_modules\n*.log\n" }, init);
    put(root, {
      "node_modules/x/index.js": "x",
      "kept.log": "tracked",
      ".venv/.gitignore": "*",
      ".venv/python": "py",
      "local.txt": "l",
    });
    sh(
      root,
      `ln -s x node_modules/y; echo local.txt >> .git/info/exclude; git remote add origin ../origin
    git checkout -qb topic/one; git add -f kept.log; git commit -qm second; echo dirty > a`,
    );
    const here = machine();
    const moment = await here.snap(root);
    const files = filesOf(root);
    sh(root, "echo later > later; git add -A; git commit -qm third; git gc -q");

    const fork = here.managed("fork");
    expect(await here.isFilled(fork, moment)).toBe(false);
    expect(await here.fill(fork, moment, root)).toEqual({ outcome: "created", ignoredMissing: false, notes: [] });
    expect(filesOf(fork)).toEqual(files);
    // Unlike `git status`, this trusts the times in the index.
    if (init === "") expect(sh(fork, "git diff-files --name-only")).toBe("a");
    expect(sh(fork, "git fsck; git log --format=%s; git branch --show-current; git status --short; git remote")).toBe(
      "second\nfirst\ntopic/one\n M a\norigin",
    );
    expect(await here.snap(fork, moment)).toEqual(moment);

    const parent = filesOf(root);
    sh(fork, "echo changed >> node_modules/x/index.js; git commit -qam fork");
    expect(filesOf(root)).toEqual(parent);
    expect((await here.fill(fork, moment, root)).outcome).toBe("kept");
  },
);

test("a fork of a shallow clone's linked work tree has its history", async () => {
  const origin = repository({ a: "1" });
  const top = tempDir();
  sh(origin, "echo 2 > a; git commit -qam second");
  sh(top, `git clone -q --depth 1 file://${origin} clone; cd clone; git worktree add -q --detach ../linked`);
  const here = machine();
  const fork = here.managed("fork");
  expect((await here.fill(fork, await here.snap(join(top, "linked")), join(top, "linked"))).notes).toEqual([]);
  expect(sh(fork, "git fsck; git log --format=%s; git status --short")).toBe("second");
});

test("a fork keeps its history when its managed parent is deleted", async () => {
  const here = machine();
  const parent = here.managed("parent");
  await here.fill(parent, null);
  sh(parent, "git init -q; echo 1 > a; git add a; git commit -qm first");
  const moment = await here.snap(parent);
  rmSync(parent, { recursive: true });
  await here.forget(parent);
  await here.collect({ checkpoints: [moment], before: Date.now() + 1 });
  expect(await here.fill(here.managed("fork"), moment, parent)).toEqual({
    outcome: "created",
    ignoredMissing: true,
    notes: [],
  });
  expect(sh(here.managed("fork"), "git fsck; git log --format=%s")).toBe("first");
});

test("a fork gets no history from outside its parent's directory, and says so", async () => {
  const other = repository({ "sub/a": "1" });
  const borrower = tempDir();
  sh(borrower, `git clone -q --shared ${other} .`);
  const here = machine();
  for (const [name, source] of Object.entries({ borrower, below: join(other, "sub") })) {
    const { notes } = await here.fill(here.managed(name), await here.snap(source), source);
    expect(notes).toEqual([expect.stringContaining("history did not come along")]);
    expect(existsSync(join(here.managed(name), ".git"))).toBe(false);
  }
});

test("a session moves between machines with its files and history", async () => {
  const blobs = sharedBlobs();
  const [one, two] = [machine({ blobs }), machine({ blobs })];
  const [first, second] = [one.managed("s"), two.managed("s")];
  await one.fill(first, null);
  sh(first, "git init -q -b main; echo 1 > a; echo 1 > b; git add -A; git commit -qm first");
  const start = await one.snap(first);
  expect(await one.snap(first, start)).toEqual(start);

  expect(await two.fill(second, start)).toEqual({ outcome: "created", ignoredMissing: true, notes: [] });
  sh(second, "git checkout -qb next; git rm -q b; git commit -qm second; echo 2 > a");
  const moved = await two.snap(second, start);
  expect(await one.isFilled(first, moved)).toBe(false);
  expect(await one.fill(first, moved)).toEqual({ outcome: "updated", ignoredMissing: true, notes: [] });
  expect(filesOf(first)).toEqual({ a: "2\n" });
  expect(sh(first, "git fsck; git log --format=%s; git branch --show-current; git status --short")).toBe(
    "second\nfirst\nnext\n M a",
  );

  // A snapshot that the log never got leaves the files ahead, and they stay. A rewind elsewhere takes them back.
  expect((await two.fill(second, start)).outcome).toBe("kept");
  await one.restore(first, start);
  expect((await two.fill(second, start)).outcome).toBe("updated");
  expect(filesOf(second)).toEqual({ a: "1\n", b: "1\n" });
});

test("uploads are incremental, stay few, and `blobsOf` lists all that another machine needs", async () => {
  const blobs = sharedBlobs();
  const here = machine({ blobs });
  const root = tempDir();
  sh(root, "head -c 300000 /dev/urandom > large");
  let latest = await here.snap(root);
  for (let step = 0; step < 34; step++) latest = await here.snap(put(root, { count: `${step}` }), latest);
  const needed = await here.blobsOf(latest);
  let large = 0;
  for await (const { id, bytes } of blobs.list()) {
    if (bytes > 100_000) large++;
    if (!needed.includes(id)) await blobs.remove(id);
  }
  expect([large, needed.length]).toEqual([1, 5]);
  const there = machine({ blobs });
  await there.fill(there.managed("s"), latest);
  expect(filesOf(there.managed("s"))).toEqual(filesOf(root));
});

test("a fill that fails leaves no directory", async () => {
  const blobs = sharedBlobs();
  const here = machine({ blobs });
  const snapshot = await here.snap(put(tempDir(), { a: "1" }));
  await blobs.remove((await here.blobsOf(snapshot))[1]!);
  const there = machine({ blobs });
  await expect(there.fill(there.managed("s"), snapshot)).rejects.toMatchObject({ code: "not_found" });
  expect(readdirSync(there.managed(""))).toEqual([]);
});

test.each([
  "echo 2 > a/b/file",
  "rm a/b/file",
  "echo new > a/empty/file",
  "rmdir a/empty",
  "rm a/b/file; mkdir a/b/file",
  "rm -r a/b; echo 1 > a/b",
  "chmod +x a/b/file",
  "chmod 644 private",
])("a fork's first snapshot, which trusts what the fill wrote, sees `%s`", async (change) => {
  const root = put(tempDir(), { "a/b/file": "1\n", "same/file": "1", private: "1" });
  sh(root, "mkdir a/empty; chmod 600 private; ln -s file same/link");
  const here = machine();
  const start = await here.snap(root);
  const fork = here.managed("fork");
  await here.fill(fork, start, root);
  for (const folder of [root, fork]) sh(folder, change);
  const { files } = await here.snap(fork, start);
  expect(files).not.toBe(start.files);
  expect(files).toBe((await machine().snap(root)).files);
});

test("forks copy the history's first pack, and get no commit that does not lead to theirs", async () => {
  const root = repository({ a: "1" });
  const here = machine();
  const first = await here.snap(root);
  sh(root, "echo 2 > a; git commit -qam second");
  const second = await here.snap(root, first);
  sh(root, "echo 3 > a; git commit -qam third");
  const third = await here.snap(root, second);
  const history = join(here.home, "snapshots", "stores", first.store, "history-40");
  const packsOf = (gitDir: string) =>
    readdirSync(join(gitDir, "objects", "pack")).filter((name) => name.endsWith(".pack"));
  const forkAt = async (name: string, moment: typeof first) => {
    const fork = here.managed(name);
    expect((await here.fill(fork, moment, root)).notes).toEqual([]);
    const stored = sh(fork, "git fsck; git cat-file --batch-all-objects --batch-check | grep -c commit");
    return { stored: Number(stored), log: sh(fork, "git log --format=%s"), packs: packsOf(join(fork, ".git")) };
  };

  const same = await forkAt("same", second);
  expect(same).toEqual({ stored: 2, log: "second\nfirst", packs: packsOf(history) });
  expect(statSync(join(history, "objects", "pack", same.packs[0]!)).nlink).toBe(1);
  expect(await forkAt("later", third)).toMatchObject({ stored: 3, packs: expect.arrayContaining(same.packs) });
  expect(await forkAt("earlier", first)).toMatchObject({ stored: 1, log: "first" });
  await here.collect({ checkpoints: [second, third], before: Date.now() + 1 });
  expect(await forkAt("collected", second)).toMatchObject({ stored: 2, log: "second\nfirst" });
});
