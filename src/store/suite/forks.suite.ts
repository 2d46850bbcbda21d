import fc from "fast-check";
import { expect, test } from "vitest";
import type { Header } from "../../session/format/state.js";
import type { Store } from "../store.js";
import { add, type Backend, created, fork, input, said, start, texts } from "./fixtures.suite.js";

async function stored(store: Store): Promise<string[]> {
  const all: string[] = [];
  for await (const batch of store.scan(["said"]))
    all.push(...batch.map((entry) => ("text" in entry ? entry.text : "")));
  return all.sort();
}

/** A session as it should be: the header after each entry, and the entry's text if it has one. */
interface Expected {
  id: string;
  history: { header: Header; text?: string }[];
}

const textsOf = ({ history }: Expected): string[] => history.flatMap(({ text }) => text ?? []);

async function perform(store: Store, live: Expected[], [step, which, where]: [string, number, number], text: string) {
  const session = live[which % live.length];
  if (!session) {
    const header = await store.create([created()]);
    live.push({ id: header.id, history: [{ header }] });
  } else if (step === "append") {
    session.history.push({ header: await add(store, session.id, [said(text)]), text });
  } else if (step === "fork") {
    const history = session.history.slice(0, 1 + (where % session.history.length));
    const id = await fork(store, session.id, history[history.length - 1].header);
    live.push({ id, history: [...history, { header: (await store.get(id))?.header ?? expect.unreachable() }] });
  } else {
    await store.delete(session.id);
    live.splice(live.indexOf(session), 1);
  }
}

export function forkCases(backend: Backend): void {
  test("a fork continues from its parent's position, with its base but not its keys", async () => {
    const store = await (await backend()).open();
    const parent = await start(store);
    const at = await add(store, parent, [{ type: "cleared" }, input("shared", "k")]);
    await add(store, parent, [said("parent only")]);
    const child = await fork(store, parent, at);
    const header = await add(store, child, [input("child only", "k"), { type: "cleared" }]);
    expect(header).toMatchObject({ head: 6, parent: { id: parent, at: 3 } });
    expect(await texts(store, child)).toEqual(["shared", "child only"]);
    const backwards = await store.read(child, { before: 6, limit: 3, newestFirst: true });
    expect(backwards.map(({ type, seq }) => `${seq} ${type}`)).toEqual(["5 input", "4 forked", "3 input"]);
    expect(await store.baseAt(child, 5)).toBe(2);
  });

  test("a deleted session is gone everywhere, and its name and id are free", async () => {
    const store = await (await backend()).open();
    const id = await start(store, { name: "n" });
    const from = await add(store, id, [input("old", "k")]);
    const child = await fork(store, id, from);
    await store.records.put("kind", "its", 1, { session: id });
    await store.records.put("kind", "other", 1);
    await store.delete(id);
    expect(await store.get(id)).toBeUndefined();
    expect((await store.list({ limit: 9 })).sessions).toMatchObject([{ header: { id: child } }]);
    expect((await store.due(Date.now())).sessions).toEqual([]);
    expect(await store.records.list("kind")).toMatchObject([{ key: "other" }]);
    await expect(fork(store, id, from)).rejects.toMatchObject({ code: "not_found" });
    await add(store, await start(store, { id, name: "n" }), [input("new", "k")]);
    expect([await texts(store, id), await texts(store, child)]).toEqual([["new"], ["old"]]);
  });

  test("through any forks and deletions, sessions stay whole and only what they need is stored, once", async () => {
    const store = await (await backend()).open();
    const step = fc.tuple(fc.constantFrom("append", "append", "append", "fork", "fork", "delete"), fc.nat(), fc.nat());
    const property = fc.asyncProperty(fc.array(step, { minLength: 15, maxLength: 25 }), async (steps) => {
      const live: Expected[] = [];
      const check = async () => expect(await stored(store)).toEqual([...new Set(live.flatMap(textsOf))].sort());
      for (const [index, step] of steps.entries()) await perform(store, live, step, `text ${index}`);
      while (live.length > 0) {
        await check();
        for (const session of live) expect(await texts(store, session.id)).toEqual(textsOf(session));
        const hits = await store.search({ text: "text", within: { owner: "ann" }, limit: 99 });
        expect(hits.map(({ snippet }) => snippet).sort()).toEqual(await stored(store));
        await perform(store, live, ["delete", 0, 0], "");
      }
      await check();
    });
    await fc.assert(property, { numRuns: 8, endOnFailure: true });
  });
}
