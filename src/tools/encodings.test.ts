import { chmodSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { toolBench } from "../../test/support/tool-bench.js";

const encoded = (encoding) => (text) => iconv.encode(text, encoding);
/** Each ¤ becomes a byte that is no UTF-8. */
const stray = (text) => Buffer.from(Buffer.from(text).toString("latin1").replaceAll("\xC2\xA4", "\xE9"), "latin1");

test.each([
  ["utf-8", stray, "¤ café 😀 ¤old¤ naïve\n", "né 😁"],
  ["gbk", encoded("gbk"), "# 项目说明\nold 请始终使用中文回答。\n", "测试"],
  ["shift_jis", encoded("shift_jis"), "# 規約\r\nold コミットする前に表を確認。\r\n", "テスト"],
  ["windows-1252", encoded("cp1252"), "Größe old €\n", "Maß"],
  ["windows-1251", encoded("cp1251"), "Привет, old мир\n", "новый"],
])(
  "an edit of %s changes no other byte, and adds more than ASCII only when it is named",
  async (encoding, save, text, word) => {
    const { call, root } = await toolBench({ files: { a: save(text) } });
    const edit = (oldText, newText, more?) => call("edit", { path: "a", oldText, newText, ...more });
    await edit("old", "plain");
    expect((await edit("plain", word)).output).toContain("is a guess");
    expect(readFileSync(join(root, "a"))).toEqual(save(text.replace("old", "plain")));
    await edit("plain", word, { encoding });
    expect(readFileSync(join(root, "a"))).toEqual(save(text.replace("old", word)));
    expect((await call("read", { path: "a", encoding })).output).toContain(word);
  },
);

test.each([
  ["edit", Buffer.from("café old"), { oldText: "old", newText: "né", encoding: "latin1" }, "saved as utf-8, not"],
  ["edit", encoded("gbk")("请始终使用中文回答 old"), { oldText: "old", newText: "新", encoding: "utf8" }, "not utf-8"],
  [
    "edit",
    stray("café a¤b naïve"),
    { oldText: "a\uFFFDb", newText: "c\uFFFDd", encoding: "utf-8" },
    "could not be read",
  ],
  ["write", stray("café ¤ naïve"), { content: "café \uFFFD" }, "could not be read"],
  ["write", encoded("cp1252")("Größe"), { content: "日本" }, "can't hold"],
])("%s refuses what would damage the file (%#)", async (tool, bytes, args, why) => {
  const { call, root } = await toolBench({ files: { a: bytes } });
  expect(await call(tool, { path: "a", ...args })).toEqual({ isError: true, output: expect.stringContaining(why) });
  expect(readFileSync(join(root, "a"))).toEqual(bytes);
});

test.each([
  ["UTF-8 with a mark and CRLF", (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`)],
  ["UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
  ["Windows-1252", encoded("cp1252")],
])("write keeps %s, and the mode", async (_name, save) => {
  const { call, root } = await toolBench({ files: { a: save("Größe\nMaß\n") } });
  chmodSync(join(root, "a"), 0o600);
  await call("write", { path: "a", content: "café\nthé\n" });
  expect(readFileSync(join(root, "a"))).toEqual(save("café\nthé\n"));
  expect(statSync(join(root, "a")).mode & 0o777).toBe(0o600);
});

test("read takes the encoding of a file too large to hold, and names an unknown one", async () => {
  const line = encoded("cp1251")(`${"мир ".repeat(250)}\n`);
  const { call } = await toolBench({ files: { a: Buffer.concat([...Array(9000).fill(line), line.subarray(0, 3)]) } });
  expect((await call("read", { path: "a", offset: 9001, encoding: "cp1251" })).output).toBe("9001\tмир");
  expect(() => call("read", { path: "a", encoding: "klingon" })).toThrow("no known encoding");
});
