import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesOf, machine, put, repository, sh } from "../../../test/support/snapshots.js";
import { tempDir } from "../../../test/support/temp.js";
import { recordHandedKey } from "./handed-keys.js";

const KEY = "a-dummy/key+of-an-agent";

/** Every object in the home's stores, unpacked. */
function stored(home: string): string {
  const list = "git --git-dir=$(dirname $head) cat-file --batch-all-objects --batch";
  return sh(home, `for head in $(find snapshots -name HEAD); do ${list}; done`);
}

test("a file with a handed key enters no store, and no rewind or apply touches it", async () => {
  const root = put(tempDir(), { edited: "clean", near: KEY.slice(0, -1) });
  const here = machine();
  const first = await here.snap(root);
  await recordHandedKey(here.home, KEY);
  put(root, { edited: KEY, "logs/env": `KEY=${KEY}\n`, url: `?key=${encodeURIComponent(KEY)}`, plain: "" });
  sh(root, `ln -s ${KEY} link`);
  const { snapshot, notes } = await machine({ home: here.home }).take(root, first);
  expect(notes).toEqual([expect.stringMatching(/hosted agent's key: .*edited.*link.*logs\/env.*url/)]);
  expect(await here.take(root, first)).toEqual({ snapshot, notes });
  expect(stored(here.home)).not.toMatch(/of-an-agent/);
  expect(readdirSync(join(here.home, "handed-keys")).join()).not.toContain(Buffer.from("key").toString("hex"));

  const other = put(tempDir(), { edited: "clean" });
  expect(await here.apply(first, snapshot, other)).toEqual({ files: ["plain"], conflicts: [] });
  const { plain: _, ...others } = filesOf(root);
  expect(await here.restore(root, first)).toContainEqual(expect.stringMatching(/^Left as they are.*edited/));
  expect(filesOf(root)).toEqual(others);

  put(root, { "logs/env": "clean again" });
  expect(await here.view(await here.snap(root, first), "logs/env")).toMatchObject({ text: "clean again" });
  await here.restore(root, snapshot);
  expect(filesOf(root)["logs/env"]).toBe("clean again");
});

test("a file that was read before the key was handed over is read again", async () => {
  const root = put(tempDir(), { ".env": KEY, large: "x".repeat(300_000) });
  const here = machine();
  // A file has a stamp only once the clock has moved on from its last change.
  sh(root, "sleep 0.03");
  const first = await here.snap(root);
  await recordHandedKey(here.home, KEY);
  for (const each of [machine({ home: here.home }), here])
    expect((await each.take(root, first)).notes).toEqual([expect.stringContaining(".env")]);
});

test("a commit with a handed key enters no store or bundle, even once the file is gone", async () => {
  const root = repository({ a: "1" });
  const here = machine();
  await recordHandedKey(here.home, KEY);
  const notesOfExport = async () => (await here.exportPack([await here.snap(root)], root, join(tempDir(), "p"))).notes;
  expect(await notesOfExport()).toEqual([]);
  put(root, { debug: "x".repeat(65_400) + KEY });
  sh(root, "git add -A; git commit -qm oops; git rm -q debug; git commit -qm tidy");
  expect(await notesOfExport()).toEqual([expect.stringContaining("holds a hosted agent's key")]);
  expect(stored(here.home)).not.toContain(KEY);
});
