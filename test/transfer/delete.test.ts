import { execFileSync } from "node:child_process";
import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { decodeEntry, type EntryRow } from "../../src/store/codec.js";
import { openSqliteFile } from "../../src/store/sqlite/open-file.js";
import { transferBench } from "./bench.js";
import { pi } from "./records.js";

/** The kinds of place in a home that hold the marker: as bytes, in a decompressed row, or in a git object. */
function placesOf(home: string, marker: string) {
  const found = new Set<string>();
  const names = readdirSync(home, { recursive: true, encoding: "utf8" }).filter((name) =>
    lstatSync(join(home, name)).isFile(),
  );
  for (const name of names) {
    // Closing a database file in this process would drop SQLite's locks on it.
    const bytes = /^(perdure\.db|holders)/.test(name)
      ? execFileSync("cat", [join(home, name)], { maxBuffer: 1e8 })
      : readFileSync(join(home, name));
    if (bytes.includes(marker)) found.add(name.replace(/[-/].*/, ""));
    if (!/^snapshots\/.*\/HEAD$/.test(name)) continue;
    const objects = execFileSync("git", [
      "--git-dir",
      dirname(join(home, name)),
      "cat-file",
      "--batch-all-objects",
      "--batch",
    ]);
    if (objects.includes(marker)) found.add("git objects");
  }
  const db = openSqliteFile(join(home, "perdure.db"), { readonly: true });
  const rows = db.prepare("SELECT 1 AS seq, at, type, body FROM entries").all() as EntryRow[];
  db.close();
  if (rows.some((row) => JSON.stringify(decodeEntry(row, "")).includes(marker))) found.add("rows");
  return [...found].sort();
}

test("after delete and gc a session's text is nowhere, apart from what a fork needs", async () => {
  const bench = await transferBench();
  const { runtime } = bench;
  const { sessions, settings } = runtime;
  const [shared, own] = ["qzsharedmarker", "xjownmarker"];
  const spread = async (id: string, marker: string) => {
    await runtime.shell(id, `echo ${marker} > ${marker}.txt; export V=${marker}; seq 9000; echo ${marker}; seq 9000`);
    await runtime.use(id, "task", { prompt: marker });
  };
  const other = await runtime.create({ cwd: undefined });
  await runtime.shell(other, "echo stays > a.txt");
  const id = await runtime.create({ cwd: undefined });
  await spread(id, shared);
  const fork = (await sessions.fork(id, {})).id;
  await spread(id, own);
  await runtime.use(id, "job", { action: "start", name: "log", command: `echo ${own}; sleep 600`, kind: "service" });
  await sessions.wait(id, { input: (await sessions.send(id, { text: own, key: own })).seq });
  await sessions.update(id, { name: own });
  await sessions.compact(id).then(() => sessions.wait(id));
  const imported = await bench.import([pi.header(), pi.user(own)]);
  expect(await sessions.search(own)).not.toEqual([]);
  expect(placesOf(settings.home, own)).toEqual(
    expect.arrayContaining(["blobs", "git objects", "perdure.db", "rows", "workspaces"]),
  );

  for (const each of [id, imported]) await sessions.delete(each);
  await sessions.gc();
  expect([placesOf(settings.home, own), await sessions.search(own)]).toEqual([[], []]);
  expect(await runtime.shell(fork, "cat *.txt; echo $V")).toBe(`${shared}\n${shared}`);

  await sessions.delete(fork);
  await sessions.gc();
  expect(placesOf(settings.home, shared)).toEqual([]);
  expect(await runtime.shell(other, "cat a.txt")).toBe("stays");
});

test("gc spares what a transfer has stored and not yet named", async () => {
  const { engine, runtime } = await transferBench();
  const blob = await engine.gcHold.during(async () => {
    const blob = await engine.blobs.put(Buffer.from("on its way"));
    await runtime.sessions.gc();
    return blob;
  });
  expect(await engine.blobs.has(blob)).toBe(true);
});
