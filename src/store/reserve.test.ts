import { statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../../test/support/temp.js";
import { databasePath } from "./home.js";
import { Reserve } from "./reserve.js";

test("the reserve grows with the database, from half a megabyte to two, and never shrinks", () => {
  const home = tempDir();
  const reserve = new Reserve(home);
  writeFileSync(databasePath(home), "");
  const sizes = [0, 8, 100, 0].map((megabytes) => {
    truncateSync(databasePath(home), megabytes << 20);
    reserve.fill();
    return statSync(join(home, "reserve")).size / 2 ** 20;
  });
  expect(sizes).toEqual([0.5, 1, 2, 2]);
});
