import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { blocksOf } from "./pages.js";
import { createReader } from "./reader.js";

test("the README's tour does what it says, with no key, and with the gateway still running", async () => {
  const reader = await createReader({ withModel: false });
  await reader.serve();
  const tour = blocksOf("README.md", "sh")
    .map(({ text }) => text)
    .join("\n");
  const output = await reader.run(tour);
  expect(output).toMatch(/tour\/src\ndraft\nfirst\nsecond\n(?!second)/);
  expect(output).toContain(" first\n second\n+third\n");
  expect(readFileSync(join(reader.cwd, "../tour/src/notes.txt"), "utf8")).toBe("first\n");
  expect(output).toMatch(/outcome is unknown[\s\S]*src\/notes\.txt/);

  const { messages } = JSON.parse(await reader.run("PERDURE_HOME=~/.perdure-tour perdure show other --json"));
  const firstAnswer = messages.find(({ role, calls }) => role === "assistant" && !calls?.length);
  expect(tour).toContain(`entry ${firstAnswer.seq}, the first answer`);
  expect(tour).toContain(`perdure rewind tour ${firstAnswer.seq}\n`);
});
