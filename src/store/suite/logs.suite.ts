import { expect, test } from "vitest";
import { DAILY_COST, dailyCostKey, OUTBOX } from "../../session/fold/projection.js";
import type { ReadRange } from "../store.js";
import { add, type Backend, created, input, runEnded, said, spent, start, texts } from "./fixtures.suite.js";

const outgoing = { type: "outgoing", to: { channel: "c", chat: "1" }, message: { kind: "text", text: "hi" } } as const;

export function logCases(backend: Backend): void {
  test("what was appended is there after reopening, whatever its text", async () => {
    const { open } = await backend();
    const store = await open({ now: () => 42 });
    const id = await start(store);
    const written = ["", "nul \0 inside", "half \ud83d pair", "日本語 🙂\r\n", "long ".repeat(50_000)];
    const header = await add(store, id, written.map(said));
    await store.close();
    const again = await open();
    expect(await texts(again, id)).toEqual(written);
    expect(await again.get(id)).toEqual({ header, held: false });
    expect((await again.read(id)).map(({ seq, at }) => [seq, at])).toEqual([1, 2, 3, 4, 5, 6].map((seq) => [seq, 42]));
  });

  test("reads ranges, and finds where a fold can start", async () => {
    const store = await (await backend()).open();
    const id = await start(store);
    await add(store, id, [said("2"), { type: "cleared" }, said("4"), { type: "cleared" }, said("6")]);
    const seqs = async (range: ReadRange) => (await store.read(id, range)).map(({ seq }) => seq);
    expect(await seqs({ after: 2, before: 5 })).toEqual([3, 4]);
    expect(await seqs({ after: 1, limit: 2 })).toEqual([2, 3]);
    expect(await seqs({ before: 6, limit: 2, newestFirst: true })).toEqual([5, 4]);
    expect(await seqs({ types: ["said"], limit: 2, newestFirst: true })).toEqual([6, 4]);
    expect(await seqs({ after: 5, before: Number.MAX_SAFE_INTEGER, limit: Infinity })).toEqual([6]);
    for (const empty of [{ after: 6 }, { after: 2 ** 40 }, { before: 1 }, { limit: 0 }, { types: [] }]) {
      expect(await seqs(empty)).toEqual([]);
    }
    expect(await Promise.all([1, 2, 3, 4, 5, 6].map((seq) => store.baseAt(id, seq)))).toEqual([1, 1, 3, 3, 5, 5]);
  });

  test("an unknown session is not found", async () => {
    const store = await (await backend()).open();
    expect(await store.get("x")).toBeUndefined();
    const search = store.search({ text: "a", within: { session: "x" }, limit: 1 });
    const calls = [store.read("x"), store.append("x", []), store.baseAt("x", 1), store.claim("x"), store.delete("x")];
    await Promise.all([search, ...calls].map((call) => expect(call).rejects.toMatchObject({ code: "not_found" })));
  });

  test("an id is unique, and a name is unique for its owner", async () => {
    const store = await (await backend()).open();
    const first = await start(store, { name: "n" });
    const second = await start(store);
    await start(store, { name: "n", owner: "bob" });
    const conflict = { code: "conflict" };
    await expect(store.create([created({ id: first })])).rejects.toMatchObject(conflict);
    await expect(start(store, { name: "n" })).rejects.toMatchObject(conflict);
    await expect(store.append(second, [{ type: "configured", name: "n" }])).rejects.toMatchObject(conflict);
    await add(store, first, [{ type: "configured", name: null }]);
    await add(store, second, [{ type: "configured", name: "n" }]);
    expect(await store.resolve("ann", "n")).toEqual([second]);
  });

  test("a repeated key is one input, also from two processes at once", async () => {
    const { open } = await backend();
    const [a, b] = [await open(), await open()];
    const [id, other] = [await start(a), await start(a)];
    const results = await Promise.all([a, b, a].map((store) => store.append(id, [input("once", "k\0")])));
    expect(results.filter(({ kind }) => kind !== "appended")).toEqual(Array(2).fill({ kind: "duplicate", seq: 2 }));
    expect(await texts(b, id)).toEqual(["once"]);
    await add(a, other, [input("elsewhere", "k\0")]);
  });

  test("appends from two processes interleave without gaps, each in its order", async () => {
    const { open } = await backend();
    const stores = [await open(), await open()];
    const id = await start(stores[0]);
    const sent = stores.map((_, writer) => Array.from({ length: 10 }, (_, n) => `${writer}.${n}`));
    await Promise.all(
      stores.map(async (store, writer) => {
        for (const text of sent[writer]) await add(store, id, [said(text)]);
      }),
    );
    const stored = await texts(stores[0], id);
    expect(["0", "1"].map((writer) => stored.filter((text) => text.startsWith(writer)))).toEqual(sent);
  });

  test("honours ifHead and maxWaiting, and drops what is moot unless it is verbatim", async () => {
    const store = await (await backend()).open();
    const id = await start(store);
    expect(await store.append(id, [said("a")], { ifHead: 0 })).toEqual({ kind: "head_moved" });
    expect(await store.append(id, [runEnded], { ifHead: 1 })).toMatchObject({ entries: [], header: { head: 1 } });
    expect(await add(store, id, [runEnded], { verbatim: true })).toMatchObject({ head: 2 });
    await add(store, id, [input("runs"), input("waits")], { maxWaiting: 1 });
    await expect(store.append(id, [input("no")], { maxWaiting: 1 })).rejects.toMatchObject({ code: "limit" });
    expect(await store.read(id, { after: 3 })).toMatchObject([{ text: "waits", queued: true }]);
  });

  test("an append that fails leaves nothing, and takes no other with it", async () => {
    const store = await (await backend()).open();
    const [a, b] = [await start(store), await start(store)];
    const results = await Promise.allSettled([
      store.append(a, [said("before")]),
      store.append(a, [input("lost", "k"), outgoing], { also: [{ session: b, events: [spent(Number.NaN)] }] }),
      store.append(b, [said("after")]),
    ]);
    expect(results).toMatchObject([{ status: "fulfilled" }, { reason: { code: "invalid" } }, { status: "fulfilled" }]);
    await add(store, a, [input("kept", "k")]);
    expect([await texts(store, a), await texts(store, b)]).toEqual([["before", "kept"], ["after"]]);
    expect(await store.records.list(OUTBOX)).toEqual([]);
  });

  test("writes to other sessions in the same step, passing over one that is gone", async () => {
    const store = await (await backend()).open();
    const [a, b] = [await start(store), await start(store)];
    const also = ["session-gone", b].map((session) => ({ session, events: [said("also")] }));
    await store.append(a, [said("refused")], { also, ifHead: 9 });
    await add(store, a, [said("main")], { also });
    expect([await texts(store, a), await texts(store, b)]).toEqual([["main"], ["also"]]);
  });

  test("keeps the outbox and the day's cost with the log, but not for verbatim history", async () => {
    const store = await (await backend()).open({ now: () => 0 });
    const id = await start(store);
    await add(store, id, [outgoing, spent(0.25), spent(0.5)]);
    await add(store, id, [outgoing, spent(8)], { verbatim: true });
    expect(await store.records.list(OUTBOX)).toMatchObject([{ value: { session: id, seq: 2 } }]);
    expect(await store.records.get(DAILY_COST, dailyCostKey("ann", 0))).toMatchObject({ value: 0.75 });
    await add(store, id, [{ type: "outgoing_settled", outgoing: 2 }]);
    expect(await store.records.list(OUTBOX)).toEqual([]);
  });

  test("closing finishes pending writes and refuses later ones", async () => {
    const { open } = await backend();
    const store = await open();
    const id = await start(store);
    await Promise.all([store.append(id, [said("pending")]), store.close()]);
    await expect(store.append(id, [said("late")])).rejects.toMatchObject({ code: "unavailable" });
    await expect(store.read(id)).rejects.toMatchObject({ code: "unavailable" });
    expect(await texts(await open(), id)).toEqual(["pending"]);
  });
}
