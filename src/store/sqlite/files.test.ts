import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { tempDir } from "../../../test/support/temp.js";
import { databasePath } from "../home.js";
import { add, claimed, fork, input, said, start, texts } from "../suite/fixtures.suite.js";
import { openSqliteStore } from "./index.js";
import { openSqliteFile } from "./open-file.js";
import { MIGRATIONS, migrate } from "./schema.js";

async function open(home: string) {
  const store = await openSqliteStore(home);
  onTestFinished(() => store.close());
  return store;
}

function raw(home: string) {
  const db = openSqliteFile(databasePath(home));
  onTestFinished(() => void db.close());
  return db;
}

async function closedHome() {
  const home = tempDir();
  const store = await open(home);
  const id = await start(store);
  await add(store, id, [said("first"), said("second ".repeat(50)), said("third")]);
  await store.close();
  return { home, id };
}

test("every file is private, and a holder's file goes when it closes", async () => {
  const home = tempDir();
  const store = await open(home);
  await claimed(store, await start(store));
  const found = readdirSync(home, { recursive: true }).map((name) => statSync(join(home, String(name))));
  expect(found.filter((item) => item.isFile()).map(({ mode }) => mode & 0o777)).toEqual(Array(5).fill(0o600));
  await store.close();
  expect(readdirSync(join(home, "holders"))).toEqual([]);
});

test("an older format is migrated all or nothing, and a newer one is refused untouched", async () => {
  const { home, id } = await closedHome();
  const running = await open(home);
  await add(running, id, []);
  const db = raw(home);
  const next = [...MIGRATIONS, "CREATE TABLE later (a)"];
  expect(() => migrate(db, [...next, "nonsense"])).toThrow(/syntax/);
  migrate(db, next);
  expect(db.prepare("SELECT count(*) FROM entries LEFT JOIN later").pluck().get()).toBe(4);
  await expect(running.append(id, [said("a")])).rejects.toThrow(/newer Perdure/);
  await running.close();
  db.close();
  const before = readFileSync(databasePath(home));
  await expect(open(home)).rejects.toThrow(/newer Perdure.*Upgrade/);
  expect(readFileSync(databasePath(home)).equals(before)).toBe(true);
});

test("a file that is no database, or another program's, is refused", async () => {
  const [garbage, foreign] = [tempDir(), tempDir()];
  writeFileSync(databasePath(garbage), "not a database ".repeat(100));
  await expect(open(garbage)).rejects.toMatchObject({ code: "damaged" });
  raw(foreign).exec("CREATE TABLE theirs (a)");
  await expect(open(foreign)).rejects.toThrow(/another program/);
});

test.each(["sessions", "entries"])("a damaged page of %s is an error, never an empty result", async (table) => {
  const { home, id } = await closedHome();
  const db = raw(home);
  const page = db.prepare("SELECT rootpage FROM sqlite_schema WHERE name = ?").pluck().get(table) as number;
  const size = db.pragma("page_size", { simple: true }) as number;
  db.close();
  writeFileSync(databasePath(home), readFileSync(databasePath(home)).fill(0, (page - 1) * size, page * size));
  const store = await open(home);
  const damaged = { code: "damaged", message: expect.stringContaining("doctor --repair") };
  await expect(store.read(id)).rejects.toMatchObject(damaged);
  await expect(store.append(id, [said("a")])).rejects.toMatchObject(damaged);
  if (table === "sessions") await expect(store.list({ limit: 9 })).rejects.toMatchObject(damaged);
});

test.each([
  "UPDATE entries SET body = unhex(substr(hex(body), 1, length(body) * 2 - 8) || '00000000')",
  "UPDATE entries SET type = 'reply'",
  "DELETE FROM entries",
])("a damaged row fails its own session alone: %s", async (damage) => {
  const { home, id } = await closedHome();
  raw(home).exec(`${damage} WHERE place & 255 = 3`);
  const store = await open(home);
  await expect(store.read(id)).rejects.toMatchObject({ code: "damaged", message: expect.stringContaining(id) });
  expect(await store.search({ text: "third", within: { owner: "ann" }, limit: 9 })).toHaveLength(1);
  await store.delete(id);
});

test("a write waits for another process's lock without stopping reads", async () => {
  const { home, id } = await closedHome();
  const store = await open(home);
  const other = raw(home).exec("BEGIN IMMEDIATE");
  const appending = add(store, id, [said("waited")]);
  await new Promise(setImmediate);
  expect(await texts(store, id)).toHaveLength(3);
  other.exec("COMMIT");
  expect(await appending).toMatchObject({ head: 5 });
});

test("appends of one turn share a commit, and a holder's commit writes two pages", async () => {
  const { home, id } = await closedHome();
  const store = await open(home);
  const epoch = await claimed(store, id);
  const db = raw(home);
  db.pragma("wal_checkpoint(TRUNCATE)");
  await Promise.all([input("a"), said("b"), said("c")].map((event) => add(store, id, [event], { epoch })));
  expect(db.pragma("wal_checkpoint")).toMatchObject([{ log: 2 }]);
});

test("after delete and vacuum, no byte of the text is left, not even its index terms", async () => {
  const home = tempDir();
  const store = await open(home);
  const marker = "qzjxvmarker";
  const id = await start(store);
  const child = await fork(store, id, await add(store, id, [said("inherited")]));
  await add(store, id, [{ type: "configured", name: marker, title: marker }, input(marker, marker)]);
  await store.records.put("kind", marker, marker, { session: id });
  await store.search({ text: marker, within: { owner: "ann" }, limit: 1 });
  const db = raw(home);
  const inIndex = db.prepare("SELECT count(*) FROM terms_data WHERE instr(block, CAST(? AS BLOB))").pluck();
  expect(inIndex.get(marker)).toBe(1);
  db.close();
  await store.delete(id);
  await store.vacuum();
  expect(await texts(store, child)).toEqual(["inherited"]);
  expect(statSync(`${databasePath(home)}-wal`).size).toBe(0);
  expect(readFileSync(databasePath(home)).includes(marker)).toBe(false);
});

test("the index catches up by itself once appends pause", async () => {
  const { home, id } = await closedHome();
  await add(await open(home), id, [said("fourth")]);
  const indexed = raw(home).prepare("SELECT count(*) FROM terms").pluck();
  expect(indexed.get()).toBe(0);
  await expect.poll(() => indexed.get()).toBe(4);
});
