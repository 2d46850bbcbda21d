import { join } from "node:path";
import { expect, test } from "vitest";
import { filesOf, machine, put, sh } from "../../../test/support/snapshots.js";
import { tempDir } from "../../../test/support/temp.js";

const TEXT = "1\n2\n3\n4\n5\n6\n7\n";

/** Runs one script in a fork and another in its parent, then applies the fork. */
async function diverge(theirs: string, ours: string) {
  const root = put(tempDir(), { text: TEXT, binary: "a\0b", "dir/f": "f" });
  const here = machine({ home: join(root, ".perdure"), limits: { snapshotFileBytes: 100 } });
  const base = await here.snap(root);
  await here.fill(here.managed("fork"), base, root);
  sh(here.managed("fork"), theirs);
  sh(root, ours);
  const changed = await here.snap(here.managed("fork"), base);
  const files = () =>
    Object.fromEntries(Object.entries(filesOf(root)).filter(([path]) => !path.startsWith(".perdure")));
  return { before: files(), files, apply: () => here.apply(base, changed, root) };
}

test("changes to different lines and to the mode merge, and applying again changes nothing", async () => {
  const { apply, files } = await diverge(
    "sed -i s/1/one/ text; chmod +x text; rm -r dir; echo n > new",
    "sed -i s/7/seven/ text; echo m > dir/mine",
  );
  expect(await apply()).toEqual({ files: ["dir/f", "new", "text"], conflicts: [] });
  expect(files()).toEqual({
    text: "(runs) one\n2\n3\n4\n5\n6\nseven\n",
    binary: "a\0b",
    new: "n\n",
    dir: "(folder)",
    "dir/mine": "m\n",
  });
  expect(await apply()).toEqual({ files: [], conflicts: [] });
});

test.each([
  ["text", "sed -i s/1/a/ text", "sed -i s/1/b/ text"],
  ["text", "rm text", "echo 8 >> text"],
  ["binary", "echo a >> binary", "echo b >> binary"],
  ["new", "echo a > new", "echo new > .gitignore; echo b > new"],
  ["dir", "rm -r dir; echo a > dir", "echo b > dir/mine"],
  ["dir/new", "echo a > dir/new", "mv dir moved; ln -s moved dir"],
  [".mcp.json", "echo {} > .mcp.json", ""],
  ["deploy/key", "mkdir deploy; echo a > deploy/key", ""],
  [".perdure/config.json", "mkdir .perdure; echo {} > .perdure/config.json", ""],
])("a conflict names %s and changes nothing: %s", async (path, theirs, ours) => {
  const { apply, before, files } = await diverge(`echo clean > clean; ${theirs}`, ours);
  expect(await apply()).toEqual({ files: [], conflicts: [path] });
  expect(files()).toEqual(before);
});

test("a file that the fork began to ignore, or that grew too large there, is not deleted", async () => {
  const { apply } = await diverge("echo dir > .gitignore; seq 100 > text", "");
  expect(await apply()).toEqual({ files: [".gitignore"], conflicts: [] });
});

test("a diff counts lines across stores, and cuts a long patch", async () => {
  const here = machine();
  const from = await here.snap(put(tempDir(), { "é\tt": "1\n2\n", gone: "x\n" }));
  const to = await here.snap(put(tempDir(), { "é\tt": "1\nb\nc\n", image: "\0" }));
  expect(await here.diff(from, to)).toEqual({
    files: [
      { path: "gone", status: "deleted", additions: 0, deletions: 1, binary: false },
      { path: "image", status: "added", additions: 0, deletions: 0, binary: true },
      { path: "é\tt", status: "modified", additions: 2, deletions: 1, binary: false },
    ],
    patch: expect.stringContaining(" 1\n-2\n+b\n+c\n"),
    truncated: false,
  });
  const long = await here.diff(null, await here.snap(put(tempDir(), { long: "a line of text\n".repeat(100_000) })));
  expect(long).toMatchObject({ truncated: true, files: [{ additions: 100_000 }] });
  expect(long.patch.length).toBeLessThanOrEqual(1 << 20);
});

test("a view reads files and folders, and follows symlinks only inside", async () => {
  const root = put(tempDir(), { "dir/wide": Buffer.from("\ufeffé", "utf16le"), long: `a${"é".repeat(600_000)}` });
  sh(root, "ln -s dir link; ln -s ../x out; ln -s loop loop");
  const here = machine();
  const snapshot = await here.snap(root);
  expect(await here.view(snapshot, "link/wide")).toEqual({
    kind: "file",
    path: "dir/wide",
    bytes: 4,
    text: "é",
    truncated: false,
  });
  expect(await here.view(snapshot, "dir/")).toEqual({
    kind: "directory",
    path: "dir",
    entries: [{ name: "wide", kind: "file", bytes: 4 }],
  });
  expect(await here.view(snapshot, "long")).toMatchObject({ truncated: true, text: expect.stringMatching(/^aéé/) });
  expect(await here.view(null, "")).toEqual({ kind: "directory", path: "", entries: [] });
  for (const [path, code] of Object.entries({
    out: "forbidden",
    "dir/../..": "forbidden",
    loop: "not_found",
    none: "not_found",
  })) {
    await expect(here.view(snapshot, path)).rejects.toMatchObject({ code });
  }
});

test.each(["dir", "./dir/", "/dir/f", "ROOT/dir", "other/../dir", "**/F", "."])(
  "a change under the protected path %s is a conflict",
  async (typed) => {
    const root = put(tempDir(), { "dir/f": "f" });
    const here = machine({ protectedPaths: [typed.replace("ROOT", root), "!literal"] });
    const base = await here.snap(root);
    await here.fill(here.managed("fork"), base, root);
    sh(here.managed("fork"), "echo changed > dir/f; echo new > free");
    const { conflicts } = await here.apply(base, await here.snap(here.managed("fork"), base), root);
    expect(conflicts).toEqual(typed === "." ? ["dir/f", "free"] : ["dir/f"]);
  },
);
