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
  ["sk-ant-", 60],
  ["sk-", 48],
  ["ghp_", 36],
  ["xoxb-1", 40],
  ["AIza", 35],
])("masks the shape %s", (prefix, length) => {
  expect(createMasker([])(`key=${prefix}${filler(length)}\n`)).toBe(`key=${MASK}\n`);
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
