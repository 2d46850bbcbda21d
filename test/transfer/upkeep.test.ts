import { execSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { defaultSettings } from "../../src/config/defaults.js";
import { openSqliteFile } from "../../src/store/sqlite/open-file.js";
import { backUp } from "../../src/transfer/backup/backup.js";
import { checkNode, checkSetup } from "../../src/transfer/doctor/setup-checks.js";
import { checkStore } from "../../src/transfer/doctor/store-checks.js";
import { startFakeProvider } from "../support/fake-provider.js";
import { tempDir } from "../support/temp.js";
import { transferBench } from "./bench.js";
import { pi } from "./records.js";

const statuses = (checks: { status: string }[]) => checks.map(({ status }) => status);

test("a backup taken while sessions are written to is a whole home", async () => {
  const bench = await transferBench();
  const { runtime } = bench;
  const id = await runtime.create({ cwd: undefined });
  const first = await runtime.ask(id, 'shell {"command":"echo one > a.txt; export V=kept; seq 9000"}');
  const busy = await runtime.create();
  let writing = true;
  const writer = (async () => {
    for (let turn = 0; writing; turn++) await runtime.shell(busy, `seq ${turn} 9000 | tee b.txt`);
  })();
  await runtime.shell(id, "echo two > a.txt");
  const home = join(tempDir(), "copy");
  const backup = await backUp(runtime.settings, home).finally(() => {
    writing = false;
  });
  await writer;
  expect(backup).toMatchObject({ sessions: 2, warnings: [] });
  await expect(backUp(runtime.settings, home)).rejects.toThrow(/not an empty directory/);
  await expect(backUp(runtime.settings, join(runtime.settings.home, "x"))).rejects.toThrow(/inside the home/);
  await expect(backUp({ ...runtime.settings, databaseUrl: "postgres://" }, tempDir())).rejects.toThrow(/pg_dump/);
  const lines = await bench.lines(id);
  await bench.close();
  rmSync(runtime.settings.home, { recursive: true });

  const restored = await transferBench({ settings: { home } });
  expect(statuses(await checkStore(restored.runtime.settings, false))).toEqual(["ok", "ok"]);
  expect(await restored.lines(id)).toEqual(lines);
  expect(await restored.runtime.shell(id, "echo $(cat a.txt) $V")).toBe("two kept");
  await restored.runtime.sessions.rewind(id, { to: first.head });
  expect(await restored.runtime.shell(id, "cat a.txt")).toBe("one");

  for (const folder of ["blobs", "snapshots"]) rmSync(join(home, folder), { recursive: true });
  const [, contents] = await checkStore(restored.runtime.settings, false);
  expect(contents).toMatchObject({
    status: "failed",
    found: expect.stringMatching(/blob \w+ of session-.* is missing/),
  });
});

test("repair rebuilds the header, the keys, the outbox and the index from the log", async () => {
  const bench = await transferBench();
  const { runtime } = bench;
  const id = await runtime.create({ name: "work" });
  const { seq } = await runtime.sessions.send(id, { text: "needle", key: "k" });
  await runtime.sessions.wait(id, { input: seq });
  await runtime.host.record(id, [
    { type: "outgoing", to: { channel: "c", chat: "1" }, message: { kind: "text", text: "unsent" } },
  ]);
  await runtime.sessions.search("needle");
  await runtime.restart();
  const before = await runtime.sessions.get(id);
  const db = openSqliteFile(join(runtime.settings.home, "perdure.db"));
  db.exec(
    "UPDATE sessions SET header = '{', name = NULL, head = 1; DELETE FROM used_keys; DELETE FROM records; DELETE FROM terms",
  );
  db.close();

  expect((await checkStore(runtime.settings, false))[0]).toMatchObject({
    status: "failed",
    fix: expect.stringContaining("--repair"),
  });
  await checkStore(runtime.settings, true);
  expect(statuses(await checkStore(runtime.settings, false))).toEqual(["ok", "ok"]);
  expect(await runtime.sessions.get("work")).toEqual(before);
  expect(await runtime.sessions.search("needle")).not.toEqual([]);
  expect(await runtime.sessions.send(id, { text: "needle", key: "k" })).toMatchObject({ seq });
  expect(await runtime.host.records.list("outbox")).toHaveLength(1);
});

const PAGE = 4096;
const rootOf = (path: string, table: string) => {
  const db = openSqliteFile(path);
  const page = db.prepare("SELECT rootpage FROM sqlite_schema WHERE name = ?").pluck().get(table) as number;
  db.close();
  return (page - 1) * PAGE;
};
const wipe = (path: string, at: number) =>
  writeFileSync(path, readFileSync(path).fill(0xab, at - (at % PAGE), at - (at % PAGE) + PAGE));

test.each<[string, (path: string) => void, boolean]>([
  ["its header and schema", (path) => wipe(path, 0), true],
  ["the root of its entries", (path) => wipe(path, rootOf(path, "entries")), true],
  ["its list of sessions", (path) => wipe(path, rootOf(path, "sessions")), true],
  ["a page of entries", (path) => wipe(path, readFileSync(path).indexOf("line 200")), false],
  ["its end", (path) => truncateSync(path, readFileSync(path).indexOf("line 200")), false],
])("a database that has lost %s is salvaged into a new one, and left alone", async (_, damage, whole) => {
  const bench = await transferBench();
  const { home } = bench.runtime.settings;
  const noise = Array.from({ length: 3000 }, (_, at) => (at * 2654435761).toString(36)).join(" ");
  const first = await bench.import([pi.header(), pi.user("first"), pi.reply(noise)]);
  const fork = (await bench.runtime.sessions.fork(first, {})).id;
  await bench.runtime.sessions.delete(await bench.import([pi.header({ id: "p2" }), pi.user("deleted")]));
  const long = await bench.import([
    pi.header({ id: "p3" }),
    ...Array.from({ length: 400 }, (_, at) => pi.user(`line ${at}`)),
  ]);
  await bench.engine.store.records.put("token", "k", { owner: "someone" });
  const before = await Promise.all([first, fork, long].map(bench.lines));
  await bench.close();
  const path = join(home, "perdure.db");
  damage(path);
  const damaged = readFileSync(path);

  const [check] = await checkStore(bench.runtime.settings, true);
  expect(readFileSync(path).equals(damaged)).toBe(true);
  expect(check!.found.includes(`${long} lost`), check!.found).toBe(!whole);
  execSync(check!.fix!.split("\n")[1]!);

  const after = await transferBench({ settings: { home } });
  expect(statuses(await checkStore(after.runtime.settings, false))).toEqual(["ok", "ok"]);
  const [one, two, three] = await Promise.all([first, fork, long].map(after.lines));
  expect([one, two, await after.count()]).toEqual([before[0], before[1], 3]);
  if (whole) expect(three).toEqual(before[2]);
  else expect(three).toEqual(expect.arrayContaining(["user: line 0", expect.stringContaining("were lost")]));
  expect((await after.engine.store.records.get("token", "k"))?.value).toEqual({ owner: "someone" });
  expect((await after.runtime.ask(long, "go on")).outcome).toBe("completed");
  expect(await after.runtime.sessions.search("first")).not.toEqual([]);
});

test("salvage reads commits that are only in the WAL", async () => {
  const bench = await transferBench();
  await bench.import([pi.header(), pi.user("first")]);
  const home = tempDir();
  execSync(`cp perdure.db perdure.db-wal '${home}'`, { cwd: bench.runtime.settings.home });
  const wal = join(home, "perdure.db-wal");
  writeFileSync(wal, readFileSync(wal, "latin1").replaceAll("SQLite format 3", "not a database!"), "latin1");
  wipe(join(home, "perdure.db"), 0);
  const [check] = await checkStore(defaultSettings(home, {}), true);
  expect([check!.found, existsSync(wal)]).toEqual([expect.stringContaining("salvaged.db: 1."), true]);
});

test("doctor names what is wrong with the setup, and how to fix it, with no secret", async () => {
  const provider = await startFakeProvider(() => ({
    error: { status: 401, message: "bad key hunter2-hunter2-hunter2" },
  }));
  const platform = createServer((request, response) =>
    response.end(JSON.stringify({ ok: request.url === "/botgood/getMe" })),
  );
  await new Promise<void>((resolve) => platform.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => provider.close());
  onTestFinished(() => void platform.close());
  const home = tempDir();
  chmodSync(home, 0o755);
  const base = defaultSettings(home, { TELEGRAM_BOT_TOKEN: "good", SLACK_BOT_TOKEN: "half" });
  const telegram = { allow: [], apiUrl: `http://127.0.0.1:${(platform.address() as AddressInfo).port}` };
  const model = {
    model: "compatible/fake",
    compatibleBaseUrl: provider.url,
    compatibleApiKey: "hunter2-hunter2-hunter2",
  };
  const settings = { ...base, ...model, sandbox: "none" as const, channels: { ...base.channels, telegram } };
  const byName = async (...args: Parameters<typeof checkSetup>) =>
    Object.fromEntries((await checkSetup(...args)).map((check) => [check.name, check]));

  expect(await byName(settings, false)).toMatchObject({
    git: { status: "ok" },
    sandbox: { status: "warning" },
    model: { status: "ok" },
    slack: { status: "failed", found: "SLACK_APP_TOKEN is not set." },
    permissions: { status: "warning", fix: expect.stringContaining("chmod") },
  });
  expect(provider.requests).toEqual([]);
  const tried = await byName(settings, true);
  expect(tried).toMatchObject({
    model: { status: "failed", fix: expect.stringContaining("key") },
    telegram: { status: "ok" },
  });
  expect(JSON.stringify(tried)).not.toContain("hunter2");
  const wrong = await byName({ ...settings, model: "anthropic/x", env: { TELEGRAM_BOT_TOKEN: "bad" } }, true);
  expect(wrong).toMatchObject({
    model: { fix: expect.stringContaining("ANTHROPIC_API_KEY") },
    telegram: { status: "failed" },
  });
  expect(statuses(["20.9.0", "20.19.0", "24.1.0"].map(checkNode))).toEqual(["failed", "ok", "ok"]);
});
