import { readdirSync, readFileSync, realpathSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { filesOf, machine, put, repository, sh } from "../../../test/support/snapshots.js";
import { loadStamps } from "./saved-stamps.js";
import { type Context, Store } from "./store.js";

/** A snapshot whose stamps were saved, which takes a large file and times that are old enough to trust. */
async function saved() {
  const root = repository({ ".gitignore": "*.log\n", large: "x".repeat(300_000), "é/file": "1", "mixed/file": "1" });
  put(root, { "a/b/file": "1\n", "a/.gitignore": "none\n", "mixed/out.log": "1", "nested/file": "1" });
  sh(root, "mkdir a/empty; ln -s file a/b/link; git init -q nested");
  await setTimeout(50);
  const here = machine();
  const start = await here.snap(root);
  const store = new Store({ settings: { home: here.home } } as Context, start.store);
  return { root, here, start, store };
}

test("a folder is spared a listing only if the snapshot has all that it holds", async () => {
  const { root, store } = await saved();
  const stamps = await loadStamps(store, store.epoch()!, realpathSync(root));
  const spared = ["", "a", "a/b", "a/empty", "mixed", "nested"].filter((path) => stamps?.folderAt(path)?.stamp);
  expect(spared).toEqual(["a", "a/b", "a/empty"]);
});

test.each([
  "true",
  "echo 2 > a/b/file",
  "echo 2 > é/file",
  "mv a/b/file a/b/other",
  "rm a/b/file",
  "echo new > a/empty/file",
  "rm a/b/file; mkdir a/b/file",
  "mv a/b a/c; mv mixed a/b",
  "chmod 700 a/b",
  "echo file > a/.gitignore",
  ": > .gitignore",
  "git add -f mixed/out.log",
  "echo file > nested/.git/info/exclude",
])("a new process, which trusts the saved folders, takes the same snapshot after `%s`", async (change) => {
  const { root, here, start } = await saved();
  sh(root, change);
  const { files } = await machine({ home: here.home }).snap(root, start);
  expect(files === start.files).toBe(change === "true");
  expect(files).toBe((await machine().snap(root)).files);
});

test("stamps that are cut short, or from an earlier version, are passed over", async () => {
  const { root, here, start, store } = await saved();
  const path = join(store.path, readdirSync(store.path).find((name) => name.startsWith("stamps-"))!);
  const whole = readFileSync(path);
  truncateSync(path, statSync(path).size - 10);
  expect(await machine({ home: here.home }).snap(root, start)).toEqual(start);
  writeFileSync(path, `${store.epoch()}\0\0${start.files} \0\0`);
  expect(await machine({ home: here.home }).snap(root, start)).toEqual(start);
  expect(readFileSync(path).length).toBe(whole.length);
});

test("a fork gets an ignored file that came into a saved folder later", async () => {
  const { root, here, start } = await saved();
  put(root, { "a/b/new.log": "1" });
  await here.fill(here.managed("fork"), start, root);
  expect(filesOf(here.managed("fork"))).toEqual(filesOf(root));
  expect(await here.snap(here.managed("fork"), start)).toEqual(start);
});
