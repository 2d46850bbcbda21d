import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

test("context, input and output are typed from end to end", () => {
  const [tsc, project] = ["../../node_modules/.bin/tsc", "."].map((path) =>
    fileURLToPath(new URL(path, import.meta.url)),
  );
  const { stdout, status } = spawnSync(tsc!, ["-p", project!], { encoding: "utf8" });
  expect([stdout, status]).toEqual(["", 0]);
});
