import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { describe, expect, onTestFinished, test } from "vitest";
import { missing } from "../../../test/support/programs.js";
import { tempDir } from "../../../test/support/temp.js";
import { databasePath } from "../home.js";
import { created, start, texts } from "../suite/fixtures.suite.js";
import { openSqliteStore } from "./index.js";
import { openSqliteFile } from "./open-file.js";

const BUILT = new URL("../../../dist/store/sqlite/index.js", import.meta.url).href;

/** Node's arguments for a script that has `store` and `say`. */
function script(home: string, body: string): string[] {
  const prelude = `const store = await (await import("${BUILT}")).openSqliteStore(${JSON.stringify(home)});
    const say = (id, text) => store.append(id, [{ type: "said", text, source: { kind: "person" } }]);`;
  return ["--input-type=module", "-e", prelude + body];
}

function launch(home: string, body: string) {
  const child = spawn(process.execPath, script(home, body), { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return { child, lines: createInterface({ input: child.stdout }), exited: once(child, "exit") };
}

async function open(home: string) {
  const store = await openSqliteStore(home);
  onTestFinished(() => store.close());
  return store;
}

test("three processes write while being killed at random, and every acknowledged write is there", async () => {
  const home = tempDir();
  const acknowledged: string[] = [];
  async function writeUntilKilled(name: string) {
    // They also race to make the database and the session.
    const { child, lines, exited } = launch(
      home,
      `await store.create([${JSON.stringify(created({ id: "s" }))}]).catch((e) => { if (e.code !== "conflict") throw e; });
       for (let n = 0; ; n++) {
         await say("s", "${name} " + n);
         console.log("${name} " + n);
         if (n % 7 === 0) await store.search({ text: "${name}", within: { session: "s" }, limit: 1 });
       }`,
    );
    let left = 5 + Math.floor(Math.random() * 40);
    for await (const line of lines) {
      acknowledged.push(line);
      if (--left === 0) setTimeout(() => child.kill("SIGKILL"), Math.random() * 10);
    }
    expect(await exited).toEqual([null, "SIGKILL"]);
  }
  await Promise.all(
    ["a", "b", "c"].map(async (name) => {
      for (const life of [1, 2]) await writeUntilKilled(`writer ${name}${life}`);
    }),
  );
  const store = await open(home);
  const stored = await texts(store, "s");
  expect(stored).toEqual(expect.arrayContaining(acknowledged));
  expect(new Set(stored).size).toBe(stored.length);
  expect(await store.search({ text: "writer", within: { session: "s" }, limit: 99_999 })).toHaveLength(stored.length);
  const db = openSqliteFile(databasePath(home));
  expect(db.pragma("integrity_check", { simple: true })).toBe("ok");
  db.close();
});

test("a suspended holder keeps its lease, and a killed one loses it at once", async () => {
  const home = tempDir();
  const store = await open(home);
  const id = await start(store);
  const { child, lines, exited } = launch(home, `await store.claim("${id}"); console.log(); process.stdin.resume();`);
  await once(lines, "line");
  child.kill("SIGSTOP");
  expect(await store.claim(id)).toBeUndefined();
  child.kill("SIGKILL");
  await exited;
  expect(await store.claim(id)).toMatchObject({ epoch: 2, takenOver: true });
});

describe.skipIf(missing("bwrap"))("on a full disk", () => {
  test("a write is refused clearly, nothing is lost, and writing goes on once there is room", () => {
    const home = tempDir();
    const body = `
      const fs = await import("node:fs");
      await store.create([${JSON.stringify(created({ id: "s" }))}]);
      store.watch(() => {});
      try { fs.writeFileSync("${home}/ballast", Buffer.alloc(2_000_000)); } catch {}
      let acknowledged = 1, code;
      while (!code) await say("s", "text").then(() => acknowledged++, (error) => { code = error.code; });
      const unacknowledged = (await store.read("s")).length - acknowledged;
      fs.rmSync("${home}/ballast");
      console.log(JSON.stringify({ code, unacknowledged, afterwards: (await say("s", "more")).kind }));`;
    const smallDisk = ["--dev-bind", "/", "/", "--size", "1048576", "--tmpfs", home];
    const { stdout, stderr } = spawnSync("bwrap", [...smallDisk, process.execPath, ...script(home, body)]);
    expect(String(stderr)).toBe("");
    expect(JSON.parse(String(stdout))).toEqual({ code: "disk_full", unacknowledged: 0, afterwards: "appended" });
  });
});
