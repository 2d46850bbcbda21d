import { expect, test } from "vitest";
import { Backlog } from "../../src/project/backlog.js";
import { parseList } from "../../src/project/feature-list.js";
import { commitsUrlOf } from "../../src/project/git.js";
import { marked } from "../../src/project/mark.js";
import { violationsIn } from "../../src/project/tampering.js";

const listOf = (json: unknown) => parseList(Buffer.from(JSON.stringify(json)));
const backlogOf = (items: object[]) =>
  new Backlog(listOf(items.map((item) => ({ name: "x", ...item }))).features, new Map());

test.each([
  [[{ id: 7, description: "x", steps: ["s"], passes: false }], { passes: true }],
  [{ features: [{ id: 7, title: "x", acceptance: ["s"], status: "spec_ready" }] }, { status: "done" }],
  [
    { features: [{ id: 7, title: "x", verification: ["s"], status: "not_started", evidence: [] }] },
    { status: "passing" },
  ],
  [[{ id: 7, name: "x", steps: "s", own: { deep: 1 } }], { passes: true }],
])("%j is read, and marked in its own words", (json, change) => {
  const list = listOf(json);
  const [feature] = list.features;
  expect(feature).toMatchObject({ id: "7", description: "x", steps: ["s"], passes: false });
  expect(parseList(marked(list, feature!, true)).features).toMatchObject([
    { passes: true, item: { ...feature!.item, ...change } },
  ]);
});

test.each(["Done", " done. ", "ｄｏｎｅ", "PASSING"])("a status typed as %j passes", (status) => {
  expect(listOf([{ name: "x", status }]).features[0]!.passes).toBe(true);
});

test("marking keeps every other byte and the encoding, and updates cached totals", () => {
  const text = (passes: boolean) =>
    `\uFEFF{"features": [\r\n\t{"name": "é", "big": 12345678901234567890, "passes": ${passes}}\r\n],\r\n"metadata": {"total_features": 1, "passing": ${Number(passes)}, "failing": ${Number(!passes)}}}`;
  for (const encoding of ["utf8", "utf16le"] as const) {
    const list = parseList(Buffer.from(text(false), encoding));
    expect(marked(list, list.features[0]!, true)).toEqual(Buffer.from(text(true), encoding));
  }
});

test.each([
  ["", "line 1: the file is empty"],
  ["[]", "line 1: the list is empty"],
  ['{"tasks": []}', "line 1: it must hold an array"],
  ['[\r\n{"name": "a"}\r\n{"name": "b"}]', "line 3: this is not valid JSON (comma expected)"],
  ['[\n{"name": "a",\n"passes": "yes"}]', 'line 3: "passes" of feature 1 must be true or false'],
  ['[{"name": "a"},\nnull]', "line 2: feature 2 must be an object"],
  ['[{"id": 1, "name": "a"},\n{"id": "1", "name": "b"}]', "line 2: an earlier feature has the id 1 too"],
  ['[{"id": 1}]', 'feature 1 needs a "description"'],
  ["[".repeat(200_000), "nested too deeply"],
])("a bad list is refused with its line (%#)", (text, message) => {
  expect(() => parseList(Buffer.from(text))).toThrow(message);
});

test("features are taken by priority, then position, once what they depend on passes", () => {
  const backlog = backlogOf([
    { id: "plain" },
    { id: "low", priority: "Low" },
    { id: "one", priority: 1 },
    { id: "waits", priority: 0, dependsOn: ["low"] },
    { id: "free", priority: "P1", dependsOn: ["done"] },
    { id: "done", passes: true },
    { id: "loop", dependsOn: ["loop"] },
    { id: "lost", dependsOn: ["nothing"] },
  ]);
  expect(backlog.ready().map(({ id }) => id)).toEqual(["one", "free", "low", "plain"]);
  expect(["waits", "loop", "lost"].map((id) => backlog.obstacleTo(backlog.get(id)!))).toEqual([
    undefined,
    "Its dependencies lead back to itself.",
    "It depends on nothing, which is not in the list.",
  ]);
});

test("the program that a check runs may change, and a shared test file may only grow", () => {
  const backlog = backlogOf([
    { id: "old", verify: "node app.js && pytest ./tests/test_app.py::old", passes: true },
    { id: "new", verify: "pytest tests/test_app.py::new" },
    { id: "other", verify: "sh tests/other.sh" },
  ]);
  const isUndone = (path: string, onlyGrew: boolean, id: string) =>
    violationsIn([{ path, status: "modified", onlyGrew }], backlog, backlog.get(id)).length > 0;
  expect(isUndone("app.js", false, "new")).toBe(false);
  expect(isUndone("tests/test_app.py", true, "new")).toBe(false);
  expect(isUndone("tests/test_app.py", false, "new")).toBe(true);
  expect(isUndone("tests/test_app.py", true, "other")).toBe(true);
  // A test that the plan came with is protected before its feature passes, from that feature's own agent too.
  for (const id of ["other", "new"])
    for (const onlyGrew of [true, false]) expect(isUndone("tests/other.sh", onlyGrew, id)).toBe(true);
});

test.each([
  ["git@example.com:team/app.git", "https://example.com/team/app/commit/"],
  ["https://example.com/9lives/app", "https://example.com/9lives/app/commit/"],
  ["ssh://git@example.com:2222/team/app.git", "https://example.com/team/app/commit/"],
  ["/srv/app.git", null],
  ["app.git/x", null],
  ["javascript:alert(1)", null],
])("the commits of %s are at %s", (origin, url) => {
  expect(commitsUrlOf(origin)).toBe(url);
});
