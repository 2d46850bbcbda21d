import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import type { Message } from "../../src/api/views.js";
import { loadState } from "../../src/runtime/log/load-state.js";
import { openEngine } from "../../src/runtime/open-engine.js";
import { listingOf } from "../../src/runtime/services.js";
import { exportBundle } from "../../src/transfer/bundle/export-bundle.js";
import { type ImportOptions, importSources } from "../../src/transfer/import/import-sources.js";
import { sourcesAt } from "../../src/transfer/import/sources.js";
import { obedient, type TestRuntimeOptions, testRuntime } from "../support/runtime.js";
import type { Script } from "../support/scripted-model.js";

export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** A string stands for a line as it is. */
export function jsonl(records: readonly unknown[]) {
  return records.map((record) => `${typeof record === "string" ? record : JSON.stringify(record)}\n`).join("");
}

/** A message on one line, such as `assistant: Looking. Bash=ok(a.txt)`. */
export function line({ role, text, calls = [], attachments = [] }: Message) {
  const parts = [...attachments.map(({ mediaType }) => `<${mediaType}>`), text];
  const results = calls.map(
    ({ name, status, output }) => `${name}=${status}${status === "interrupted" ? "" : `(${output})`}`,
  );
  return `${role}: ${[...parts, ...results].filter(Boolean).join(" ")}`;
}

/** Repeating a long output word by word would take seconds. */
const brief: Script = (request) => obedient({ ...request, results: request.results.map((text) => text.slice(0, 200)) });

/** A runtime, and beside it a second opening of its home, as the commands have. */
export async function transferBench(options: TestRuntimeOptions = {}, script: Script = brief) {
  const runtime = await testRuntime(script, options);
  const warnings: string[] = [];
  const warn = (text: string) => void warnings.push(text.replaceAll(`${runtime.root}/`, ""));
  const { engine, close } = await openEngine({
    settings: runtime.settings,
    serve: false,
    models: [runtime.model],
    warn,
  });
  onTestFinished(() => close({ drainMs: 0 }));
  const bench = {
    runtime,
    engine,
    warnings,
    /** Lets go of the home. */
    close: () => Promise.all([close(), runtime.host.close()]),
    write(name: string, content: string | Buffer | readonly unknown[]) {
      const path = join(runtime.root, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, Array.isArray(content) ? jsonl(content) : (content as string | Buffer));
      return path;
    },
    async importFile(path: string, how?: ImportOptions) {
      const { sessions, failures } = await importSources(engine, await sourcesAt(path, warn), how);
      if (failures[0]) throw failures[0];
      return [...sessions.keys()][0]!;
    },
    import: (content: string | Buffer | readonly unknown[], how?: ImportOptions) =>
      bench.importFile(bench.write("t.jsonl", content), how),
    header: async (id: string) => (await listingOf(engine, id)).header,
    async export(id: string) {
      const file = join(runtime.root, `${id}.perdure`);
      await exportBundle(engine, await bench.header(id), file);
      return file;
    },
    lines: async (id: string) => (await runtime.messages(id)).map(line),
    read: async (content: string | Buffer | readonly unknown[]) => bench.lines(await bench.import(content)),
    /** What the model would be shown, apart from our own notices. */
    async context(id: string) {
      const { summary, items } = (await loadState(engine.store, await bench.header(id))).context;
      const texts = items.flatMap((item) => {
        if (item.kind === "notice") return [];
        return item.kind === "input"
          ? item.text
          : item.parts.map((part) => (part.type === "call" ? part.name : part.text));
      });
      return [summary, ...texts];
    },
    count: async () => (await engine.store.list({ scope: "all", limit: 1000 })).sessions.length,
  };
  return bench;
}

export type Bench = Awaited<ReturnType<typeof transferBench>>;
