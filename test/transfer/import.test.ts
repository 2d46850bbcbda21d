import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { MASK } from "../../src/session/format/mask.js";
import { importSources } from "../../src/transfer/import/import-sources.js";
import { jsonl, transferBench } from "./bench.js";
import { claude, codex, pi, text } from "./records.js";

const records = [pi.header(), pi.user("café"), pi.reply("one"), pi.user("second"), pi.reply("two")];
const clean = jsonl(records);
const all = ["user: café", "assistant: one", "user: second", "assistant: two"];
const lines = clean.trimEnd().split("\n");

test("however a transcript was saved, it reads the same, as one session", async () => {
  const bench = await transferBench();
  const utf16 = Buffer.from(`\uFEFF${clean}`, "utf16le");
  const saved = [
    `\uFEFF${clean}`,
    clean.replaceAll("\n", "\r\n"),
    clean.replaceAll("\n", "\r"),
    clean.replaceAll("\n", " \n\n"),
    clean.trimEnd(),
    lines.join(""),
    `${clean}\0\0\0`,
    utf16,
    Buffer.from(utf16).swap16(),
    Buffer.from(clean, "latin1"),
    gzipSync(clean),
    clean.replaceAll("}}\n", ',"cost":NaN,}}\n'),
    JSON.stringify(records),
    JSON.stringify(records, null, 2),
    records.map((record) => JSON.stringify(record, null, "\t")).join("\n"),
    jsonl([records[0], { type: "a-new-kind", value: 1 }, ...records.slice(1)]),
  ];
  for (const content of saved) {
    const id = await bench.import(content);
    expect(await bench.lines(id), String(content)).toEqual(all);
    expect(await bench.import(clean)).toBe(id);
    await bench.runtime.sessions.delete(id);
  }
  expect(bench.warnings).toEqual([]);
});

test.each([
  ["a cut-off last line", clean.slice(0, -20), all.slice(0, 3), 5],
  [
    "a cut-off record with the next on its line",
    clean.replace(`${lines[2]}\n`, lines[2]!.slice(0, 75)),
    all.toSpliced(1, 1),
    3,
  ],
  ["a lone brace, with CRLF", clean.replace(lines[2]!, "{").replaceAll("\n", "\r\n"), all.toSpliced(1, 1), 3],
  ["a damaged header", clean.slice(30), all, 1],
  ["a line past the limit", jsonl(records.with(2, pi.reply("x".repeat(3000)))), all.toSpliced(1, 1), 3],
  ["an unknown kind with text", jsonl([...records, { type: "voice", text: "hello" }]), all, 6],
  ["an unknown block", jsonl(records.with(3, pi.message("user", [text("second"), { type: "video" }]))), all, 4],
])("%s costs only itself, with a warning that names the line", async (_, content, expected, line) => {
  const bench = await transferBench({ settings: { limits: { importLineBytes: 2000 } } });
  expect(await bench.read(content)).toEqual(expected);
  expect(bench.warnings).toEqual([expect.stringContaining(`t.jsonl, line ${line}: skipped`)]);
});

test("a Codex prompt whose event is cut off is still a person's", async () => {
  const bench = await transferBench();
  const whole = jsonl([codex.meta(), ...codex.prompt("first"), ...codex.reply("one"), ...codex.prompt("second")]);
  expect(await bench.read(whole.slice(0, -9))).toEqual(["user: first", "assistant: one", "user: second"]);
});

test("a file that is no transcript gets an error, and nothing is stored", async () => {
  const bench = await transferBench();
  const others = [
    "# Notes\n",
    '{"name":"x"}\n',
    jsonl([{ role: "user", content: "hi" }]),
    Buffer.from([0, 159, 146, 150, 10]),
  ];
  for (const content of others)
    await expect(bench.import(content)).rejects.toThrow(/t\.jsonl is not a Claude Code, Codex or pi/);
  await expect(bench.import("")).rejects.toThrow(/is empty/);
  await expect(bench.import([pi.header()])).rejects.toThrow(/holds no messages/);
  expect([await bench.count(), bench.warnings]).toEqual([0, []]);
});

test("secrets are masked, a long output is kept whole, and the source is unchanged", async () => {
  const bench = await transferBench({ settings: { env: { OPENAI_API_KEY: "hunter2-hunter2-hunter2" } } });
  const secret = "hunter2-hunter2-hunter2";
  const long = `${"filler ".repeat(70_000)} needle ${secret} ${"filler ".repeat(9000)}`;
  const call = pi.message("assistant", [pi.call("1", { arguments: { command: secret } })]);
  const source = jsonl([pi.header(), pi.user(secret), call, pi.result("1", long)]);
  const path = bench.write("t.jsonl", source);
  const id = await bench.importFile(path);
  const { sessions } = bench.runtime;
  expect(JSON.stringify(await bench.engine.store.read(id))).not.toContain(secret);
  const [hit] = await sessions.search("needle");
  expect(Buffer.from((await sessions.content(id, hit!.seq)).bytes).toString()).toBe(long.replace(secret, MASK));
  expect(readFileSync(path, "utf8")).toBe(source);
});

test("an imported session works in its directory, or without one that is gone, and forks and compacts", async () => {
  const bench = await transferBench();
  const { runtime } = bench;
  const gone = await bench.import(records);
  expect((await runtime.sessions.get(gone)).project?.root).toBe("/gone/project");
  expect(await runtime.shell(gone, "echo works")).toBe("works");
  const fork = await runtime.sessions.fork(gone, { at: 4 });
  expect(await bench.lines(fork.id)).toEqual(all.slice(0, 2));
  await runtime.sessions.compact(gone);
  await expect.poll(async () => (await runtime.messages(gone)).at(-1)?.role).toBe("summary");
  const here = await bench.import(records.with(0, pi.header({ id: "p2", cwd: runtime.cwd })));
  const moved = await bench.import(records.with(0, pi.header({ id: "p3" })), { cwd: runtime.cwd });
  const { sessions } = await runtime.sessions.list({ cwd: runtime.cwd });
  expect(sessions.map(({ id, workspace }) => [id, workspace])).toEqual([moved, here].map((id) => [id, runtime.cwd]));
});

test("a session that was imported with no model takes the first that is set up, unless one was chosen", async () => {
  const bench = await transferBench();
  const bare = { ...bench.engine, defaultModel: undefined };
  const paths = ["a", "b"].map((id) => bench.write(`${id}.jsonl`, records.with(0, pi.header({ id }))));
  const { sessions } = await importSources(
    bare,
    paths.map((path) => ({ path, bytes: 1, named: true })),
  );
  const [unchosen, chosen] = sessions.keys();
  await bench.runtime.sessions.update(chosen!, { model: "offline" });
  for (const id of sessions.keys()) await bench.runtime.ask(id, "hello");
  const headers = await Promise.all([unchosen!, chosen!].map(bench.header));
  expect(headers.map(({ model }) => model)).toEqual([bench.engine.defaultModel, "offline"]);
});

describe("importing again", () => {
  const { user, reply, use, result } = claude;
  const growing = [
    user("a", null, "first"),
    reply("b", "a", "Looking.", "m"),
    reply("c", "b", use("1"), "m"),
    user("d", "c", [result("1", "found")]),
    user("e", "d", "taken back"),
    reply("f", "e", "never mind"),
    user("g", "d", "second"),
  ];
  const whole = ["user: first", "assistant: Looking. Bash=ok(found)", "user: second"];

  test("at every length of a growing file gives what one import gives, and then adds nothing", async () => {
    const bench = await transferBench();
    for (let length = 1; length < growing.length; length++) await bench.import(growing.slice(0, length));
    const id = await bench.import(growing);
    const { head } = await bench.header(id);
    await bench.import(growing);
    await bench.import(growing.slice(0, 2));
    expect([await bench.lines(id), (await bench.header(id)).head, await bench.count()]).toEqual([whole, head, 1]);
    expect(await bench.context(id)).toEqual([null, "first", "Looking.", "Bash", "second"]);
  });

  test("never drops turns that were taken here", async () => {
    const bench = await transferBench();
    const id = await bench.import(growing.slice(0, 6));
    await bench.runtime.ask(id, "mine");
    await bench.import(growing);
    expect((await bench.lines(id)).slice(-3)).toEqual(["user: mine", "assistant: You said: mine", "user: second"]);
    expect(bench.warnings).toEqual([expect.stringContaining("Both versions are kept")]);
    await bench.runtime.ask(id, "again");
    expect(bench.runtime.model.requests.at(-1)!.messages.some(({ text }) => text.includes("second"))).toBe(true);
  });

  test("finishes an import that was stopped, and keeps a huge history out of the context", async () => {
    const bench = await transferBench({ window: 32_000 });
    const turns = Array.from({ length: 60 }, (_, at) => [
      pi.user(`q${at} ${"word ".repeat(14_000)}`),
      pi.reply(`r${at}`),
    ]);
    const path = bench.write("t.jsonl", [pi.header(), ...turns.flat()]);
    const onProgress = (share: number) => {
      if (share > 0.8) throw new Error("stopped");
    };
    await expect(importSources(bench.engine, [{ path, bytes: 1, named: true }], { onProgress })).rejects.toThrow(
      "stopped",
    );
    const id = await bench.importFile(path);
    const messages = await bench.runtime.messages(id);
    expect(messages.filter(({ role }) => role === "assistant").map(({ text }) => text)).toEqual(
      turns.map((_, at) => `r${at}`),
    );
    expect((await bench.context(id)).length).toBeLessThan(30);
    expect((await bench.runtime.ask(id, "go on")).text).toBe("You said: go on");
  });
});

test("Claude Code's warm-ups and files of bookkeeping alone are passed over in silence", async () => {
  const bench = await transferBench();
  const warmUp = (agentId) => [
    claude.user(`${agentId}1`, null, "Warmup", { isSidechain: true, agentId }),
    claude.reply(`${agentId}2`, `${agentId}1`, "Ready.", "m", { isSidechain: true, agentId }),
  ];
  bench.write("p/real.jsonl", [claude.user("u", null, "Warmup"), claude.reply("r", "u", "Stretch first.")]);
  bench.write("p/agent-a.jsonl", warmUp("a"));
  bench.write("p/agent-b.jsonl", warmUp("b").slice(0, 1));
  bench.write("p/real/subagents/agent-c.jsonl", warmUp("c"));
  bench.write("p/snapshots.jsonl", [{ type: "file-history-snapshot", messageId: "m", snapshot: {} }]);
  bench.write("p/queue.jsonl", [{ type: "queue-operation", operation: "dequeue", sessionId: "q" }]);
  bench.write("p/mode.jsonl", [{ type: "permission-mode", permissionMode: "default", sessionId: "z" }]);
  const id = await bench.importFile(`${bench.runtime.root}/p`);
  expect(await bench.lines(id)).toEqual(["user: Warmup", "assistant: Stretch first."]);
  expect([await bench.count(), bench.warnings]).toEqual([1, []]);
});
