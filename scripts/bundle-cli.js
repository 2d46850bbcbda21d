// Node takes far longer to find and load 300 small modules than a command takes to run. So `bin` is a bundle.

import { chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "rolldown";
import { viteDynamicImportVarsPlugin, viteImportGlobPlugin } from "rolldown/experimental";
import { ROOT } from "./programs.js";

const DIST = join(ROOT, "dist");
/** As deep as dist/cli, so that paths from `import.meta.url` still hold. */
const BIN = join(DIST, "bin");
const ENTRY = join(DIST, "cli", "main.js");
/** The packages that nearly every command loads, and those that a gateway needs to start. All others stay in node_modules. */
const INLINED = [
  "@hono/node-server",
  "async-lock",
  "commander",
  "eventsource-parser",
  "hono",
  "ignore",
  "picomatch",
  "zod",
];
/** Each of these chunks holds its modules and all that they import. The rest is split where it is loaded lazily. */
const CHUNKS = {
  start: ["cli/main.js"],
  core: [
    "cli/connect.js",
    "cli/arguments.js",
    "cli/format.js",
    "runtime/open-host.js",
    "store/sqlite/index.js",
    "tools/builtin.js",
  ],
};

/** @type {Map<string, string>} */
const chunkByModule = new Map();

/**
 * @param {string} id
 * @param {import("rolldown").ChunkingContext} graph
 * @returns {string | undefined}
 */
function chunkOf(id, graph) {
  /** @type {(module: string, chunk: string) => void} */
  const claim = (module, chunk) => {
    if (chunkByModule.has(module)) return;
    chunkByModule.set(module, chunk);
    for (const imported of graph.getModuleInfo(module)?.importedIds ?? []) claim(imported, chunk);
  };
  for (const [chunk, roots] of Object.entries(CHUNKS)) for (const root of roots) claim(join(DIST, root), chunk);
  // The entry awaits the command, so a chunk that imported from it would wait for ever.
  return id === ENTRY ? undefined : chunkByModule.get(id);
}

/**
 * @param {string} name
 * @returns {string}
 */
function licenceOf(name) {
  const directory = join(ROOT, "node_modules", name);
  const file = readdirSync(directory).find((each) => each.startsWith("LICENSE")) ?? "LICENSE";
  return `${name}\n\n${readFileSync(join(directory, file), "utf8")}`;
}

await build({
  input: { perdure: ENTRY },
  platform: "node",
  external: (id) => !/^[./]/.test(id) && !INLINED.some((name) => `${id}/`.startsWith(`${name}/`)),
  // Channels and sandboxes are imported by name, so the bundle needs every module that the name could be.
  plugins: [viteDynamicImportVarsPlugin(), viteImportGlobPlugin()],
  preserveEntrySignatures: false,
  checks: { ineffectiveDynamicImport: false },
  output: {
    dir: BIN,
    cleanDir: true,
    // Names stay, so that a stack trace can be read.
    minify: { compress: false, mangle: false },
    comments: false,
    codeSplitting: { includeDependenciesRecursively: false, groups: [{ name: chunkOf, debugName: "chunks" }] },
  },
});
// The store looks for its thread beside its own code.
writeFileSync(join(BIN, "append-worker.js"), 'import "../store/sqlite/append-worker.js";\n');
writeFileSync(join(BIN, "LICENSES.txt"), INLINED.map(licenceOf).join("\n\n"));
chmodSync(join(BIN, "perdure.js"), 0o755);
