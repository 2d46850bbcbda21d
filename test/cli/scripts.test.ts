import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { tempDir } from "../support/temp.js";

const CHECK = fileURLToPath(new URL("../../scripts/check-imports.js", import.meta.url));

it("names each import that points up the layers", () => {
  const source = tempDir();
  mkdirSync(join(source, "store"));
  const imports = ['import "../session/a.js";', 'import type { B } from "../runtime/b.js";', 'import("../index.js");'];
  writeFileSync(join(source, "store", "x.ts"), imports.join("\n"));
  const { status, stderr } = spawnSync(process.execPath, [CHECK, source], { encoding: "utf8" });
  expect(status).toBe(1);
  expect(stderr.match(/(?<=imports )\S+(?=,)/g)).toEqual(["../runtime/b.js", "../index.js"]);
});

it("names a circle of imports, also one of types", () => {
  const source = tempDir();
  mkdirSync(join(source, "store"));
  writeFileSync(join(source, "store", "a.ts"), 'import type { B } from "./b.js";');
  writeFileSync(join(source, "store", "b.ts"), 'export type { A } from "./a.js";');
  const { status, stderr } = spawnSync(process.execPath, [CHECK, source], { encoding: "utf8" });
  expect(status).toBe(1);
  expect(stderr).toContain("A circle: store/a.ts → store/b.ts → store/a.ts");
});

it("keeps surfaces out of the runtime, apart from the files that open it", () => {
  const source = tempDir();
  for (const file of ["gateway/x.ts", "cli/x.ts", "cli/connect.ts"]) {
    mkdirSync(join(source, file, ".."), { recursive: true });
    writeFileSync(join(source, file), 'import type { A } from "../runtime/a.js";\nimport "../api/b.js";');
  }
  const { stderr } = spawnSync(process.execPath, [CHECK, source], { encoding: "utf8" });
  expect(stderr.match(/^\S+(?= imports .*a surface)/gm)?.sort()).toEqual(["src/cli/x.ts", "src/gateway/x.ts"]);
});
