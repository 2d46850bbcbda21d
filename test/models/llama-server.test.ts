import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { createModels } from "../../src/model/models.js";
import { findProgram, missing } from "../support/programs.js";
import { testRuntime } from "../support/runtime.js";
import { writeTinyModel } from "../support/tiny-gguf.js";

const INSTALLED = ["/opt/perdure-llama/bin"];
const WINDOW = 4096;

describe.skipIf(missing("llama-server", INSTALLED))("llama.cpp's own server", () => {
  let directory: string;
  let server: ChildProcess;
  let compatibleBaseUrl: string;

  beforeAll(async () => {
    directory = mkdtempSync(join(tmpdir(), "perdure-llama-"));
    const file = join(directory, "tiny.gguf");
    writeTinyModel(file);
    const args = `--host 127.0.0.1 --port 0 --ctx-size ${WINDOW} --parallel 1 --threads 1 --offline`.split(" ");
    server = spawn(findProgram("llama-server", INSTALLED)!, ["--model", file, ...args], {
      stdio: ["ignore", "ignore", "pipe"],
    });
    compatibleBaseUrl = await new Promise((resolve, reject) => {
      let log = "";
      server.on("exit", () => reject(new Error(log)));
      server.stderr!.on("data", (bytes) => {
        log += bytes;
        const url = /server is listening on (\S+)\s/.exec(log)?.[1];
        if (url) resolve(`${url}/v1`);
      });
    });
  });

  afterAll(async () => {
    if (server.kill("SIGKILL")) await once(server, "exit");
    rmSync(directory, { recursive: true });
  });

  async function talk(contextWindow: number | undefined) {
    // The server may close a connection just as it is reused, and that retry would count among the failures.
    const httpHeaders = { [new URL(compatibleBaseUrl).origin]: { connection: "close" } };
    const runtime = await testRuntime(undefined, { settings: { compatibleBaseUrl, contextWindow, httpHeaders } });
    const id = await runtime.create({ model: "compatible/tiny", tools: ["read"], instructions: "Work." });
    for (let count = 0; count < 7; count++) expect((await runtime.ask(id, " word".repeat(700))).text).toBe("word");
    const entries = await runtime.store.read(id, { limit: 1000 });
    return {
      window: (await runtime.sessions.context(id)).window,
      failures: entries.flatMap((entry) => (entry.type === "model_failed" ? entry.failure.kind : [])),
      compacted: entries.some(({ type }) => type === "compacted"),
      warnings: runtime.warnings,
    };
  }

  it("says its window, so that a long talk is compacted and never overflows", async () => {
    const warnings = [expect.stringContaining("--ctx-size")];
    expect(await talk(undefined)).toEqual({ window: WINDOW, failures: [], compacted: true, warnings });
  });

  it("overflows once when the window is set too high, and its refusal corrects that", async () => {
    expect(await talk(50_000)).toEqual({ window: WINDOW, failures: ["overflow"], compacted: true, warnings: [] });
  });

  it("takes a fitted pattern, and loses only the tool that it refuses without naming it", async () => {
    const { settings } = await testRuntime(undefined, { settings: { compatibleBaseUrl } });
    const schemas = {
      loose: { type: "string", pattern: "a(?=b)" },
      broken: { $ref: "#/nowhere" },
      plain: { type: "string" },
    };
    const warnings: string[] = [];
    const outcome = await (await createModels(settings).get("compatible/tiny")).generate({
      prompt: [{ role: "user", content: [{ type: "text", text: "Hello" }] }],
      tools: Object.entries(schemas).map(([name, a]) => ({
        name,
        description: name,
        parameters: { type: "object", properties: { a } },
      })),
      signal: new AbortController().signal,
      onWarning: (text) => warnings.push(text),
    });
    expect([outcome.kind, warnings]).toEqual(["reply", [expect.stringContaining("The tool broken is left out")]]);
  });
});
