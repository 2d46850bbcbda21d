import { expect, test } from "vitest";
import { BUILTIN_TOOLS, displayOf } from "../tools/builtin.js";
import { displayCall } from "./tool-display.js";

test.each([
  ["shell", { command: "ls", timeoutMs: 5 }, { command: "ls" }, { timeoutMs: 5 }],
  ["shell", { command: ["ls"] }, { command: undefined }, { command: ["ls"] }],
  ["write", { path: "a", content: "" }, { file: "a", change: { newText: "" } }, { path: "a" }],
  ["edit", { path: "a", oldText: "x", newText: "y" }, { change: { oldText: "x", newText: "y" } }, { path: "a" }],
  ["edit", { path: "a", newText: "y" }, { change: undefined }, { path: "a", newText: "y" }],
  [
    "edit",
    {
      path: "a",
      edits: [
        { oldText: "x", newText: "y" },
        { oldText: "1", newText: "2" },
      ],
    },
    { change: { oldText: "x\n⋮\n1", newText: "y\n⋮\n2" } },
    { path: "a" },
  ],
  ["edit", { edits: [{ oldText: "x", newText: "y", replaceAll: true }] }, {}, { edits: [expect.anything()] }],
  ["mcp__a__b", { path: "a", command: "ls" }, { file: undefined }, { path: "a", command: "ls" }],
])("%s %j shows every argument, in its role or among the rest", (name, args, roles, rest) => {
  expect(displayOf(name, args)).toMatchObject(roles);
  expect(displayOf(name, args).rest).toEqual(rest);
});

test("a role may be played by an argument of any name", () => {
  const shown = displayCall({ roles: { command: "script", subject: "title" } }, { script: "ls", title: "Look" });
  expect(shown).toEqual({ command: "ls", subject: "Look", rest: { title: "Look" } });
});

test.each(BUILTIN_TOOLS)("the roles of $name are arguments that it has", ({ display, parameters }) => {
  expect(Object.keys(parameters.properties)).toEqual(expect.arrayContaining(Object.values(display?.roles ?? {})));
});
