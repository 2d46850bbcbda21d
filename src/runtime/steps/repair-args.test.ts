import { expect, it } from "vitest";
import { repairArgs } from "./repair-args.js";

const item = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
const SCHEMA = {
  type: "object",
  properties: {
    oldText: { type: "string" },
    count: { type: "integer" },
    ratio: { anyOf: [{ type: "number" }, { type: "null" }] },
    either: { type: ["string", "number"] },
    all: { type: "boolean" },
    mode: { type: "string", enum: ["read_only", "fork"] },
    names: { type: "array", items: { type: "string" } },
    items: { type: "array", items: { $ref: "#/$defs/item" } },
    labels: { type: "object", additionalProperties: { type: "string" } },
    free: {},
  },
  $defs: { item },
};

it.each([
  [
    { count: "2", ratio: " 0.5", all: "False" },
    { count: 2, ratio: 0.5, all: false },
  ],
  [{ names: '["a", "b"]' }, { names: ["a", "b"] }],
  [{ names: "a" }, { names: ["a"] }],
  [{ items: '[{"n": "1"}]' }, { items: [{ n: 1 }] }],
  [{ items: { n: 1 } }, { items: [{ n: 1 }] }],
  [
    { old_text: "a", mode: "Read-Only" },
    { oldText: "a", mode: "read_only" },
  ],
  [{ count: null, ratio: null, unknown: null }, { ratio: null }],
  [{ count: 1, description: "Counts" }, { count: 1 }],
  [{ arguments: '{"count": "1"}' }, { count: 1 }],
])("takes %j for %j", (given, meant) => {
  expect(repairArgs(given, SCHEMA, true)).toEqual(meant);
});

it.each([
  { oldText: '{"a": 1}', either: "2", free: "[1]" },
  { count: "2.5" },
  { count: "010" },
  { count: "" },
  { count: "12345678901234567890" },
  { all: "yes" },
  { oldText: 1.1 },
  { names: "a, b" },
  { names: '["a", ' },
  { count: 1, cwd: "/tmp" },
  { oldText: "a", old_text: "b" },
  { OldText: "a", old_text: "b" },
  { labels: { description: "kept" } },
])("leaves %j as it is", (given) => {
  expect(repairArgs(given, SCHEMA, true)).toEqual(given);
});

it("keeps an unlisted name that the tool accepts", () => {
  expect(repairArgs({ description: "A bug" }, SCHEMA, false)).toEqual({ description: "A bug" });
});
