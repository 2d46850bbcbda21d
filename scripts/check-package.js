// Installs the package outside the checkout, and uses it as its users will.
// With no argument it takes `npm pack`'s tarball, and borrows the checkout's SQLite module to save compiling it.
// Given a tarball's path or a git URL, it installs that with no short cut.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { installedProgram, ROOT } from "./programs.js";

const SCRATCH = mkdtempSync(join(tmpdir(), "perdure-package-"));
const APP = join(SCRATCH, "app");
const PACKAGE = join(APP, "node_modules", "perdure");
const PERDURE = join(APP, "node_modules", ".bin", "perdure");
const TOKEN = "a-token-for-the-package-check";
const USER_ENV = { PATH: process.env.PATH, HOME: SCRATCH, PERDURE_TOKEN: TOKEN, PERDURE_APPROVE: "auto" };
const SHIPPED = /^(dist\/.*\.(js|d\.ts)|dist\/(web|bin)\/.*|docs\/.*|examples\/.*|package\.json|README\.md|LICENSE)$/;

const CLIENT = `
import { createClient, type RunResult } from "perdure/client";

export async function ask(url: string, token: string, text: string): Promise<RunResult> {
  const client = createClient({ url, token });
  const { id } = await client.create({ model: "offline" });
  return client.wait(id, { input: (await client.send(id, { text })).seq });
}

// @ts-expect-error A status is one of a few words, which it would not be if the types had decayed to any.
export const status: RunResult["status"] = "asleep";
`;

const LIBRARY = `
import { defineTool, openRuntime } from "perdure";
import { z } from "zod";

const input = z.object({ n: z.number() });
const tool = defineTool({ name: "round", description: "Rounds.", input, afterCrash: "rerun", run: ({ n }) => n.toFixed() });
// @ts-expect-error The input has no such field.
defineTool({ ...tool, input, run: ({ missing }) => missing });

const runtime = await openRuntime({ model: "offline", tools: ["shell", tool] });
console.log((await runtime.session("library").ask("$ echo $((6 * 7))")).text);
await runtime.close();
`;

const TESTING = `
import { defineTool } from "perdure";
import { crashTest, scriptedModel } from "perdure/testing";
import { z } from "zod";

const { points } = await crashTest(({ effect }) => ({
  model: scriptedModel([{ calls: [{ name: "pay" }] }, "Paid."]),
  tools: [
    defineTool({
      name: "pay",
      description: "Pays.",
      input: z.object({}),
      afterCrash: "rerun",
      run: (_, call) => call.step("pay", (key) => effect("payment", key)),
    }),
  ],
  run: (runtime) => runtime.session("testing").ask("Pay."),
}));
console.log(points.join());
`;

const SERVER = `
import { defineAgent, openRuntime } from "perdure";
import { connectChannels, createHandler } from "perdure/server";

const agent = defineAgent({ name: "support", model: "offline", tools: ["shell"] });
const runtime = await openRuntime({ agents: [agent] });
const handler = createHandler(runtime, { agent, basePath: "/ai", authenticate: ({ headers }) => headers.get("user") });
// @ts-expect-error An owner is a string.
export const mistaken = () => createHandler(runtime, { authenticate: () => 7 });

const message = { id: "m", role: "user", parts: [{ type: "text", text: "$ echo $((6 * 7))" }] };
const chat = { method: "POST", headers: { user: "ana" }, body: JSON.stringify({ id: "chat", message }) };
console.log(await (await handler(new Request("http://localhost/ai/v1/chat", chat))).text());
console.log(await (await handler(new Request("http://localhost/ai/workspace"))).text());
await (await connectChannels(runtime, { admit: ({ id }) => id })).close();
await runtime.close();
`;

/** @type {(program: string, args: string[], env?: NodeJS.ProcessEnv, cwd?: string) => string} */
const run = (program, args, env = USER_ENV, cwd = APP) =>
  execFileSync(program, args, { cwd, env, encoding: "utf8", stdio: "pipe" });

/** @type {(...path: string[]) => string} */
const read = (...path) => readFileSync(join(...path), "utf8");

/** @type {(args: string[], cwd?: string) => string} */
const npm = (args, cwd) => run("npm", [...args, "--loglevel=warn", "--no-audit", "--no-fund"], process.env, cwd);

/** @returns {string[]} */
function shippedFiles() {
  const paths = readdirSync(PACKAGE, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name).slice(PACKAGE.length + 1));
  return paths.filter((path) => !path.startsWith("node_modules/"));
}

/** @returns {void} */
function install() {
  const [given] = process.argv.slice(2);
  const sqlite = join("node_modules", "better-sqlite3");
  const manifest = { type: "module", private: true, allowScripts: { "better-sqlite3": true } };
  const overrides = given ? {} : { "better-sqlite3": JSON.parse(read(ROOT, sqlite, "package.json")).version };
  mkdirSync(APP);
  writeFileSync(join(APP, "package.json"), JSON.stringify({ ...manifest, overrides }));
  if (given) return void npm(["install", existsSync(given) ? resolve(given) : given]);
  npm(["pack", "--pack-destination", SCRATCH], ROOT);
  const tarball = readdirSync(SCRATCH).find((name) => name.endsWith(".tgz"));
  npm(["install", `../${tarball}`, "--ignore-scripts", "--prefer-offline"]);
  assert.throws(() => run(PERDURE, ["list"]), /npm rebuild better-sqlite3/);
  const native = join(sqlite, "build", "Release", "better_sqlite3.node");
  cpSync(join(ROOT, native), join(APP, native));
}

/** @returns {void} */
function contents() {
  for (const path of shippedFiles()) {
    assert(SHIPPED.test(path) && !/\.(test|suite)\./.test(path), `${path} should not be in the package.`);
    assert(!read(PACKAGE, path).includes(join(ROOT, "node_modules")), `${path} names the checkout.`);
  }
  assert.match(read(PACKAGE, "dist/web/licenses.md"), /^## react - /m);
  assert.match(read(PACKAGE, "dist/web/licenses.md"), /SIL OPEN FONT LICENSE/i);
  assert.match(read(PACKAGE, "dist/bin/LICENSES.txt"), /^zod$/m);
}

/**
 * Most packages are loaded only by the feature that needs them, so running the command would not miss them.
 * @returns {void}
 */
function dependencies() {
  const imports = shippedFiles()
    .filter((path) => /^dist\/(?!web\/|bin\/).*\.(js|ts)$/.test(path))
    .flatMap((path) => [
      ...read(PACKAGE, path).matchAll(/(?:^(?:import|export) .* from |\b(?:import|require)\()"([@a-z][^":]*)"/gm),
    ])
    .map(([, specifier = ""]) => specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/"));
  const declared = Object.keys(JSON.parse(read(PACKAGE, "package.json")).dependencies);
  // The declarations of @ai-sdk/provider need this one, and it does not ask for it.
  assert.deepEqual([...new Set([...imports, "@types/json-schema"])].sort(), declared.sort());
}

/** @returns {void} */
function command() {
  assert.equal(run(PERDURE, ["--version"]).trim(), JSON.parse(read(PACKAGE, "package.json")).version);
  assert.match(run(PERDURE, ["run", "--model", "offline", "--cwd", "../work", "$ echo $((6 * 7))"]), /42/);
}

/** @returns {void} */
function types() {
  writeFileSync(join(APP, "client.ts"), CLIENT);
  writeFileSync(join(APP, "library.ts"), LIBRARY);
  writeFileSync(join(APP, "testing.ts"), TESTING);
  writeFileSync(join(APP, "server.ts"), SERVER);
  const strict = { strict: true, skipLibCheck: false, exactOptionalPropertyTypes: true, target: "es2022" };
  const node = { module: "nodenext", lib: ["es2022"], types: ["node"], typeRoots: [join(ROOT, "node_modules/@types")] };
  const bundler = { module: "esnext", moduleResolution: "bundler", lib: ["es2022", "dom"], types: [], noEmit: true };
  for (const options of [node, bundler]) {
    const config = {
      compilerOptions: { ...strict, ...options },
      files: ["client.ts", "library.ts", "server.ts", "testing.ts"],
    };
    writeFileSync(join(APP, "tsconfig.json"), JSON.stringify(config));
    execFileSync(installedProgram("tsc"), ["-p", APP], { stdio: "inherit" });
  }
}

/** @returns {void} */
function library() {
  assert.match(run(process.execPath, ["library.js"]), /42/);
  assert.match(run(process.execPath, ["testing.js"]), /after the step pay/);
  assert.match(run(PERDURE, ["show", "library"]), /42/);
}

/** @returns {void} */
function server() {
  assert.match(
    run(process.execPath, ["server.js"]),
    /"tool-input-available".*\[DONE\].*src="\/ai\/workspace\/assets\//s,
  );
}

/** @returns {Promise<void>} */
async function gateway() {
  const child = spawn(PERDURE, ["serve", "--port", "0"], {
    cwd: APP,
    env: { ...USER_ENV, PERDURE_LOG_LEVEL: "error" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(child, "close");
  try {
    const [line] = await Promise.race([once(createInterface(child.stdout), "line"), closed]);
    const url = /http:\S+/.exec(line)?.[0] ?? assert.fail("The gateway printed no address.");
    const page = await (await fetch(`${url}/workspace`)).text();
    assert.match(page, /<script[^>]* src="\/workspace\/assets\//);
    const linked = [...page.matchAll(/"\/workspace\/(assets\/[^"]+)"/g)].map(([, path]) => `dist/web/${path}`);
    for (const path of new Set([...linked, ...shippedFiles().filter((each) => each.startsWith("dist/web/assets/"))])) {
      const served = await fetch(url + path.replace("dist/web", "/workspace"));
      assert(readFileSync(join(PACKAGE, path)).equals(Buffer.from(await served.arrayBuffer())), `${path} differs.`);
    }
    const { ask } = await import(join(APP, "client.js"));
    assert.match((await ask(url, TOKEN, "$ echo $((6 * 7))")).text, /42/);
  } finally {
    child.kill();
    await closed;
  }
}

try {
  mkdirSync(join(SCRATCH, "work"));
  for (const check of [install, contents, dependencies, command, types, library, server, gateway]) {
    await check();
    console.log(`ok ${check.name}`);
  }
} finally {
  rmSync(SCRATCH, { recursive: true, force: true });
}
