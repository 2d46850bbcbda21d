import { expect, test } from "vitest";
import { decodeInSlices, encodeInSlices } from "../../base/slices.js";
import { createMasker } from "../../session/format/mask.js";
import { maskLong } from "./mask-long.js";

const VALUE = "correct\nhorse battery";
const masker = createMasker([VALUE]);
const mask = (text: string) => masker(text.toWellFormed());
const PEM = `-----BEGIN ${"PRIVATE"} KEY-----\n${`${"A".repeat(64)}\n`.repeat(50)}-----END PRIVATE KEY-----`;

test.each([
  ["a value", VALUE],
  ["a key", `ghp_${"a".repeat(36)}`],
  ["a private key", PEM],
  ["a surrogate pair", "abcd🚀"],
])("masks a long text in slices as it would whole, with %s across the cut", async (_, secret) => {
  const text = `${" ".repeat(2 ** 20 - 5)}${secret}${" ".repeat(400_000)}`;
  let longest = 0;
  const masked = await maskLong(text, (slice) => {
    longest = Math.max(longest, slice.length);
    return mask(slice);
  });
  expect(masked.trim()).toBe(mask(secret));
  expect(masked.length).toBe(mask(text).length);
  expect(longest).toBeLessThan(text.length);
});

test("encodes and decodes characters that lie across slices", async () => {
  const text = `x${"🚀".repeat(200_000)}`;
  const bytes = await encodeInSlices(text);
  expect(bytes.equals(Buffer.from(text))).toBe(true);
  expect((await decodeInSlices(bytes)) === text).toBe(true);
});
