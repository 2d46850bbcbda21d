import fc from "fast-check";
import { expect, test } from "vitest";
import type { SearchQuery, Store } from "../store.js";
import { add, type Backend, fork, said, start } from "./fixtures.suite.js";

async function found(store: Store, text: string, within: SearchQuery["within"] = { owner: "ann" }): Promise<string[]> {
  return (await store.search({ text, within, limit: 9 })).map(({ snippet }) => snippet);
}

const CORPUS = {
  code: "failed with ERR_X_42 in src/main.ts",
  nearCode: "ERR_X_420, err x 42",
  japanese: "明日は東京都庁でmeetingがあります",
  scattered: "東京と京都",
  korean: "데이터베이스를 옮겼다",
  accents: "Crème brûlée ＡＢＣ Привет",
  syntax: 'rock AND roll NEAR("it") 🚀',
  long: `deployment ${"f".repeat(200)}`.slice(0, 150),
};

const QUERIES: [string, (keyof typeof CORPUS)[]][] = [
  ["ERR_X_42", ["code"]],
  ["err 42", ["nearCode", "code"]],
  ["src/main.ts", ["code"]],
  ["東京都", ["japanese"]],
  ["京都", ["scattered", "japanese"]],
  ["都", ["scattered", "japanese"]],
  ["meeting 明日", ["japanese"]],
  ["데이터베이스", ["korean"]],
  ["CREME brûlée abc ПРИВЕТ", ["accents"]],
  ['AND NEAR("', ["syntax"]],
  ["🚀", ["syntax"]],
  ["deploy", ["long"]],
  ["f".repeat(139), ["long"]],
  ["rock OR failed", []],
  ['" * - ^ :', []],
  ["", []],
];

export function searchCases(backend: Backend): void {
  test("finds identifiers, CJK words and accented words, and takes no query as syntax", async () => {
    const store = await (await backend()).open();
    await add(store, await start(store), Object.values(CORPUS).map(said));
    for (const [query, names] of QUERIES) expect(await found(store, query), query).toEqual(names.map((n) => CORPUS[n]));
  });

  test("names each of an owner's sessions that has the words once, and a fork in place of its deleted parent", async () => {
    const store = await (await backend()).open();
    const [busy, parent, silent] = [await start(store), await start(store), await start(store)];
    await add(
      store,
      busy,
      Array.from({ length: 60 }, () => said("aubergine")),
    );
    const heir = await fork(store, parent, await add(store, parent, [said("aubergines")]));
    await add(store, await start(store, { owner: "bob" }), [said("aubergine")]);
    await store.delete(parent);
    expect((await store.sessionsWith("ann", "auberg")).sort()).toEqual([busy, heir].sort());
    expect(await store.sessionsWith("ann", "?")).toEqual([]);
    await store.claim(busy);
    expect((await store.ids("ann")).sort()).toEqual([busy, heir, silent].sort());
  });

  test("any text is a query, and finds itself if it has a word", async () => {
    const store = await (await backend()).open();
    const session = await start(store);
    const unit = fc.oneof(fc.string({ unit: "binary", maxLength: 2 }), fc.constantFrom(..."\0\"'*_ 東京ｶﾞİßกำ\ud800"));
    const property = fc.asyncProperty(fc.string({ unit }), async (noise) => {
      const text = `word ${noise}`;
      const { head } = await add(store, session, [said(text)]);
      expect(await store.search({ text, within: { session }, limit: 99 })).toContainEqual(
        expect.objectContaining({ seq: head }),
      );
    });
    await fc.assert(property, { numRuns: 25 });
  });

  test("puts the exact phrase first, then the newest, and shows the text around the match", async () => {
    const store = await (await backend()).open();
    const session = await start(store);
    const buried = `${"ﬃ é ".repeat(3000)}the blue door\nis open ${"x ".repeat(500)}`;
    await add(store, session, [buried, ...Array.from({ length: 300 }, (_, n) => `door ${n} is blue`)].map(said));
    const hits = await store.search({ text: "blue door", within: { session }, limit: 3 });
    expect(hits.map(({ seq }) => seq)).toEqual([2, 302, 301]);
    expect(hits[0].snippet).toMatch(/^….{20,70}the blue door is open .{20,150}…$/);
  });

  test("finds words in the middle of a long output, and survives a lost one", async () => {
    const { open, blobs } = await backend();
    const store = await open();
    const blob = await blobs.put(Buffer.from(`${"filler ".repeat(60_000)}needle ${"filler ".repeat(99)}`));
    const exec = { type: "exec_finished", command: "make", exitCode: 0, output: "ends" } as const;
    await add(store, await start(store), [
      { ...exec, blob },
      { ...exec, blob: "0".repeat(64) },
    ]);
    expect(await found(store, "needle")).toEqual([expect.stringContaining("filler needle filler")]);
    expect(await found(store, "ends")).toHaveLength(2);
  });

  test("reads through an output that has too many words to index", async () => {
    const { open, blobs } = await backend();
    const store = await open();
    const numbers = Array.from({ length: 60_000 }, (_, n) => n).join("\n");
    const blob = await blobs.put(Buffer.from(`first ${numbers} a Néedle 東京都 ${numbers} last`));
    const session = await start(store);
    await add(store, session, [{ type: "exec_finished", command: "seq", exitCode: 0, output: "ends", blob }]);
    for (const within of [{ owner: "ann" }, { session }]) {
      expect(await found(store, "needle", within)).toEqual([expect.stringContaining("59999 a Néedle")]);
      for (const query of ["first", "first last", "京都"]) expect(await found(store, query, within)).toHaveLength(1);
      for (const query of ["eedle", "needle absent"]) expect(await found(store, query, within)).toEqual([]);
    }
    expect(await store.sessionsWith("ann", "needle")).toEqual([session]);
    expect(await found(store, "needle", { owner: "bob" })).toEqual([]);
  });

  test("sees one owner, or one session with what it inherited, and what another process just wrote", async () => {
    const { open } = await backend();
    const [store, other] = [await open(), await open()];
    const parent = await start(store);
    const child = await fork(store, parent, await add(store, parent, [said("mark shared")]));
    await add(store, await start(store, { owner: "bob" }), [said("mark bob")]);
    await Promise.all([found(store, "mark"), found(other, "mark")]);
    await add(other, parent, [said("mark parent")]);
    await add(other, child, [said("mark child")]);
    expect(await found(store, "mark", { session: child })).toEqual(["mark child", "mark shared"]);
    expect((await found(store, "mark")).sort()).toEqual(["mark child", "mark parent", "mark shared"]);
    expect(await found(store, "mark", { owner: "bob" })).toEqual(["mark bob"]);
    await store.delete(parent);
    await store.vacuum();
    const hits = await store.search({ text: "mark", within: { owner: "ann" }, limit: 9 });
    expect(hits.map(({ session, seq }) => [session, seq])).toEqual([4, 2].map((seq) => [child, seq]));
  });
}
