import { DBOS } from "@dbos-inc/dbos-sdk";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { missingPostgres, type Postgres, query, startPostgres } from "../../../test/support/postgres.js";
import { tempDir } from "../../../test/support/temp.js";
import { directoryBlobs } from "../directory-blobs.js";
import { storeSuite } from "../store.suite.js";
import { add, claimed, input, said, scheduled, spent, start, texts } from "../suite/fixtures.suite.js";
import { Database } from "./database.js";
import { openPostgresStore, type PostgresStore } from "./index.js";
import { MIGRATIONS, migrate } from "./schema.js";
import { DbosWaker } from "./waker.js";

describe.skipIf(missingPostgres())("PostgreSQL", () => {
  let server: Postgres;
  let migrated: string;

  beforeAll(async () => {
    server = await startPostgres();
    migrated = await server.createDatabase();
    await (await openPostgresStore(migrated, { blobs: directoryBlobs("unused"), leaseMs: 60_000 })).close();
  });
  afterAll(() => server.remove());

  async function backend() {
    const url = await server.createDatabase(migrated);
    const blobs = directoryBlobs(tempDir());
    async function open(options = {}) {
      const store = await openPostgresStore(url, { blobs, leaseMs: 60_000, ...options });
      onTestFinished(() => store.close());
      return store;
    }
    return { open, blobs, url };
  }

  storeSuite(backend);

  test("of several processes that start together, one migrates, and an older release then refuses to run", async () => {
    const { open, url } = await backend();
    const older = await open({ leaseMs: 500 });
    const contact: boolean[] = [];
    older.heartbeat.events.on("contact", (connected) => contact.push(connected));
    const upgrade = (step: string) => migrate(new Database(url, 1000), [...MIGRATIONS, step]);
    await expect(upgrade("CREATE TABLE added (); nonsense")).rejects.toThrow("syntax error");
    await Promise.all([1, 2, 3].map(() => upgrade("CREATE TABLE added ()")));
    await expect(open()).rejects.toThrow("written by a newer Perdure");
    await expect.poll(() => contact).toContain(false);
  });

  test("names the database that it can't use, and never its password", async () => {
    const url = migrated.replace("postgres@", "postgres:hunter22@").replace(/\w+$/, "absent");
    const opening = openPostgresStore(url, { blobs: directoryBlobs("unused"), leaseMs: 1000 });
    await expect(opening).rejects.toThrow(/^PostgreSQL at [\d.:]+\/absent refused: database "absent" does not exist/);
  });

  test("finds words at both ends of an entry with more terms than one tsvector holds", async () => {
    const store = await (await backend()).open();
    const filler = Array.from({ length: 25_000 }, (_, n) => `${n}`.padStart(50, "w")).join(" ");
    await add(store, await start(store), [said(`opening ${filler} closing`)]);
    const hits = (text: string) => store.search({ text, within: { owner: "ann" }, limit: 9 });
    expect([await hits("opening closing"), await hits("opening not")]).toMatchObject([[{ seq: 2 }], []]);
  });

  test("after a lost connection, a holder's append goes through once, and watchers are told to look", async () => {
    const { open, url } = await backend();
    const store = await open({ leaseMs: 3000 });
    const id = await start(store);
    const epoch = await claimed(store, id);
    const heard: (string | null)[] = [];
    store.watch((session) => heard.push(session));
    await query(
      url,
      "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()",
    );
    await add(store, id, [said("result")], { epoch });
    expect(await texts(store, id)).toEqual(["result"]);
    await expect.poll(() => heard).toContain(null);
  });

  test("a process that stands still inside a transaction loses its locks, and commits nothing", async () => {
    const { open } = await backend();
    const [paused, other] = [await open({ leaseMs: 1000 }), await open()];
    const id = await start(other);
    const stalled = paused.database.write(async (sql) => {
      await sql.rows("UPDATE sessions SET name = 'late'");
      await add(other, id, [said("meanwhile")]);
    });
    await expect(stalled).rejects.toMatchObject({ code: "unavailable" });
    expect([await texts(other, id), await other.resolve("ann", "late")]).toEqual([["meanwhile"], []]);
  });

  describe("a statement that appends share", () => {
    /** Sessions whose rows the store remembers. */
    async function held(store: PostgresStore, count: number) {
      const ids = await Promise.all(Array.from({ length: count }, () => start(store)));
      for (const id of ids) await claimed(store, id).then(() => store.get(id));
      return ids;
    }

    test("stores entries, keys and costs, and leaves to a transaction what has changed since it was read", async () => {
      const { open } = await backend();
      const [store, other] = [await open(), await open()];
      const [a, b, repeated, behind, stale, gone] = await held(store, 6);
      await add(store, repeated, [input("first", "k")]);
      await add(other, behind, [said("first")]);
      await claimed(store, stale);
      await other.delete(gone);
      const transactions = vi.spyOn(store.database, "transaction");
      const results = await Promise.all([
        store.append(a, [said("a\\ \0 é"), spent(0.25)], { epoch: 1 }),
        store.append(b, [said("b"), spent(0.5)], { epoch: 1 }),
        store.append(repeated, [input("again", "k")]),
        store.append(behind, [said("second")], { epoch: 1 }),
        store.append(stale, [said("late"), spent(8)], { epoch: 1 }),
        store.append(gone, [said("lost")]).catch(({ code }) => ({ kind: code })),
      ]);
      expect(results.map(({ kind }) => kind).join()).toBe("appended,appended,duplicate,appended,stale_lease,not_found");
      expect(transactions).toHaveBeenCalledTimes(4);
      const stored = await Promise.all([a, b, repeated, behind, stale].map((id) => texts(other, id)));
      expect(stored).toEqual([["a\\ \0 é"], ["b"], ["first"], ["first", "second"], []]);
      expect(await other.records.list("daily-cost")).toMatchObject([{ value: 0.75 }]);
      expect((await other.get(a))?.header).toEqual((await store.get(a))?.header);
      expect(await other.search({ text: "b", within: { owner: "ann" }, limit: 9 })).toMatchObject([{ session: b }]);
    });

    test("does not wait for a session that another process has locked", async () => {
      const { open } = await backend();
      const [store, other] = [await open(), await open()];
      const [locked, free] = await held(store, 2);
      const { waiting } = await other.database.write(async (sql) => {
        await sql.rows("SELECT FROM sessions WHERE id = $1 FOR UPDATE", [locked]);
        const waiting = add(store, locked, [said("later")], { epoch: 1 });
        await add(store, free, [said("now")], { epoch: 1 });
        return { waiting };
      });
      await waiting;
      expect([await texts(store, locked), await texts(store, free)]).toEqual([["later"], ["now"]]);
    });

    test.each(["request", "answer"])("stores a holder's entry once when its %s is lost", async (lost) => {
      const store = await (await backend()).open();
      const [id] = await held(store, 1);
      const { pool } = store.database;
      const send = pool.query.bind(pool);
      const spy = vi.spyOn(pool, "query").mockImplementation(async (statement) => {
        if (!statement.text.startsWith("WITH free")) return send(statement);
        spy.mockRestore();
        if (lost === "answer") await send(statement);
        throw new Error("Connection terminated unexpectedly");
      });
      expect(await add(store, id, [said("result")], { epoch: 1 })).toMatchObject({ head: 2 });
      expect([vi.isMockFunction(pool.query), await texts(store, id)]).toEqual([false, ["result"]]);
    });
  });

  describe("the waker", () => {
    /** Takes up every session, but for the first offer of `reluctant`. */
    async function serve(store: PostgresStore, reluctant?: string) {
      const woken: { session: string; at: number }[] = [];
      const waker = new DbosWaker(store, "here", (error) => expect.unreachable(String(error)));
      onTestFinished(() => waker.stop());
      let declines = reluctant;
      await waker.start((session) => {
        if (session === declines) declines = undefined;
        else void store.claim(session).then(() => woken.push({ session, at: Date.now() }));
      });
      return woken;
    }

    test("a wake-up is stored with its input or not at all, and a far timer only once", async () => {
      const { open, url } = await backend();
      const store = await open();
      const [id, timed] = [await start(store), await start(store)];
      const queued = () => query(url, "SELECT status FROM perdure_dbos.workflow_status ORDER BY status");
      const also = [{ session: timed, events: [spent(Number.NaN)] }];
      await expect(store.append(id, [input("lost")], { also })).rejects.toThrow();
      expect(await queued()).toEqual([]);
      await add(store, id, [input("kept")]);
      await add(store, timed, [scheduled(Date.now() + 86_400_000)]);
      await store.release(timed, await claimed(store, timed));
      expect(await queued()).toEqual([{ status: "DELAYED" }, { status: "ENQUEUED" }]);
    });

    test("rests when there is no work, and comes back for input and for a timer that nobody announced", async () => {
      const { open } = await backend();
      const [store, other] = [await open(), await open()];
      const [plain, timed] = [await start(other), await start(other)];
      const woken = await serve(store);
      // A clock that races makes the time pass for which the queues are polled after the last work.
      const now = performance.now.bind(performance);
      let ahead = 0;
      const clock = vi.spyOn(performance, "now").mockImplementation(() => now() + ahead);
      onTestFinished(() => clock.mockRestore());
      const rested = () =>
        expect
          .poll(() => {
            ahead += 6000;
            return DBOS.isInitialized();
          })
          .toBe(false);
      await rested();
      await add(other, plain, [input("work")]);
      await expect.poll(() => woken).toMatchObject([{ session: plain }]);
      await rested();
      vi.spyOn(store.notices, "receive").mockImplementation(() => {});
      await add(other, timed, [scheduled(Date.now() + 200)]);
      await expect.poll(() => woken).toMatchObject([{ session: plain }, { session: timed }]);
    });

    test("wakes for input, a timer, a dead holder, a refusal and a wake-up that a dead node began", async () => {
      const { open, url } = await backend();
      const [store, dead] = [await open(), await open()];
      const [begun, plain, timed, orphan, refused] = await Promise.all([1, 2, 3, 4, 5].map(() => start(store)));
      const bound = (node: string) => start(store, { workspace: { kind: "directory", path: "/p", node } });
      const [here, elsewhere] = [await bound("here"), await bound("there")];
      await add(store, begun, [input("work")]);
      await query(url, "UPDATE perdure_dbos.workflow_status SET status = 'PENDING', executor_id = 'dead'");
      await claimed(dead, orphan);
      for (const id of [elsewhere, here, plain, orphan, refused]) await add(store, id, [input("work")]);
      const dueAt = Date.now() + 500;
      await add(store, timed, [scheduled(dueAt)]);
      const woken = await serve(store, refused);
      await dead.close();
      await expect
        .poll(() => new Set(woken.map(({ session }) => session)))
        .toEqual(new Set([begun, plain, timed, orphan, refused, here]));
      expect(woken.find(({ session }) => session === timed)?.at).toBeGreaterThanOrEqual(dueAt);
    });
  });
});
