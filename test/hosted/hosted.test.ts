import { spawnSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import Database from "better-sqlite3";
import { describe, expect, it, vi } from "vitest";
import { storeKey } from "../../src/cli/keys.js";
import { defaultSettings } from "../../src/config/defaults.js";
import { PRESETS } from "../../src/config/hosted-agents.js";
import { readKeys } from "../../src/config/stored-keys.js";
import { environmentOf, nestingWarning } from "../../src/runtime/hosted/launch.js";
import { storePieces } from "../../src/runtime/hosted/pieces.js";
import { StateFiles } from "../../src/runtime/hosted/state-files.js";
import { blobIdOf } from "../../src/store/blob-id.js";
import { backUp } from "../../src/transfer/backup/backup.js";
import { checkHostedAgents } from "../../src/transfer/doctor/hosted-checks.js";
import { tempDir } from "../support/temp.js";
import { configured, hosting } from "./hosting.js";
import { SMALL } from "./support.js";

const KEY = "the-key-of-the-small-agent";

describe("approvals", () => {
  it("pass on a denial with its reason, and follow rules", async () => {
    const { say, settle, has } = await hosting({}, { approve: "ask" });
    await say("$ touch a");
    expect((await settle({ allow: false, reason: "#wnever" })).text).toContain("#wnever");
    await say("$ touch b");
    await settle({ allow: true, always: true });
    expect((await say("$ touch c")).outcome).toBe("completed");
    expect(["a", "b", "c"].map(has)).toEqual([false, true, true]);
  });

  it("can't be waived by a call's input, and are not asked for what has run", async () => {
    const { runtime, id, say, settle, has } = await hosting({}, { approve: "ask" });
    expect((await say("!forge touch a")).pending).toMatchObject([{ tool: "shell" }]);
    await settle({ allow: false });
    const before = (await runtime.sessions.get(id)).head;
    await say("!unasked touch b");
    expect((await runtime.calls(id)).at(-1)).toMatchObject({ name: "shell", args: { approval: "not asked" } });
    expect(["a", "b"].map(has)).toEqual([false, true]);
    await runtime.sessions.rewind(id, { to: before });
    expect(has("b")).toBe(false);
  });

  it("are asked inside a call that is still running", async () => {
    const { say, settle, has } = await hosting({}, { approve: "ask" });
    expect((await say("!nested touch a")).pending).toMatchObject([{ tool: "other", once: true }]);
    expect((await settle({ allow: true })).pending).toMatchObject([{ tool: "shell" }]);
    expect([(await settle({ allow: true })).outcome, has("a")]).toEqual(["completed", true]);
  });

  it("are refused in plan mode", async () => {
    const { say, has } = await hosting({}, { approve: "plan" });
    expect([(await say("$ touch a")).outcome, has("a")]).toEqual(["completed", false]);
  });
});

it("logs diffs, plans and cost, and stops at the cost limit", async () => {
  const { runtime, id, say, has } = await hosting({}, { maxCost: 1 });
  await say("!plan Look\n!edit a.txt\n!spend 0.5");
  expect(await runtime.calls(id)).toMatchObject([
    { name: "edit", args: { path: "a.txt", oldText: "old", newText: "new" } },
  ]);
  expect(await runtime.sessions.get(id)).toMatchObject({
    todos: [{ text: "Look", status: "done" }],
    usage: { cost: 0.5 },
  });
  expect((await say("!spend 2\n!edit b.txt\n!edit c.txt")).pending).toMatchObject([{ tool: "continue" }]);
  expect(["b.txt", "c.txt"].map(has)).toEqual([true, false]);
});

it("logs a command's output that comes in pieces", async () => {
  const { runtime, id, say } = await hosting({ env: { QUIRK: "streams" } });
  await say("$ echo whole");
  expect(await runtime.calls(id)).toMatchObject([{ name: "shell", output: "whole\n" }]);
});

it("moves its memory with the conversation, and not with the files", async () => {
  const { runtime, id, say, has } = await hosting();
  const { head } = await say("#wone");
  await say("#wtwo\n$ touch a");
  await runtime.sessions.rewind(id, { to: head, scope: "files" });
  expect([(await say("Well?")).text, has("a")]).toEqual(["I remember: #wone #wtwo", false]);
  await runtime.sessions.rewind(id, { to: head, scope: "conversation" });
  expect((await say("Well?")).text).toBe("I remember: #wone");
  await expect(runtime.sessions.compact(id)).rejects.toThrow("compacts its own context");
  await runtime.sessions.clear(id);
  expect((await say("#wnew")).text).toBe("I remember: #wnew");
  expect(readdirSync(runtime.user)).toEqual([]);
});

it("takes a steer after its turn, and ends a command at a cancel", async () => {
  const { runtime, id, say, has } = await hosting();
  const turn = say("$ touch a; until [ -e go ]; do sleep 0.02; done");
  await expect.poll(() => has("a")).toBe(true);
  await runtime.sessions.send(id, { text: "#wsteer", delivery: "steer" });
  writeFileSync(join(runtime.cwd, "go"), "");
  expect((await turn).text).toContain("I remember: #wsteer");
  const stopped = say("#wlong\n$ echo $$ > pid; touch b; exec sleep 300");
  await expect.poll(() => has("b")).toBe(true);
  await runtime.sessions.cancel(id);
  expect((await stopped).outcome).toBe("cancelled");
  const pid = readFileSync(join(runtime.cwd, "pid"), "utf8").trim();
  await expect.poll(() => existsSync(`/proc/${pid}/cwd`)).toBe(false);
  expect((await say("Well?")).text).toBe("I read: #wsteer #wlong");
});

describe("faults", () => {
  it.each([
    [{ command: "no-such-agent" }, /not installed.*Install no-such-agent/],
    [{ args: ["-e", "require('node:from-the-future')"] }, /newer Node/],
    [{ env: { QUIRK: "signed-out" }, keys: ["SMALL_KEY"] }, /not signed in\. Set SMALL_KEY/],
    [{ env: { QUIRK: "signed-out" }, keys: PRESETS.claude!.keys }, /`claude setup-token`.*`perdure login claude`/],
    [{ mode: "careful" }, /no mode "careful".*reckless, default/],
  ])("at the start say what to do: %j", async (entry, message) => {
    const { say } = await hosting(entry);
    expect(await say("Hello")).toMatchObject({ outcome: "failed", error: expect.stringMatching(message) });
  });

  it("include an agent that never answers", async () => {
    const { say } = await hosting({ env: { QUIRK: "mute" } }, { stallMs: 50 });
    expect((await say("Hello")).error).toMatch(/did not answer.*speaks ACP/);
  });

  it.each([
    ["!crash", /exited with code 7.*out of cheese/, {}],
    ["!hang", /was silent.*PERDURE_NETWORK/, { stallMs: 50, network: ["example.test"] }],
    ["!flood", /more than 200000 bytes/, {}],
  ])("in a turn leave the session usable: %s", async (trick, message, meanwhile) => {
    const { runtime, say } = await hosting({}, { limits: { outputBytes: 200_000 } });
    await say("#wone");
    const usual = { ...runtime.settings };
    Object.assign(runtime.settings, meanwhile);
    expect((await say(trick)).error).toMatch(message);
    Object.assign(runtime.settings, usual);
    expect((await say("#wtwo")).text).toMatch(/: #wone #wtwo$/);
  });

  it("give a transcript to an agent that can't load sessions", async () => {
    const { runtime, id, say } = await hosting({ env: { QUIRK: "forgetful" } });
    await say("#wone");
    await runtime.sessions.sleep(id);
    expect((await say("#wtwo")).text).toBe("I read: #wone #wtwo");
    expect(JSON.stringify(await runtime.messages(id))).toContain("can't load sessions");
  });
});

describe("keys", () => {
  it("reach the agent one at a time, and are never stored", async () => {
    const env = { SMALL_KEY: KEY, SECOND_KEY: "the-second-of-its-keys", OPENAI_API_KEY: "a-key-of-another" };
    const { runtime, id, say } = await hosting({ keys: ["SMALL_KEY", "SECOND_KEY"] }, { env });
    await say("$ env | grep _KEY= | tee seen");
    expect(readFileSync(join(runtime.cwd, "seen"), "utf8")).toBe(`SMALL_KEY=${KEY}\n`);
    const entries = await runtime.store.read(id, {});
    const files = entries.flatMap((entry) => (entry.type === "agent_saved" ? entry.saved.files : []));
    expect(files.map(({ path }) => path)).toEqual([expect.stringMatching(/\.jsonl$/)]);
    const saved = Buffer.from(await runtime.host.blobs.get(files[0]!.blobs[0]!)).toString();
    expect(saved).toContain("SMALL_KEY=***");
    expect(saved + JSON.stringify(entries)).not.toContain(KEY);
    const notices = entries.flatMap((entry) => (entry.type === "notice" ? entry.text : []));
    expect(notices).toEqual([expect.stringMatching(/leave out files with a hosted agent's key: "?seen/)]);
    expect((await runtime.sessions.diff(id)).files).toEqual([]);

    const backup = join(runtime.root, "backup");
    await backUp(runtime.settings, backup);
    const holding = (folder: string) =>
      spawnSync("grep", ["-rlF", KEY, "sandboxes"], { cwd: folder }).stdout.toString();
    expect(holding(runtime.settings.home)).toContain("auth.json");
    expect(holding(backup)).toBe("");
  });

  it.each([
    ["claude", "sk-ant-oat01-token", "claude", "CLAUDE_CODE_OAUTH_TOKEN"],
    ["anthropic", "sk-ant-oat01-token", "claude", "CLAUDE_CODE_OAUTH_TOKEN"],
    ["claude", "sk-ant-api03-key", "anthropic", "ANTHROPIC_API_KEY"],
  ] as const)("from `login %s` reach Claude Code: %s", async (named, key, provider, variable) => {
    const settings = defaultSettings(tempDir(), { ANTHROPIC_BASE_URL: "http://127.0.0.1:1/v1" });
    await storeKey(settings, named, key);
    const keys = readKeys(settings.home);
    expect(keys).toEqual({ [provider]: key });
    const env = environmentOf(PRESETS.claude!, { ...settings, keys }, "/home");
    expect(env).toMatchObject({ [variable]: key, ANTHROPIC_BASE_URL: "http://127.0.0.1:1" });
  });

  it("reach Codex with their address, in the form that it reads", () => {
    const url = "http://127.0.0.1:1/v1";
    const { codex } = configured({ codex: { env: { CODEX_CONFIG: '{"model":"mine"}' } } })!;
    const env = environmentOf(codex!, defaultSettings("/", { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: url }), "/home");
    expect(JSON.parse(env.CODEX_CONFIG!)).toEqual({ model: "mine", openai_base_url: url });
  });

  it("are the admin's, unless an agent is opened to owners", async () => {
    const { runtime } = await hosting();
    const guest = runtime.host.sessions("guest");
    await expect(guest.create({ agent: "small" })).rejects.toThrow("PERDURE_OWNER_HOSTED_AGENTS");
    expect(await guest.agents()).not.toContainEqual(expect.objectContaining({ name: "small" }));
    runtime.settings.ownerHostedAgents = ["small"];
    expect(await guest.agents()).toContainEqual(expect.objectContaining({ name: "small" }));
    expect((await guest.create({ agent: "small" })).agent).toBe("small");
  });
});

it("saves what an open database has committed, with no key, and follows no link", async () => {
  const { runtime } = await hosting({ keys: ["SMALL_KEY"] }, { env: { SMALL_KEY: KEY } });
  const { settings, root } = runtime;
  const filesIn = (name: string) =>
    new StateFiles({ settings, blobs: runtime.host.blobs }, settings.hostedAgents.small!, [
      { path: "/home", source: join(root, name) },
    ]);
  mkdirSync(join(root, "a/.small"), { recursive: true });
  writeFileSync(join(runtime.user, "private"), "");
  symlinkSync(runtime.user, join(root, "a/.small/link"));
  const database = new Database(join(root, "a/.small/state.db"));
  database.pragma("journal_mode = WAL");
  database.exec("CREATE TABLE said (text)");
  database.prepare("INSERT INTO said VALUES (?)").run(KEY.repeat(1000));
  database.exec("BEGIN; INSERT INTO said VALUES ('not committed')");
  const saved = await filesIn("a").save();
  database.close();
  expect(saved.map(({ path }) => path)).toEqual([".small/state.db"]);

  await filesIn("b").restore([...saved, { path: ".small/../../escaped", blobs: [] }, { path: ".bashrc", blobs: [] }]);
  expect([existsSync(join(root, "escaped")), readdirSync(join(root, "b"))]).toEqual([false, [".small"]]);
  const copy = new Database(join(root, "b/.small/state.db"));
  expect(copy.prepare("SELECT text FROM said").pluck().all()).toEqual(["*".repeat(KEY.length * 1000)]);
  copy.close();
});

it("stores only the end of a transcript that has grown, also after a wake", async () => {
  const { runtime } = await hosting();
  const { blobs } = runtime.host;
  const source = join(runtime.root, "own");
  const open = () => new StateFiles({ ...runtime, blobs }, PRESETS.claude!, [{ path: "/home", source }]);
  const transcript = join(source, ".claude/projects/a.jsonl");
  mkdirSync(dirname(transcript), { recursive: true });
  writeFileSync(transcript, "x".repeat(600_000));
  const woken = open();
  await woken.restore(await open().save());
  appendFileSync(transcript, "more");
  const put = vi.spyOn(blobs, "put");
  await open().restore(await woken.save());
  expect(put).toHaveBeenCalledOnce();
  expect(readFileSync(transcript, "utf8")).toBe(`${"x".repeat(600_000)}more`);
});

it("keeps a growing file in few pieces, with one put for each save, and notices a rewrite", async () => {
  const stored = new Map<string, Uint8Array>();
  const put = vi.fn(async (bytes: Uint8Array) => {
    stored.set(blobIdOf(bytes), bytes);
    return blobIdOf(bytes);
  });
  let [text, pieces] = ["", await storePieces({ put } as never, Buffer.alloc(0), [])];
  async function save(next: string) {
    text = next;
    pieces = await storePieces({ put } as never, Buffer.from(text), pieces);
    expect(Buffer.concat(pieces.map(({ blob }) => stored.get(blob)!)).toString()).toBe(text);
    expect(pieces.length).toBeLessThan(8);
  }
  for (let turn = 0; turn < 100; turn++) await save(`${text}${turn}`.padEnd(text.length + 1000));
  expect(put).toHaveBeenCalledTimes(100);
  expect(put.mock.calls.reduce((sum, [bytes]) => sum + bytes.length, 0)).toBeLessThan(5 * text.length);
  for (const next of [`!${text.slice(1)}`, text.slice(0, 500), ""]) await save(next);
});

it.each([
  ["codex", {}, "bubblewrap", 0, 1],
  ["codex", {}, "bubblewrap", 1000, 0],
  ["codex", {}, "none", 0, 0],
  ["codex", { mode: "agent-full-access" }, "bubblewrap", 0, 0],
  ["claude", {}, "bubblewrap", 0, 0],
] as const)("warns when an agent's own sandbox can't start: %s %j in %s as %i", (name, entry, sandbox, uid, count) => {
  expect(nestingWarning({ name, hosted: configured({ [name]: entry })![name]! }, sandbox, uid)).toHaveLength(count);
});

it("restores Codex's transcripts, and drops its index of them", async () => {
  const { runtime } = await hosting();
  const source = join(runtime.root, "own");
  const files = new StateFiles({ ...runtime, blobs: runtime.host.blobs }, PRESETS.codex!, [{ path: "/home", source }]);
  mkdirSync(join(source, ".codex/sessions"), { recursive: true });
  for (const name of ["sessions/a.jsonl", "state_5.sqlite", "state_5.sqlite-wal", "config.toml"])
    writeFileSync(join(source, ".codex", name), name);
  await files.restore(await files.save());
  const left = readdirSync(join(source, ".codex"), { recursive: true }).sort();
  expect(left).toEqual(["config.toml", "sessions", "sessions/a.jsonl"]);
});

it.each([
  { a: {} },
  { a: { command: "x", state: ["../up"] } },
  { a: { command: "x", state: ["/etc"] } },
  { a: { command: "x", arg: [] } },
  { "a b": { command: "x" } },
])("refuses the setting %j", (given) => expect(configured(given)).toBeUndefined());

it("doctor lists the agents that are installed or configured", async () => {
  const { runtime } = await hosting();
  const hosted = configured({ small: SMALL, codex: { args: [] } })!;
  expect(checkHostedAgents({ ...runtime.settings, env: {}, hostedAgents: hosted })).toMatchObject([
    { name: "agent codex", status: "warning", fix: expect.stringContaining("npm install -g") },
    { name: "agent small", status: "ok" },
  ]);
});
