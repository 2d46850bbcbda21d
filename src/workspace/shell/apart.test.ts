import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { fixture, git, output, put, run, SAMPLED_SANDBOXES, sleeper } from "../fixture.suite.js";

const readOnly = { readOnly: true };

test.each(SAMPLED_SANDBOXES.filter((name) => name !== "none"))(
  "in %s, a read-only command changes nothing",
  async (name) => {
    const { open, root } = fixture(name);
    put(root, { "app/file": "text" });
    git(root, "init", "-q");
    const workspace = await open();
    await run(workspace, "cd app; export STAGE=1");
    const look = await run(workspace, "cat file; echo $STAGE; git status -s; touch $TMPDIR/x; cd ..", readOnly);
    expect(look).toMatchObject({ output: "text1\n?? ./\n", exitCode: 0 });
    for (const command of ["touch new", "rm file", "git add -A", "touch ~/new"])
      expect((await run(workspace, command, readOnly)).notes.join(), command).toContain("could write only");
    expect((await run(workspace, "cat missing", readOnly)).notes).toEqual([]);
    const left = sleeper();
    await run(workspace, `${left.command} &`, readOnly);
    await expect.poll(left.count).toBe(0);
    expect(await output(workspace, "touch later; ls")).toBe("file\nlater");
  },
);

test("with no sandbox, a read-only command is refused", async () => {
  const { open, root } = fixture("none");
  await expect(run(await open(), "touch new", readOnly)).rejects.toMatchObject({ code: "forbidden" });
  expect(readdirSync(root)).toEqual([]);
});
