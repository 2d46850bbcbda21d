import { expect, test } from "vitest";
import { decodeText, encodeText, formatOf, isBinary } from "./text-file.js";

const text = "A “café” costs 3 € in most places.\r\n";
const utf16 = (value) => Buffer.from(value, "utf16le");

test.each([
  ["UTF-8", Buffer.from(text)],
  ["UTF-8 with a mark", Buffer.from(`\uFEFF${text}`)],
  ["UTF-16", utf16(`\uFEFF${text}`)],
  ["UTF-16, big end first", utf16(`\uFEFF${text}`).swap16()],
  ["UTF-16 without a mark", utf16(text)],
  ["Windows-1252", Buffer.from("A \x93caf\xE9\x94 costs 3 \x80 in most places.\r\n", "latin1")],
])("reads %s and writes it back the same", (_name, bytes) => {
  expect(isBinary(bytes)).toBe(false);
  expect(decodeText(bytes)).toBe(text);
  expect(encodeText(text, formatOf(bytes))).toEqual(bytes);
});

test.each(["Grüße\n", "café = 1\n", "# 日本語のメモ\n", "Привет\n", "done ✅\n", "naïve — “so”\n"])(
  "%j stays UTF-8 beside any stray byte",
  (whole) => {
    for (let stray = 0x80; stray <= 0xff; stray++) {
      const bytes = Buffer.concat([Buffer.from(`${whole}x`), Buffer.of(stray), Buffer.from("y\n")]);
      expect(decodeText(bytes), stray.toString(16)).toBe(`${whole}x\uFFFDy\n`);
    }
  },
);

test.each([
  ["windows-1252", "Ein „Gruß“ an alle.\n"],
  ["windows-1252", "The “CAFÉ” is open.\n"],
  ["windows-1252", "Un «\u00a0café\u00a0» noir.\n"],
  ["gb18030", "这是一个中文文件，用来测试编码。\n"],
  ["cp932", "これは日本語のファイルです。\n"],
])("%s that holds UTF-8 by chance is not taken for it: %j", (encoding, whole) => {
  expect(decodeText(encodeText(whole, { encoding, bom: false })!)).toBe(whole);
});

test("tells what is not text, and what an encoding can't hold", () => {
  expect(isBinary(Buffer.from([0x7f, 0x45, 0x4c, 0x46, 2, 1, 0, 0]))).toBe(true);
  expect(encodeText("日本", { encoding: "windows-1252", bom: false })).toBeUndefined();
});
