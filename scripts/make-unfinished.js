// Kills a gateway in the middle of its work, and keeps what it left, for test/compatibility/unfinished.test.ts to go on with.
// Usage: node scripts/make-unfinished.js POSTGRES_URL [CHECKOUT]. The database must be empty, and pg_dump on the PATH.
// It writes the folder of the built checkout's version, by default this one's. A released one is never remade.
import { execFileSync, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT, stop } from "./programs.js";

const [databaseUrl = "", checkout = ROOT] = process.argv.slice(2);
if (!databaseUrl) stop("Usage: node scripts/make-unfinished.js POSTGRES_URL [CHECKOUT]");
const { version } = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
const BIN = resolve(checkout, "dist", "bin", "perdure.js");
const FIXTURES = join(ROOT, "test", "fixtures", "unfinished");
// A log names its home and its PATH, so both are the same on every machine.
const WORK = "/tmp/perdure-unfinished";
const KEPT = join(WORK, "kept");
const TOKEN = "the-token-of-a-fixture";
/** The first release had no agents or durable tools. */
const HAS_AGENTS = version !== "0.1.0";

const model = new EventEmitter();

/**
 * Takes a message such as `shell {"command":"ls"}` for a call, and builds a project's features up to the middle of `b`.
 * @param {{ role: string, content: unknown }[]} messages
 * @returns {object | undefined} The reply's delta. With none, the request hangs.
 */
function replyTo(messages) {
  const told = messages.filter(({ role }) => role === "user").map(({ content }) => JSON.stringify(content));
  const feature = /Feature (\w):/.exec(told.join())?.[1];
  if (messages.at(-1)?.role === "tool") return feature === "b" ? void model.emit("hangs") : { content: "Done." };
  const asked = /(\w+) (\{.*\})/.exec(String(told.findLast((each) => /\w \{/.test(each))).replace(/\\(["\\])/g, "$1"));
  const [name, args] = feature ? ["shell", `{"command":"echo ok > ${feature}"}`] : [asked?.[1], asked?.[2]];
  return { tool_calls: [{ index: 0, id: "call", type: "function", function: { name, arguments: args } }] };
}

const provider = createServer(async (request, response) => {
  if (request.method !== "POST") return void response.writeHead(404).end();
  const delta = replyTo(JSON.parse(await text(request)).messages);
  if (!delta) return;
  const choice = { index: 0, delta, finish_reason: "content" in delta ? "stop" : "tool_calls" };
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify({ id: "fake", model: "fake", choices: [choice] })}\n\ndata: [DONE]\n\n`);
});
await once(provider.listen(0, "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (provider.address());

const ENV = {
  PATH: "/usr/bin:/bin",
  HOME: join(WORK, "user"),
  TZ: "UTC",
  PERDURE_HOME: join(WORK, "home"),
  PERDURE_TOKEN: TOKEN,
  PERDURE_SANDBOX: "none",
  PERDURE_LOG_LEVEL: "error",
  PERDURE_MODEL: "compatible/fake",
  PERDURE_COMPATIBLE_BASE_URL: `http://127.0.0.1:${port}/v1`,
  PERDURE_CONTEXT_WINDOW: "100000",
};

/**
 * @param {string[]} args
 * @param {Record<string, string>} [env]
 */
function perdure(args, env) {
  const child = spawn(process.execPath, [BIN, ...args], {
    env: { ...ENV, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  process.once("exit", () => child.kill("SIGKILL"));
  return child;
}

/** @param {Record<string, string>} [env] */
async function killGateway(env) {
  const agents = HAS_AGENTS ? ["--agents", join(FIXTURES, "agents.js")] : [];
  const gateway = perdure(["serve", "--port", "0", ...agents], env);
  const [banner] = await once(createInterface({ input: gateway.stdout }), "line");
  /** @type {(path: string, body?: object, token?: string) => Promise<Record<string, unknown>>} */
  const api = async (path, body, token = TOKEN) => {
    const request = { method: body ? "POST" : "GET", body: JSON.stringify(body) };
    const response = await fetch(`${/http\S+/.exec(banner)}/v1/${path}`, {
      ...request,
      headers: { authorization: `Bearer ${token}` },
    });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return /** @type {Record<string, unknown>} */ (await response.json());
  };
  /** @type {(session: string, tool: string, args: object, wait?: boolean) => Promise<Record<string, unknown>>} */
  const use = (session, tool, args, wait = true) =>
    api(`sessions/${session}/messages?wait=${wait}`, { text: `${tool} ${JSON.stringify(args)}` });

  for (const name of ["work", "cut", "timer"]) await api("sessions", { name, approve: "auto" });
  await use("work", "shell", { command: "echo one > notes; export KEPT=yes" });
  await api("sessions/work/fork", { name: "branch" });
  await use("branch", "shell", { command: "echo forked > notes" });
  await use("work", "job", { action: "start", name: "server", command: "sleep 600" });
  await api("sessions", { name: "asks" });
  await use("asks", "shell", { command: "echo allowed > notes" });
  if (HAS_AGENTS) {
    for (const [name, order] of Object.entries({ bank: 17, staff: 1017 })) {
      await api("sessions", { name, agent: "refunds" });
      await use(name, "refund", { order });
    }
  }
  const { token } = await api("tokens", { owner: "alice" });
  await api("sessions", { name: "hers" }, String(token));
  const { path, secret } = await api("sessions/branch/webhooks", {});

  await use("cut", "shell", { command: "echo once >> ran; sleep 600" }, false);
  while (!(await api("sessions/cut/files?path=ran").catch(() => false))) await sleep(50);
  await api("sessions/timer/schedules", { prompt: "Look again", at: "2s" });
  await api("sessions/timer/sleep", {});
  gateway.kill("SIGKILL");
  await once(gateway, "exit");
  writeFileSync(join(KEPT, "access.json"), JSON.stringify({ token, webhook: { path, secret } }));
}

async function killProject() {
  const app = join(WORK, "app");
  mkdirSync(app);
  const features = [..."abc"].map((id) => ({
    id,
    description: `Make ${id}`,
    verify: `grep -q ok ${id}`,
    passes: false,
  }));
  writeFileSync(join(app, "feature_list.json"), `${JSON.stringify(features, null, 2)}\n`);
  const commit = "git -c user.name=Tester -c user.email=tester@example.com commit -qm Start";
  execFileSync("sh", ["-c", `git init -q -b main --template= && git add . && ${commit}`], { cwd: app, env: ENV });
  // A repository that has moved is recognised by this file's exact time, which only tar's POSIX format keeps.
  writeFileSync(join(app, ".git", "description"), "");
  const run = perdure(["project", "run", "--dir", app, "--approve", "auto"]);
  await once(model, "hangs");
  run.kill("SIGKILL");
  await once(run, "exit");
  execFileSync("mv", [app, KEPT]);
}

async function keepHome() {
  const [code] = await once(perdure(["backup", join(KEPT, "home")]), "exit");
  if (code !== 0) throw new Error("The backup failed.");
}

const MAKERS = {
  home: () => killGateway().then(keepHome),
  async postgres() {
    await killGateway({ PERDURE_DATABASE_URL: databaseUrl, PERDURE_BLOB_URL: `file://${KEPT}/blobs` });
    const dump = execFileSync("pg_dump", ["--inserts", "--no-owner", databaseUrl], { encoding: "utf8" });
    // Lines that start with a backslash are for psql, and the test loads the dump with a driver.
    writeFileSync(join(KEPT, "dump.sql"), dump.replace(/^\\\w+ .*\n/gm, ""));
  },
  project: () => killProject().then(keepHome),
};

mkdirSync(join(FIXTURES, version), { recursive: true });
for (const [name, make] of Object.entries(MAKERS)) {
  mkdirSync(WORK, { mode: 0o700 });
  try {
    mkdirSync(KEPT);
    await make();
    const options = ["--format=posix", "--owner=0", "--group=0", "--numeric-owner"];
    execFileSync("tar", ["-czf", join(FIXTURES, version, `${name}.tar.gz`), ...options, "-C", KEPT, "."]);
  } finally {
    rmSync(WORK, { recursive: true, force: true, maxRetries: 5 });
  }
}
process.exit();
