import { execFile } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { type Line, line } from "../../bench/line.js";
import { publish } from "../../bench/publish.js";
import { sample } from "../support/sizes.js";
import { tempDir } from "../support/temp.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const run = (program: string, ...args: string[]) => promisify(execFile)(program, args, { cwd: ROOT });

it("compiles, measures at tiny sizes, and writes what it measured into the manual", async () => {
  await run("node_modules/.bin/tsc", "-p", "bench");
  const names = sample(["turn", "wake", "disk", "concurrent", "start"], (name) => name === "turn");
  const options = ["--size", "tiny", "--json", "--cache", tempDir()];
  const report = JSON.parse((await run(process.execPath, "bench/dist/main.js", ...names, ...options)).stdout);
  expect(Object.keys(report.rows)).toEqual(names);
  const firstLines = Object.values<Line[]>(report.rows).map((lines) => lines[0]!);
  for (const { label, values } of firstLines)
    expect(Math.min(values.perdure!, values.floor!), label).toBeGreaterThan(0);

  const docs = tempDir();
  mkdirSync(join(docs, "images"));
  copyFileSync(join(ROOT, "docs", "performance.md"), join(docs, "performance.md"));
  publish(report, docs);
  const page = readFileSync(join(docs, "performance.md"), "utf8");
  for (const { label } of firstLines) expect(page).toContain(`| ${label}`);
  expect(readFileSync(join(docs, "images", "performance.svg"), "utf8").match(/<rect class="ours"/g)).toHaveLength(
    names.filter((name) => name !== "start").length,
  );
});

it("holds a figure to the best peer, and gives no verdict without one", () => {
  const values = { perdure: 2, pi: 4, langgraph: 8, floor: 1 };
  const of = "the best peer";
  expect(line("", "ms", values, { of, limit: 1 / 3 })).toMatchObject({ ratio: 0.5, met: false });
  expect(line("", "/s", values, { of, limit: 0.25, atLeast: true })).toMatchObject({ ratio: 0.25, met: true });
  expect(line("", "ms", { perdure: 2, floor: 1 }, { of, limit: 3 })).toMatchObject({ ratio: null, met: null });
});
