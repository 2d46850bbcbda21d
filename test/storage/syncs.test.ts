import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { created, said } from "../../src/store/suite/fixtures.suite.js";
import { missing } from "../support/programs.js";
import { tempDir } from "../support/temp.js";

const READERS = ["follow", "get", "list", "messages"].flatMap((how) => [`${how} here`, `${how} elsewhere`]);

/** Prints a mark at each moment of interest. Each reader looks at the session from inside a call that only reads. */
const PROGRAM = `
import { writeSync } from "node:fs";
import { defineTool, openRuntime } from "perdure";
import { scriptedModel } from "perdure/testing";
import { z } from "zod";

const [home, ...readers] = process.argv.slice(1);
const mark = (name) => writeSync(1, "<" + name + ">");
const input = z.object({ as: z.string() });
const reads = {
  follow: async (sessions, id) => {
    for await (const item of sessions.follow(id)) if (item.type === "caught_up") break;
  },
  get: (sessions, id) => sessions.get(id),
  list: (sessions) => sessions.list(),
  messages: (sessions, id) => sessions.messages(id),
};
async function run({ as }, { session }) {
  const [how, where] = as.split(" ");
  await reads[how]?.((where === "here" ? runtime : elsewhere).sessions(), session);
  mark(as);
}
const tools = [
  defineTool({ name: "look", description: "-", input, readOnly: true, afterCrash: "rerun", run }),
  defineTool({ name: "peek", description: "-", input, readOnly: true, afterCrash: "report", run }),
  defineTool({ name: "pay", description: "-", input, afterCrash: "rerun", run }),
];
const call = (name, as) => ({ calls: [{ name, args: { as } }] });
const model = scriptedModel([
  call("look", "harmless"),
  call("pay", "effect"),
  call("peek", "unrepeatable"),
  ...readers.map((reader) => call("look", reader)),
  "Done.",
]);
const runtime = await openRuntime({ home, model, tools });
const elsewhere = await openRuntime({ home });
const { id } = await runtime.session("a").get();
await runtime.sessions().send(id, { text: "Go." });
mark("acknowledged");
await runtime.sessions().wait(id);
mark("answered");
await Promise.all([runtime.close(), elsewhere.close()]);
`;

const CROWD_READERS = ["get", "read", "list", "get elsewhere"];

/** The same for appends that the store's thread writes. */
const CROWD = `
import { writeSync } from "node:fs";
import { openSqliteStore } from "${new URL("../../dist/store/sqlite/index.js", import.meta.url)}";

const [home, ...readers] = process.argv.slice(1);
const mark = (name) => writeSync(1, "<" + name + ">");
const [store, elsewhere] = [await openSqliteStore(home), await openSqliteStore(home)];
const created = ${JSON.stringify(Array.from({ length: 40 }, () => created()))};
const ids = await Promise.all(created.map(async (event) => (await store.create([event])).id));
await Promise.all(ids.map((id) => store.claim(id)));
const round = (syncsLate) =>
  Promise.all(ids.map((id) => store.append(id, [${JSON.stringify(said("Hello"))}], { epoch: 1, syncsLate })));
const reads = {
  get: () => store.get(ids.at(-1)),
  read: () => store.read(ids.at(-1)),
  list: () => store.list({ scope: "top", limit: 100 }),
  "get elsewhere": () => elsewhere.get(ids.at(-1)),
};
// Indexing would sync the log in passing.
store.indexer.stop();
while (!store.thread.isInUse) await round(false);
for (let times = 0; times < 5; times++) {
  for (const reader of readers) {
    await round(true);
    mark("harmless");
    await reads[reader]();
    mark(reader);
  }
  await round(true);
  await round(false);
  mark("acknowledged");
}
await round(true);
while (store.lateSyncs.isAnyLate) await new Promise(setImmediate);
mark("left alone");
await Promise.all([store.close(), elsewhere.close()]);
`;

/** By mark, whether the log was synced each time that the program printed it. */
async function syncedAt(program: string, readers: string[]) {
  const [home, trace] = [tempDir(), join(tempDir(), "trace")];
  const node = [process.execPath, "--input-type=module", "-e", program, home, ...readers];
  await promisify(execFile)("strace", ["-fy", "-o", trace, "-e", "trace=write,pwrite64,fsync,fdatasync", ...node]);
  let isSynced = true;
  const marks: Record<string, boolean> = {};
  for (const line of readFileSync(trace, "utf8").split("\n")) {
    if (line.includes("perdure.db-wal>")) isSynced = /^\d+ +f(data)?sync\(/.test(line);
    const mark = /^\d+ +write\(1<.*"<(.*)>"/.exec(line)?.[1];
    if (mark) marks[mark] = isSynced && marks[mark] !== false;
  }
  return marks;
}

describe.skipIf(process.platform !== "linux" || missing("strace"))("by the system calls", () => {
  const allBut = (synced: string[]) => ({ harmless: false, ...Object.fromEntries(synced.map((mark) => [mark, true])) });

  test("only a harmless call starts while the log is not synced", async () => {
    const synced = ["acknowledged", "effect", "unrepeatable", ...READERS, "answered"];
    expect(await syncedAt(PROGRAM, READERS)).toEqual(allBut(synced));
  });

  test("a crowd's late appends are synced before anyone reads them, and when nobody does", async () => {
    expect(await syncedAt(CROWD, CROWD_READERS)).toEqual(allBut([...CROWD_READERS, "acknowledged", "left alone"]));
  });
});
