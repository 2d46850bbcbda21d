import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { missing } from "../../test/support/programs.js";
import { testRuntime } from "../../test/support/runtime.js";
import { tempDir } from "../../test/support/temp.js";
import { toolBench, writeTree } from "../../test/support/tool-bench.js";

const pair = (oldText, newText, replaceAll?) => ({ oldText, newText, replaceAll });

test("edits are made in order, all or none, and replaceAll takes every place", async () => {
  const { call, root } = await toolBench({ files: { a: "one x\r\ntwo x\r\nxxx" } });
  const text = () => readFileSync(join(root, "a"), "utf8");
  expect((await call("edit", { path: "a", edits: [pair("one", "1"), pair("x", "y")] })).output).toMatch(
    /edit 2 of 2 failed, so none was made.*or set replaceAll/,
  );
  expect(text()).toBe("one x\r\ntwo x\r\nxxx");
  const edits = [pair("one", "1", null), pair("1 x", "1\n$&"), pair("xx", "y", true)];
  expect((await call("edit", { path: "a", oldText: "", newText: "", edits })).output).toBe(
    "Edited a in 3 places, at lines 1, 4.",
  );
  expect((await call("edit", { path: "a", ...pair("x", "x\nx", true) })).output).toContain(
    "in 2 places, at lines 3, 4",
  );
  expect(text()).toBe("1\r\n$&\r\ntwo x\r\nx\r\nyx\r\nx");
  for (const args of [{}, { oldText: "1" }, pair("", "y"), { edits: [] }, { ...pair("1", "2"), edits }])
    expect(() => call("edit", { path: "a", ...args })).toThrow();
});

test("the bytes between two replacements stay as they were, though they are not text", async () => {
  const saved = (word) => Buffer.concat([Buffer.from(`é€ü ${word} `), Buffer.from([0xff]), Buffer.from(` ñé ${word}`)]);
  const { call, root } = await toolBench({ files: { a: saved("old") } });
  await call("edit", { path: "a", ...pair("old", "newer", true) });
  expect(readFileSync(join(root, "a"))).toEqual(saved("newer"));
});

test("a text that nearly matches is quoted", async () => {
  const a =
    "{\nconst title = say(“Hello,  world”); // greet\nlet total = price\u00a0* amount;\n}\nreturn computeTotal(items, rate);\n";
  const { call } = await toolBench({ files: { a } });
  for (const [oldText, hint] of [
    ['say("Hello, world")', "The file has “ (U+201C), ” (U+201D). The closest text is:\n2\tconst title"],
    ["price * amount", "(U+00A0). The closest text is:\n3\t"],
    ["\nreturn computeTotals(item, rate);", "is:\n5\treturn"],
    ["}\nreturn ComputeTotal(rate, items)", "is:\n4\t}\n5\t"],
    ["something else entirely", "Nothing there is close"],
  ])
    expect((await call("edit", { path: "a", oldText, newText: "y" })).output).toContain(hint);
});

test("a name that nearly matches is suggested", async () => {
  const names = ["src/user-card.tsx", "src/util/parse.ts", "README.md", "shot 9\u202fAM.txt", "café.txt"];
  const { call } = await toolBench({ files: Object.fromEntries(names.map((name) => [name, "x"])) });
  for (const [tool, args, meant] of [
    ["read", { path: "src/UserCard.tsx" }, names[0]],
    ["read", { path: "src/user-card.jsx" }, names[0]],
    ["edit", { path: "parse.ts", ...pair("x", "y") }, names[1]],
    ["read", { path: "src/util/prase.ts" }, names[1]],
    ["read", { path: "readme" }, names[2]],
    ["read", { path: "shot 9 AM.txt" }, names[3]],
    ["read", { path: "café.txt".normalize("NFD") }, names[4]],
    ["grep", { path: "src/utils", pattern: "x" }, "src/util"],
  ])
    expect((await call(tool, args)).output).toContain(`does not exist. Did you mean ${meant}?`);
});

test("glob finds a file whatever characters its folders have, and patterns keep their meaning", async () => {
  const odd = [
    "(auth)",
    "[id]",
    "[...slug]",
    "[[...all]]",
    "(.)photo",
    "@modal",
    "{x,y}",
    "!a",
    "c++ (old)",
    "a|b",
    '$"q"',
  ];
  const names = [...odd, "auth", "i", "x"].map((folder) => `app/${folder}/page.tsx`);
  const { call } = await toolBench({ files: Object.fromEntries(names.map((name) => [name, "x"])) });
  const found = async (pattern) => (await call("glob", { pattern })).output.split("\n");
  for (const folder of odd) expect(await found(`app/${folder}/*.tsx`)).toEqual([`app/${folder}/page.tsx`]);
  for (const pattern of ["**/(au*)/*", "app/\\(auth\\)/*", "app/{(auth),(shop)}/[op]age.tsx"])
    expect(await found(pattern), pattern).toEqual([names[0]]);
  for (const pattern of ["app/(i|x)/*", "app/@(i|x)/*", "app/[ix]/*", "app/{i,x}/*"])
    expect(await found(pattern), pattern).toEqual(names.slice(-2));
});

test("grep gives each line of context once, and parts the groups", async () => {
  const { call } = await toolBench({ files: { a: "hit\n2\nhit\n4\n5\n6\nhit\n", b: "1\nhit" } });
  expect((await call("grep", { pattern: "hit", context: 1 })).output).toBe(
    "a:1:hit\na-2-2\na:3:hit\na-4-4\n--\na-6-6\na:7:hit\n--\nb-1-1\nb:2:hit",
  );
});

test("after cd, a result says where a relative path led", async () => {
  const { call, root } = await toolBench({ files: { "app/main.js": "x" } });
  await call("shell", { command: "cd app" });
  expect((await call("write", { path: "index.js", content: "x" })).output).toContain(
    `That is ${root}/index.js: paths start at the workspace's root, though the shell is in ${root}/app.`,
  );
  expect((await call("read", { path: "main.js" })).output).toContain("Did you mean app/main.js?");
  expect((await call("write", { path: `${root}/b.js`, content: "x" })).output).not.toContain("That is");
});

describe.skipIf(missing("bwrap"))("with bubblewrap", () => {
  test("file tools see the session's own /tmp and home, and none of the person's", async () => {
    const user = writeTree(tempDir(), { mine: "marker" });
    const { call, root } = await toolBench({ settings: { sandbox: "bubblewrap", env: { HOME: user } } });
    await call("shell", {
      command: `echo one > /tmp/x; echo two > ~/y; ln -s ${root}/../up /tmp/link; ln -s / /tmp/top`,
    });
    for (const [path, line] of [
      ["/tmp/x", "one"],
      ["~/y", "two"],
      ["$HOME/y", "two"],
      [`${user}/y`, "two"],
    ])
      expect((await call("read", { path })).output).toBe(`1\t${line}`);
    expect((await call("grep", { path: "/tmp/x", pattern: "one" })).output).toBe("/tmp/x:1:one");
    expect((await call("write", { path: "/tmp/z", content: "3" })).output).toContain("the sandbox's own");
    expect((await call("edit", { path: "/tmp/z", ...pair("3", "4") })).seen).toMatchObject([{ path: "/tmp/z" }]);
    expect((await call("shell", { command: "cat /tmp/z" })).output).toBe("4");
    for (const path of ["~/mine", "/tmp/link", `/tmp/top${user}/mine`, "/tmp/../control"])
      expect(await call("read", { path }), path).toMatchObject({ isError: true });
    for (const path of ["~/other-project/a", "../a"])
      expect((await call("write", { path, content: "x" })).output).toContain("outside the workspace");
  });
});

test("nobody is asked about a call that can't work, and several edits are shown as one diff", async () => {
  const runtime = await testRuntime(undefined, { settings: { approve: "ask" } });
  writeTree(runtime.cwd, { a: "x\nx\ny\n", locked: "x" });
  chmodSync(join(runtime.cwd, "locked"), 0o444);
  const id = await runtime.create();
  for (const [tool, args, why] of [
    ["edit", { path: "a", ...pair("x", "z") }, "more than once"],
    ["edit", { path: "gone", ...pair("x", "z") }, "does not exist"],
    ["edit", { path: "locked", ...pair("x", "z") }, "read-only"],
    ["write", { path: "locked", content: "z" }, "read-only"],
    ["write", { path: "a/b", content: "z" }, "is a file"],
    ["fetch", { url: "http://localhost:1/" }, "loopback"],
    ["fetch", { url: "http://[::1]:1/" }, "loopback"],
    ["fetch", { url: "no address" }, "not a full http"],
    ["job", { action: "start" }, "give a command"],
    ["job", { action: "stop", name: "web" }, "The jobs are: none"],
    ["schedule", { prompt: "Tea", every: "often" }, "often"],
    ["memory", { action: "remove", scope: "project", text: "no such" }, "0 lines"],
  ])
    expect(await runtime.use(id, tool, args), tool).toContain(why);
  await runtime.use(id, "edit", { path: "a", edits: [pair("x", "z", true), pair("y", "w")] });
  const [pending] = (await runtime.sessions.get(id)).pending;
  expect(pending.preview).toMatchObject({ covers: "edits", diff: expect.stringContaining("-y\n+z\n+z\n+w") });
  await runtime.sessions.settle(id, pending.id, { allow: true });
  await runtime.sessions.wait(id);
  expect(readFileSync(join(runtime.cwd, "a"), "utf8")).toBe("z\nz\nw\n");
});
