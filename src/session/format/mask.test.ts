import { expect, test } from "vitest";
import { createMasker, MASK } from "./mask.js";

const filler = (length) => "aB3".repeat(length).slice(0, length);

test("masks a value as text, JSON and URLs spell it", () => {
  const value = 'p@ss"word/1';
  const text = `${value} ${JSON.stringify(value)} ?p=${encodeURIComponent(value)}`;
  expect(createMasker([value])(text)).toBe(`${MASK} "${MASK}" ?p=${MASK}`);
});

test("leaves no part of values that overlap", () => {
  expect(createMasker(["abcdefgh", "efghijkl"])("<abcdefghijkl>")).toBe(`<${MASK}>`);
});

test.each([
  ...["ant", "proj", "svcacct", "admin", "or"].map((kind) => [`sk-${kind}-`, 60]),
  ...["sk-", "sk_live_", "rk_live_", "github_pat_", "glpat-", "xapp-1-", "npm_", "hf_", "gsk_"].map((at) => [at, 48]),
  ...[..."pousr"].map((kind) => [`gh${kind}_`, 36]),
  ...[..."abeprs"].map((kind) => [`xox${kind}-1`, 40]),
  ["AIza", 35],
])("masks the shape %s", (prefix, length) => {
  expect(createMasker([])(`key=${prefix}${filler(length)}\n`)).toBe(`key=${MASK}\n`);
});

test.each([
  ["", `pdr_${"0a".repeat(24)}`],
  ["", `AKIA${"B3".repeat(8)}`],
  ["", `ASIA${"B3".repeat(8)}`],
  ["123456789", `:AA${filler(33)}`],
])("masks %s%s", (kept, key) => {
  expect(createMasker([])(`key=${kept}${key}\n`)).toBe(`key=${kept}${MASK}\n`);
});

test("masks a private key whole", () => {
  const line = (edge) => `-----${edge} PRIVATE KEY-----`;
  expect(createMasker([])(`${line("BEGIN")}\n${filler(64)}\n${filler(20)}\n${line("END")}\nnext`)).toBe(
    `${MASK}\nnext`,
  );
});

test.each([
  "AKIAIOSFODNN7EXAMPLE",
  "sk-ant-your-key-goes-here-and-is-long",
  "the task-admin-permissions-and-settings-page module",
  "disk-or-network-failure-handling-notes.md",
  "0123456789abcdef0123456789abcdef01234567",
])("leaves %s alone", (text) => {
  expect(createMasker([])(text)).toBe(text);
});
