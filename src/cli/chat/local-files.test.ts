import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../../../test/support/temp.js";
import { mentionedHere, mentionsFor } from "./local-files.js";

test("a paste becomes mentions only if it is nothing but files' paths, however the terminal quotes them", () => {
  const at = tempDir();
  for (const name of ["a b.png", "c.txt"]) writeFileSync(join(at, name), "");
  for (const pasted of [`${at}/a b.png\n`, `'${at}/a b.png' `, `${at}/a\\ b.png`, `file://${at}/a%20b.png`]) {
    expect(mentionsFor(pasted, "/"), pasted).toBe(`@"${at}/a b.png" `);
  }
  expect(mentionsFor("c.txt 'a b.png'", at)).toBe('@c.txt @"a b.png" ');
  for (const pasted of [at, "see c.txt", "gone.txt", "a\0.txt", "file://host/x"])
    expect(mentionsFor(pasted, at)).toBeUndefined();
  expect(mentionedHere(`@c.txt @${at}/c.txt, and @${at}/gone`, at)).toEqual([`${at}/c.txt`]);
});
