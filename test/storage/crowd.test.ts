import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test, vi } from "vitest";
// The thread's file exists only in the build.
import { openSqliteStore } from "../../dist/store/sqlite/index.js";
import { foldAll } from "../../src/session/fold/fold.js";
import { add, claimed, created, input, said, spent, start, texts } from "../../src/store/suite/fixtures.suite.js";
import { tempDir } from "../support/temp.js";

const STORE = new URL("../../dist/store/sqlite/index.js", import.meta.url).href;

async function open(home: string, options?: object) {
  const store = await openSqliteStore(home, options);
  onTestFinished(() => store.close());
  return store;
}

/** A store in which 40 sessions have appended until the thread took over. */
async function crowded(options?: object) {
  const home = tempDir();
  const store = await open(home, options);
  const ids: string[] = await Promise.all(Array.from({ length: 40 }, () => start(store)));
  const round = (text: string) => Promise.all(ids.map((id) => add(store, id, [said(text)])));
  let rounds = 0;
  for (; !store.thread.isInUse; rounds++) await round("before");
  return { home, store, ids, round, rounds };
}

test("in a crowd, appends keep their order, their refusals and their records, beside other writes", async () => {
  const { store, ids, round, rounds } = await crowded();
  const [ordered = "", keyed = "", leased = "", faulty = ""] = ids;
  const epoch = await claimed(store, leased);
  const append = (id: string, event: object, options?: object) =>
    store.append(id, [event], options).then(
      ({ kind }) => kind,
      ({ code }) => code,
    );
  const numbers = Array.from({ length: 60 }, (_, n) => String(n));
  const [, , , ...outcomes] = await Promise.all([
    round("beside"),
    Promise.all(numbers.map((n) => add(store, ordered, [said(n)]))),
    Promise.all(ids.map((id) => Promise.all([add(store, id, [spent(1)]), store.records.add("count", "all", 1)]))),
    append(keyed, input("once", "key")),
    append(keyed, input("once", "key")),
    append(leased, said("mine"), { epoch }),
    append(leased, said("theirs"), { epoch: epoch + 1 }),
    append(leased, said("late"), { ifHead: 1 }),
    append(faulty, { ...said("bad"), source: 7 }),
    append(faulty, { ...said("bad"), source: () => 7 }),
    append(faulty, said("unheld"), { ifRecord: { kind: "none", key: "none" } }),
    append("session-gone", said("lost")),
  ]);
  expect(outcomes).toEqual([
    ...["appended", "duplicate", "appended", "stale_lease", "head_moved"],
    ...["invalid", "invalid", "unavailable", "not_found"],
  ]);
  expect((await texts(store, ordered)).slice(rounds)).toEqual(["beside", ...numbers]);
  expect((await texts(store, faulty)).slice(rounds)).toEqual(["beside"]);
  const sums = [...(await store.records.list("daily-cost")), await store.records.get("count", "all")];
  expect(sums.map(({ value }) => value)).toEqual([40, 40]);
  expect(await store.search({ text: "beside", within: { owner: created().owner }, limit: 100 })).toHaveLength(40);
});

test("in a crowd, an append gives the entries and the header that it stored", async () => {
  const { store, ids, round } = await crowded();
  const moot = { type: "call_finished", call: "1.0", status: "ok", output: "late" };
  const given = [[input("first"), input("queued")], [moot, said("kept")], [{ ...said("dated"), at: 5 }], [moot]];
  const [, ...appended] = await Promise.all([
    round("beside"),
    ...given.map((events, at) => store.append(ids[at], events)),
  ]);
  expect(appended.map(({ entries }) => entries.length)).toEqual([2, 1, 1, 0]);
  for (const [at, { entries, header }] of appended.entries()) {
    expect(entries).toEqual(await store.read(ids[at], { after: header.head - entries.length }));
    expect(header).toEqual((await store.get(ids[at])).header);
  }
});

test("in a crowd the thread writes plain appends, also several to one session", async () => {
  const { store, ids } = await crowded();
  const [held = "", unheld = "", ...others] = ids;
  const epoch = await claimed(store, held);
  const onEventLoop = vi.spyOn(store.writer, "append");
  const three = (id: string, options?: object) => ["a", "b", "c"].map((text) => add(store, id, [said(text)], options));
  await Promise.all([...others.flatMap((id) => three(id)), ...three(held, { epoch }), ...three(unheld)]);
  expect(onEventLoop.mock.calls.filter(([id]) => !others.includes(id))).toEqual([]);
  for (const id of [held, unheld]) expect((await texts(store, id)).slice(-3)).toEqual(["a", "b", "c"]);
});

test("in a crowd, an append that also writes to another session keeps its place", async () => {
  const { store, ids, round } = await crowded();
  const [parent = "", child = ""] = ids.slice(-2);
  const also = [{ session: parent, events: [said("told")] }];
  await Promise.all([
    round("first"),
    add(store, child, [said("second")], { also }),
    add(store, child, [said("third")]),
  ]);
  expect((await texts(store, child)).slice(-3)).toEqual(["first", "second", "third"]);
  expect((await texts(store, parent)).slice(-2).sort()).toEqual(["first", "told"]);
});

test.each([1, 2, 3])(
  "in a crowd, appends keep their order after %i that another process made unseen",
  async (count) => {
    const { home, store, ids, round } = await crowded();
    const [id = ""] = ids;
    const epoch = await claimed(store, id);
    await round("known");
    const other = await open(home);
    for (let made = 0; made < count; made++) await add(other, id, [spent(1)]);
    const mine = ["a", "b", "c", "d"];
    await Promise.all([...mine.map((text) => add(store, id, [said(text)], { epoch })), round("beside")]);
    expect((await texts(store, id)).slice(-5)).toEqual([...mine, "beside"]);
    const { header } = await other.get(id);
    expect(header).toEqual(foldAll(await other.read(id)).header);
    expect(header.usage.cost).toBe(count);
  },
);

test("in a crowd, appends keep their order behind another that leaves the same header", async () => {
  const frozen = { now: () => 5 };
  const { home, store, ids, round } = await crowded(frozen);
  const id = ids.at(-1)!;
  await claimed(store, id);
  await round("known");
  await add(await open(home, frozen), id, [said("other")]);
  // So many that they fill several batches.
  const numbers = Array.from({ length: 100 }, (_, n) => String(n));
  await Promise.all([round("first"), ...numbers.map((n) => add(store, id, [said(n)]))]);
  expect((await texts(store, id)).slice(-102)).toEqual(["other", "first", ...numbers]);
});

test("closing keeps an append behind one that the thread is about to refuse", async () => {
  const { home, store, ids, round } = await crowded();
  const id = ids.at(-1)!;
  await claimed(store, id);
  await round("known");
  const other = await open(home);
  await add(other, id, [spent(1)]);
  const first = add(store, id, [said("first")]);
  await new Promise(setImmediate);
  await Promise.all([first, add(store, id, [said("second")]), store.close()]);
  expect((await texts(other, id)).slice(-2)).toEqual(["first", "second"]);
});

test("in a crowd, a session that another process took or deleted gets no append", async () => {
  const { home, store, ids, round } = await crowded();
  const [released = "", taken = "", deleted = ""] = ids;
  const epochs = await Promise.all([released, taken, deleted].map((id) => claimed(store, id)));
  await round("known");
  const other = await open(home);
  await Promise.all([other.release(released, epochs[0]), other.release(taken, epochs[1]), other.delete(deleted)]);
  await claimed(other, taken);
  const [, ...outcomes] = await Promise.all([
    Promise.all(ids.slice(3).map((id) => add(store, id, [said("beside")]))),
    ...epochs.map((epoch, at) =>
      store.append(ids[at], [said("late")], { epoch }).then(
        ({ kind }) => kind,
        ({ code }) => code,
      ),
    ),
  ]);
  expect(outcomes).toEqual(["stale_lease", "stale_lease", "not_found"]);
});

test("closing in a crowd stores what it acknowledged, and nothing that it refused", async () => {
  const { home, store, ids } = await crowded();
  const outcomes = Promise.allSettled(ids.map((id) => add(store, id, [said("last")])));
  await new Promise(setImmediate);
  await store.close();
  const again = await open(home);
  const stored = await Promise.all(ids.map(async (id) => (await texts(again, id)).includes("last")));
  expect(stored).toEqual((await outcomes).map(({ status }) => status === "fulfilled"));
  expect(stored).toContain(true);
});

test("another process's append is noticed in a crowd", async () => {
  const { home, store, ids, round } = await crowded();
  const other = await open(home);
  let seen = false;
  store.watch(async (session: string | null) => {
    if (session === null && !seen) seen = (await texts(store, ids[0]!)).includes("outside");
  });
  await add(other, ids[0]!, [said("outside")]);
  while (!seen) await round("more");
  expect(store.thread.isInUse).toBe(true);
});

test("what the thread acknowledged outlasts kill -9", async () => {
  const home = tempDir();
  const store = await open(home);
  const ids = await Promise.all(Array.from({ length: 40 }, () => start(store)));
  const program = `
    const store = await (await import(${JSON.stringify(STORE)})).openSqliteStore(${JSON.stringify(home)});
    for (const id of ${JSON.stringify(ids)}) (async () => {
      for (;;) {
        const { header } = await store.append(id, [${JSON.stringify(said("again"))}]);
        if (store.thread.isInUse) console.log(id, header.head);
      }
    })();`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", program], { stdio: ["ignore", "pipe", 2] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const exited = once(child, "exit");
  const acknowledged = new Map<string, number>();
  let lines = 0;
  for await (const line of createInterface(child.stdout!)) {
    const [id, head] = line.split(" ");
    if (head) acknowledged.set(id!, Number(head));
    if (++lines === 400) child.kill("SIGKILL");
  }
  await exited;
  expect(acknowledged.size).toBe(40);
  for (const [id, head] of acknowledged) expect((await store.read(id)).length).toBeGreaterThanOrEqual(head);
});
