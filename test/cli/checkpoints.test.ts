import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { createCli } from "../support/cli.js";
import { OFFLINE, read, repository } from "./support.js";

it("forks, compares, applies, rewinds and undoes", async () => {
  const cli = createCli(OFFLINE);
  repository(cli.cwd, { "a.txt": "zero\n" });
  const first = await cli.json(["run", "--name", "main", "$ echo one > a.txt; export STAGE=1"]);
  const fork = await cli.json(["fork", "main", "--name", "try"]);
  expect(fork.parent).toEqual({ id: first.session, at: first.head });

  expect(await cli.run(["exec", "try", "echo two > a.txt; echo $STAGE"])).toMatchObject({ code: 0, stdout: "1\n" });
  expect(read(cli.cwd, "a.txt")).toBe("one\n");
  expect((await cli.run(["diff", "main", "try"])).stdout).toContain("-one\n+two\n");
  expect((await cli.json(["apply", "try"])).files).toEqual(["a.txt"]);
  expect(read(cli.cwd, "a.txt")).toBe("two\n");

  writeFileSync(join(cli.cwd, "a.txt"), "by hand\n");
  const { stdout } = await cli.run(["rewind", "main", String(first.head)]);
  expect(stdout).toContain("Your own edits were saved");
  expect(read(cli.cwd, "a.txt")).toBe("one\n");
  await cli.json(/To undo: perdure (.*)/.exec(stdout)![1]!.split(" "));
  expect(read(cli.cwd, "a.txt")).toBe("by hand\n");
  expect(await cli.json(["state", "main"])).toMatchObject({ cwd: cli.cwd, env: { STAGE: "1" }, services: [] });

  expect(await cli.json(["delete", "main", "--yes"])).toEqual({ deleted: first.session });
  expect(read(cli.cwd, "a.txt")).toBe("by hand\n");
});

it("tries a task two ways, previews the best, and shows the lines of a conflict", async () => {
  const cli = createCli(OFFLINE);
  repository(cli.cwd, { "a.txt": "zero\n" });
  await cli.json(["run", "--name", "main", "Hello"]);
  const { ways } = await cli.json([
    "try",
    "main",
    "--way",
    "same",
    "--way",
    "offline",
    "$ basename $PWD-$RANDOM$RANDOM > a.txt",
  ]);
  expect(ways).toMatchObject(Array(2).fill({ result: { outcome: "completed" }, files: [{ path: "a.txt" }] }));
  const [best, other] = ways.map(({ session }) => session.id);

  const { stdout, stderr } = await cli.run(["apply", best, "--dry-run"]);
  expect(stdout).toContain(`In ${cli.cwd}, applying would:\n  change a.txt`);
  expect(read(cli.cwd, "a.txt")).toBe("zero\n");
  await cli.json(["apply", best, "--expect", /--expect (\w+)/.exec(stderr)![1]!]);
  const refused = await cli.run(["apply", other]);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining(`target | ${read(cli.cwd, "a.txt")}`) });
});
