import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { openRuntime } from "../../src/index.js";
import { scriptedModel } from "../../src/testing/index.js";
import { tempDir } from "../support/temp.js";
import { SMALL } from "./support.js";

test("a program's session never goes to a hosted agent that merely is installed", async ({ onTestFinished }) => {
  vi.stubEnv("PERDURE_HOSTED_AGENTS", JSON.stringify({ small: SMALL }));
  onTestFinished(() => void vi.unstubAllEnvs());
  const runtime = await openRuntime({ home: tempDir(), model: scriptedModel([{ text: "The program's own." }]) });
  onTestFinished(() => runtime.close());
  expect((await runtime.sessions().agents()).map(({ name }) => name)).toContain("small");
  expect((await runtime.session("one").ask("Who answers?")).text).toBe("The program's own.");
});

test("a preset is listed only where it is installed", async ({ onTestFinished }) => {
  const bin = tempDir();
  writeFileSync(join(bin, "gemini"), "#!/bin/sh\n", { mode: 0o755 });
  vi.stubEnv("PATH", bin);
  onTestFinished(() => void vi.unstubAllEnvs());
  const runtime = await openRuntime({ home: tempDir(), model: scriptedModel([]) });
  onTestFinished(() => runtime.close());
  expect((await runtime.sessions().agents()).map(({ name }) => name)).toEqual(["gemini"]);
});
