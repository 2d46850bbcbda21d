import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../../test/support/temp.js";
import { toolBench, writeTree } from "../../test/support/tool-bench.js";
import { MASK } from "../session/format/mask.js";
import { Matcher } from "./files/matcher.js";

test("write makes directories, and read pages through every line within the room", async () => {
  const { call } = await toolBench({ room: 600 });
  const lines = Array.from({ length: 200 }, (_, index) => `line ${index + 1} 😀`);
  await call("write", { path: "a/b/c.txt", content: lines.join("\r\n") });
  const seen = [];
  for (let offset = 1; offset; ) {
    const { output } = await call("read", { path: "a/b/c.txt", offset, limit: null });
    expect(output.length).toBeLessThanOrEqual(600);
    seen.push(...output.split("\n").filter((line) => !line.startsWith("[")));
    offset = Number(/offset (\d+)/.exec(output)?.[1]);
  }
  expect(seen).toEqual(lines.map((line, index) => `${index + 1}\t${line}`));
});

test("read says what a path is when it is not text", async () => {
  const png = Buffer.from("\x89PNG\r\n\x1a\n\0\0\0\0", "latin1");
  const { call, root } = await toolBench({ files: { "d/pic": png, "d/bin": Buffer.alloc(9), "d/e/empty": "" } });
  execFileSync("mkfifo", [join(root, "pipe")]);
  const output = async (path) => (await call("read", { path })).output;
  expect((await call("read", { path: "d/pic" })).media).toEqual([{ name: "pic", mediaType: "image/png", bytes: png }]);
  expect(await output("d")).toBe("1\tbin\n2\te/\n3\tpic");
  expect(await output("d/bin")).toContain("binary file of 9 bytes");
  expect(await output("d/e/empty")).toBe("[Empty.]");
  expect(await output("pipe")).toBe("Can't read pipe: it is not a regular file.");
  expect(await output("gone")).toBe("Can't read gone: it does not exist.");
});

test("read reaches the end of a file too large to hold", async () => {
  const { call } = await toolBench({ files: { big: `${`${"é".repeat(500)}\n`.repeat(9000)}last` } });
  expect((await call("read", { path: "big", offset: 9000 })).output).toBe(`9000\t${"é".repeat(500)}\n9001\tlast`);
});

test("edit keeps the encoding, line ends and mode, and leaves nothing behind", async () => {
  const saved = (text) => Buffer.from(`\uFEFF${text}`, "utf16le");
  const { call, root } = await toolBench({ files: { a: saved("one\r\ntwo\r\nthree") } });
  chmodSync(join(root, "a"), 0o750);
  const { output } = await call("edit", { path: "a", oldText: "two\nthree", newText: "$&\n3\n4" });
  expect(output).toBe("Edited a at line 2.");
  expect(readFileSync(join(root, "a"))).toEqual(saved("one\r\n$&\r\n3\r\n4"));
  expect(statSync(join(root, "a")).mode & 0o777).toBe(0o750);
  expect(readdirSync(root)).toEqual(["a"]);
});

test("edit leaves alone the bytes that Windows-1252 lacks", async () => {
  const saved = (word) => Buffer.from(`\x81\x41 ${word} \x8D\xE9\x90\n`, "latin1");
  const { call, root } = await toolBench({ files: { a: saved("old") } });
  await call("edit", { path: "a", oldText: "old", newText: "newer" });
  expect(readFileSync(join(root, "a"))).toEqual(saved("newer"));
});

test.each([
  ["edit", { oldText: "x", newText: "y" }, "more than once, first at lines 1 and 3"],
  ["edit", { oldText: "\tcall(1)", newText: "y" }, "The closest text is:\n2\t  call(1)"],
  ["edit", { oldText: "call(1)", newText: MASK }, "stands for a secret"],
  ["write", { content: `KEY=${MASK}` }, "stands for a secret"],
])("%s %j changes nothing and says why", async (tool, args, why) => {
  const { call, root } = await toolBench({ files: { a: "x\n  call(1)\nx\n" } });
  expect(await call(tool, { path: "a", ...args })).toEqual({ isError: true, output: expect.stringContaining(why) });
  expect(readFileSync(join(root, "a"), "utf8")).toBe("x\n  call(1)\nx\n");
});

test("no file tool leaves the workspace or changes a protected path", async () => {
  const outside = writeTree(tempDir(), { secret: "marker" });
  const { call, root } = await toolBench({ files: { locked: "x" }, settings: { protectedPaths: ["locked"] } });
  symlinkSync(outside, join(root, "dir"));
  symlinkSync(join(outside, "secret"), join(root, "file"));
  symlinkSync(join(outside, "new"), join(root, "dangling"));
  for (const path of ["dir/secret", "file", "dangling", join(outside, "secret")]) {
    expect(await call("read", { path })).toMatchObject({ isError: true });
    expect(await call("grep", { path, pattern: "marker" })).toMatchObject({ isError: true });
    expect(await call("write", { path, content: "x" })).toMatchObject({ isError: true });
  }
  expect((await call("grep", { pattern: "marker" })).output).toContain("No matches");
  expect(await call("edit", { path: "locked", oldText: "x", newText: "y" })).toMatchObject({ isError: true });
  expect(readFileSync(join(outside, "secret"), "utf8")).toBe("marker");
  expect(existsSync(join(outside, "new"))).toBe(false);
});

test("grep and glob follow nested ignore rules, unless the ignored directory is named", async () => {
  const names = ["a.ts", "a.log", "dist/b.ts", "node_modules/c.ts", "src/d.ts", "src/keep.log"];
  const files = Object.fromEntries(names.map((name) => [name, "one\r\nNeedle\r\n"]));
  const { call } = await toolBench({
    files: { ...files, ".gitignore": "dist/\n*.log", "src/.gitignore": "!keep.log" },
  });
  const output = async (tool, args) => (await call(tool, args)).output.split("\n");
  expect(await output("glob", { pattern: "*.ts" })).toEqual(["a.ts", "src/d.ts"]);
  expect(await output("glob", { pattern: "./src/**/*.{ts,log}" })).toEqual(["src/d.ts", "src/keep.log"]);
  expect(await output("grep", { pattern: "(?i)needle$", glob: "*.log" })).toEqual(["src/keep.log:2:Needle"]);
  expect(await output("grep", { pattern: "Needle", path: "dist" })).toEqual(["dist/b.ts:2:Needle"]);
  expect(await call("grep", { pattern: "(" })).toMatchObject({ isError: true });
});

test("a pattern that backtracks for ever is stopped", async () => {
  const matcher = new Matcher(new AbortController().signal, 100);
  await expect(matcher.match(/(a+)+$/, [`${"a".repeat(60)}!`], 1)).rejects.toThrow("takes too long");
  await matcher.close();
});
