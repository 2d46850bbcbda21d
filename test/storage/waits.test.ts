import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { PerdureError } from "../../src/base/errors.js";
import { databasePath } from "../../src/store/home.js";
import { openSqliteFile } from "../../src/store/sqlite/open-file.js";
import { OFFLINE } from "../cli/support.js";
import { createCli } from "../support/cli.js";
import { testRuntime } from "../support/runtime.js";

test("a run says which process holds its session, with or without a gateway, and goes on when that ends", async () => {
  const cli = createCli(OFFLINE);
  await cli.json(["run", "--name", "s", "hello"]);
  const holder = cli.start(["exec", "s", "touch begun; while [ ! -e done ]; do sleep 0.1; done"]);
  await expect.poll(() => existsSync(join(cli.cwd, "begun"))).toBe(true);
  holder.child.kill("SIGSTOP");
  writeFileSync(join(cli.cwd, "done"), "");
  const told = `Waiting for process ${holder.child.pid}, which holds the session s.`;
  const alone = cli.start(["run", "-s", "s", "one"]);
  await expect.poll(() => alone.output.stderr).toContain(told);
  const gateway = await cli.serve();
  const served = cli.start(["run", "-s", "s", "two"]);
  await expect.poll(() => served.output.stderr).toContain(told);
  await holder.kill();
  expect(await Promise.all([alone.ended, served.ended])).toMatchObject([{ code: 0 }, { code: 0 }]);

  gateway.child.kill("SIGSTOP");
  const listing = cli.start(["list"]);
  await expect.poll(() => listing.output.stderr).toContain(`Waiting for the gateway, process ${gateway.child.pid}.`);
  gateway.child.kill("SIGCONT");
  expect(await listing.ended).toMatchObject({ code: 0 });
});

test("a wait for the database's lock, or for standard input, says so", async () => {
  const runtime = await testRuntime();
  const reading = createCli(OFFLINE).start(["run"], { stdin: null });
  const other = openSqliteFile(databasePath(runtime.settings.home)).exec("BEGIN IMMEDIATE");
  const creating = runtime.create();
  await expect.poll(() => runtime.warnings).toEqual([expect.stringMatching(/^Waiting for another process to unlock/)]);
  other.close();
  await creating;
  await expect.poll(() => reading.output.stderr).toContain("Waiting for the end of standard input");
});

test.each(["claim", "read"] as const)("taking a session gives the error that its %s met", async (method) => {
  const runtime = await testRuntime();
  const id = await runtime.create();
  const failing = vi.spyOn(runtime.store, method).mockRejectedValue(new PerdureError("damaged", "The log is damaged."));
  await expect(runtime.sessions.exec(id, { command: "true" })).rejects.toThrow("The log is damaged.");
  failing.mockRestore();
  expect(await runtime.sessions.exec(id, { command: "echo fine" })).toMatchObject({ output: "fine\n" });
});
