import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, read } from "../docs/pages.js";
import { createReader } from "../docs/reader.js";

/** A copy of `examples/` as it was released. It never changes. */
const RELEASED = "test/fixtures/examples/0.1.0";

/** What each one prints, run after run. */
const PRINTS: Record<string, RegExp[]> = {
  "fork.js": [/-draft\n\+final\n/],
  "refund.js": [/^Approving refund {"order":1017}\nDone: {"order":1017,"refunded":true,"reference":"\S+"}/m],
  "remember.js": [/^You said: Where did we leave off\?\nThe session holds 2 messages/m, /holds 4 messages/],
  "stream.js": [/^You said: Tell me a very short story\.\n/m],
};

/** A program that has not changed since the release is run once. test/serving drives examples/support. */
const PROGRAMS = new Map(
  ["examples", RELEASED].flatMap((folder) =>
    readdirSync(join(ROOT, folder))
      .filter((name) => name !== "support")
      .map((name) => [read(`${folder}/${name}`), `${folder}/${name}`] as const),
  ),
);

test.each([...PROGRAMS.values()])("%s runs against this build", async (path) => {
  const source = read(path);
  const reader = await createReader({ withModel: !source.includes("needs no key") });
  reader.write("example.mjs", source);
  expect(PRINTS).toHaveProperty([basename(path)]);
  for (const printed of PRINTS[basename(path)]!) expect(await reader.run("node example.mjs")).toMatch(printed);
});
