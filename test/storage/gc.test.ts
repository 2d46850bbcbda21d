import { cpSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { withoutGc } from "../../src/runtime/log/gc-hold.js";
import { tempDir } from "../support/temp.js";

import { BLOB, BYTES, gcCases, open, settingsWith } from "./gc.suite.js";

// test/cluster runs the same cases on PostgreSQL and S3.

const sharedFolder = () => ({ blobUrl: pathToFileURL(tempDir()).href });

describe("SQLite, with blobs in the home", () => gcCases(async () => ({}), false));
describe("SQLite, with blobs in a shared folder", () => gcCases(async () => sharedFolder(), true));

test("a copy of a home is another store", async () => {
  const settings = settingsWith(sharedFolder());
  const original = await open(settings);
  await original.engine.blobs.put(BYTES);
  await original.close();
  const home = tempDir();
  cpSync(settings.home, home, { recursive: true });
  await expect((await open({ ...settings, home })).sessions.gc()).rejects.toThrow("also used by the store");
});

test("gc frees nothing during a backup, and says so", async () => {
  const settings = settingsWith();
  const [backup, collector] = [await open(settings), await open(settings)];
  await backup.blobs.put(BYTES);
  await withoutGc(backup.store, expect.unreachable, () => collector.sessions.gc());
  expect([await backup.blobs.has(BLOB), collector.warnings]).toEqual([true, [expect.stringContaining("A backup")]]);
  expect(await collector.sessions.gc()).toMatchObject({ blobs: 1 });
});
