import { expect, test } from "vitest";
import { createMasker, MASK } from "../../session/format/mask.js";
import { lastLines } from "./call-progress.js";

const SECRET = "correct-horse-battery";
const shown = (text: string, isCut = false) => lastLines(text, isCut, [SECRET], createMasker([SECRET]));

test("the last lines are few, short and plain", () => {
  expect(shown(`${"old\n".repeat(50)}\x1b[31mred\x1b[0m\r\n10%\r90%`)).toBe(`${"old\n".repeat(8)}red\n90%`);
  expect(shown("x".repeat(5000))).toHaveLength(200);
});

test.each([
  SECRET,
  `ghp_${"Qw3".repeat(12)}`,
  `-----BEGIN PRIVATE KEY-----\n${"Qw3/".repeat(16)}\n${"Qw3/".repeat(16)}\n-----END PRIVATE KEY-----`,
])("no part of a secret shows while it is being written: %#", (secret) => {
  for (let end = 0; end <= secret.length; end++)
    expect(["key:", `key: ${MASK}`]).toContain(shown(`key: ${secret.slice(0, end)}`));
  expect(shown(`key: ${secret}\n.`)).toBe(`key: ${MASK}\n.`);
});

test("a secret that lost its start is not shown, however short masking makes the rest", () => {
  const key = `-----BEGIN PRIVATE KEY-----\n${`${"Qw3/".repeat(16)}\n`.repeat(120)}-----END PRIVATE KEY-----\n`;
  expect(shown(key.repeat(5).slice(-33_000), true)).not.toContain("Qw3");
});
