import { expect, test } from "vitest";
import { looksPasted } from "./keyboard.js";

test.each([
  ["one\rtwo\rthree", 10, false, true],
  ["one\r\ntwo\r\n", 1000, false, true],
  ["the rest of a long paste\r", 5, true, true],
  ["'/tmp/a b.png' ", 1000, false, true],
  ["\r", 5, true, false],
  ["a line\r", 1000, false, false],
  ["typed while busy\rand on", 40, false, false],
  ["a\r\x1b[A\rb\rc", 1000, false, false],
])("%j after %i ms, following a paste: %s, is a paste: %s", (text, quietMs, afterPaste, expected) => {
  expect(looksPasted(text, quietMs, afterPaste)).toBe(expected);
});
