import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { Database } from "../../src/store/postgres/database.js";
import { MIGRATIONS, migrate } from "../../src/store/postgres/schema.js";
import { checkStore } from "../../src/transfer/doctor/store-checks.js";
import { missingPostgres, query, startPostgres } from "../support/postgres.js";
import { testRuntime } from "../support/runtime.js";
import { tempDir } from "../support/temp.js";

const fixture = (name: string) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

// The fixture is `pg_dump --inserts` and the blobs, after 0.1.0 moved its golden home there with `perdure migrate`.
test.skipIf(missingPostgres())("a database that 0.1.0 wrote is migrated whole, and then refuses 0.1.0", async () => {
  const [folder, server] = [tempDir(), await startPostgres()];
  onTestFinished(() => server.remove());
  execFileSync("tar", ["-xzf", fixture("postgres-0.1.0.tar.gz"), "-C", folder]);
  const databaseUrl = await server.createDatabase();
  await query(databaseUrl, readFileSync(join(folder, "dump.sql"), "utf8"));
  const format = () => query(databaseUrl, "SELECT version FROM perdure.format");
  expect(await format()).toEqual([{ version: 1 }]);

  const blobUrl = pathToFileURL(join(folder, "blobs")).href;
  const runtime = await testRuntime(undefined, { settings: { databaseUrl, blobUrl } });
  const { sessions, settings } = runtime;
  const expected = JSON.parse(readFileSync(fixture("golden/0.1.0/expected.json"), "utf8"));
  expect(await format()).toEqual([{ version: MIGRATIONS.length }]);
  for (const name of ["golden", "branch"]) expect(await runtime.messages(name)).toMatchObject(expected[name]);
  await sessions.gc();
  expect((await checkStore(settings, false)).map(({ status }) => status)).toEqual(["ok", "ok"]);
  expect(await sessions.search("picture")).not.toEqual([]);
  const { output } = await sessions.exec("golden", { command: "echo $(greet) $GOLDEN $(cat notes.txt ../notes.txt)" });
  expect(output).toBe("hello kept two one\n");

  const older = migrate(new Database(databaseUrl, 1000), MIGRATIONS.slice(0, 1));
  await expect(older).rejects.toThrow(/newer Perdure.*reads up to 1/);
});
