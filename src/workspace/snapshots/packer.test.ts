import { randomBytes } from "node:crypto";
import { appendFileSync, cpSync, readdirSync, readFileSync, statSync } from "node:fs";
import fs from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { testRuntime } from "../../../test/support/runtime.js";
import { machine, put, sh, sharedBlobs } from "../../../test/support/snapshots.js";
import { tempDir } from "../../../test/support/temp.js";
import { backUp } from "../../transfer/backup/backup.js";
import type { Snapshot } from "./snapshots.js";

/** Awaits `hook` before each rename or copy of a file, until the test ends or the result is called. */
function beforeEachMove(hook: (from: string, to: string) => unknown) {
  const { rename, copyFile } = fs;
  const watched =
    (call: typeof copyFile): typeof copyFile =>
    async (from, to, mode) => {
      await hook(String(from), String(to));
      return call(from, to, mode);
    };
  const use = (calls: object) => {
    Object.assign(fs, calls);
    syncBuiltinESMExports();
  };
  const stop = () => use({ rename, copyFile });
  use({ rename: watched(rename), copyFile: watched(copyFile) });
  onTestFinished(stop);
  return stop;
}

/** One new version of it is enough to start the packing. */
const LARGE = Buffer.concat([randomBytes(1_500_000), Buffer.alloc(3 << 20)]);
const storeOf = (home: string, { store }: Snapshot) => join(home, "snapshots", "stores", store);
const isThroughGate = (from: string, to: string) => `${from} ${to}`.includes("/packing/");

function bytesIn(folder: string) {
  const all = readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path) => statSync(join(folder, path)));
  return all.reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);
}

function expectWhole(home: string, snapshots: Snapshot[]) {
  const trees = snapshots.map(({ files }) => files).join(" ");
  const listed = sh(storeOf(home, snapshots[0]!), `git --git-dir=. rev-list --objects ${trees}`);
  expect(listed.match(/ log$/gm)).toHaveLength(snapshots.length);
}

async function growing(here = machine()) {
  const root = put(tempDir(), { log: LARGE });
  const snapshots = [await here.snap(root)];
  async function append(writer = here) {
    appendFileSync(join(root, "log"), `line ${snapshots.length}\n`);
    snapshots.push(await writer.snap(root, snapshots.at(-1)));
  }
  return { here, root, snapshots, append };
}

test("a growing file is stored and uploaded whole only once, even with a new process for each step", async () => {
  const blobs = sharedBlobs();
  const { here, root, snapshots, append } = await growing(machine({ blobs }));
  const first = bytesIn(storeOf(here.home, snapshots[0]!));
  for (let step = 0; step < 3; step++) {
    const next = machine({ home: here.home, blobs });
    await append(next);
    await next.release(root);
  }
  let uploaded = 0;
  for await (const { bytes } of blobs.list()) uploaded += bytes;
  expect(uploaded / first).toBeLessThan(1.2);

  const there = machine({ blobs });
  const moved = there.managed("s");
  await there.fill(moved, snapshots[3]!);
  await there.snap(moved, snapshots[3]);
  await there.release(moved);
  for (const { home } of [here, there]) expect(bytesIn(storeOf(home, snapshots[0]!)) / first).toBeLessThan(1.2);
  expect(readFileSync(join(moved, "log")).equals(readFileSync(join(root, "log")))).toBe(true);
  await here.restore(root, snapshots[0]!);
  expect(readFileSync(join(root, "log")).equals(LARGE)).toBe(true);
});

test("every snapshot is whole at each step of the packing, and the next process finishes it", async () => {
  const { here, root, snapshots, append } = await growing();
  const killed: string[] = [];
  const stop = beforeEachMove((from, to) => {
    if (!isThroughGate(from, to)) return;
    killed.push(tempDir());
    cpSync(here.home, killed.at(-1)!, { recursive: true, filter: (path) => !path.includes(".perdure-tmp-") });
  });
  await append();
  await here.release(root);
  stop();
  expect(killed.length).toBeGreaterThan(6);
  for (const home of killed) expectWhole(home, snapshots);

  const next = machine({ home: killed[0] });
  await next.snap(root, snapshots[1]);
  await next.release(root);
  expect(bytesIn(storeOf(next.home, snapshots[0]!))).toBeLessThan(2_000_000);
});

test.each([1, 4, 6])("a collection stops a packing that is paused at its move %i", async (pausedAt) => {
  const { here, root, snapshots, append } = await growing();
  let moves = 0;
  beforeEachMove(async (from, to) => {
    if (!isThroughGate(from, to) || ++moves !== pausedAt) return;
    await machine({ home: here.home }).collect({ checkpoints: snapshots.slice(1), before: Date.now() + 1 });
  });
  await append();
  await here.release(root);
  expectWhole(here.home, snapshots.slice(1));
  await expect(here.diff(null, snapshots[0]!)).rejects.toMatchObject({ code: "not_found" });
});

test("another process takes snapshots while a packing is paused", async () => {
  const { here, root, snapshots, append } = await growing();
  const stop = beforeEachMove(async (from, to) => {
    if (!isThroughGate(from, to)) return;
    stop();
    const other = machine({ home: here.home });
    await append(other);
    await other.release(root);
  });
  await append();
  await here.release(root);
  expect(snapshots).toHaveLength(3);
  expectWhole(here.home, snapshots);
  expect(bytesIn(storeOf(here.home, snapshots[0]!))).toBeLessThan(2_000_000);
});

test("a backup that overlaps a packing has every snapshot", async () => {
  const { settings } = await testRuntime();
  const { here, root, snapshots, append } = await growing(machine({ home: settings.home }));
  let packed: Promise<void> | undefined;
  beforeEachMove((from, to) => {
    if (!from.includes("/objects/pack/") || to.includes("/packing/")) return;
    packed ??= append().then(() => here.release(root));
    return packed;
  });
  const { directory } = await backUp(settings, tempDir());
  expect(snapshots).toHaveLength(2);
  expectWhole(directory, snapshots.slice(0, 1));
});
