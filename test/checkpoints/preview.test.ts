import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { tryWays } from "../../src/api/ways.js";
import { testGateway } from "../support/gateway.js";
import { tempDir } from "../support/temp.js";

async function started(command: string) {
  const { client } = await testGateway({ settings: { limits: { snapshotFileBytes: 1000 } } });
  const cwd = tempDir();
  const { id } = await client.create({ cwd });
  const { seq } = await client.exec(id, { command });
  return { client, cwd, id, seq };
}

const listed = ({ files }) => files.map(({ status, path }) => `${status} ${path}`);

test("a rewind changes the files that its preview lists, and no others", async () => {
  const { client, cwd, id, seq } = await started(
    "mkdir d; echo 1 | tee grows hidden same d/x >gone; echo old >.gitignore; echo 1 >old",
  );
  await client.exec(id, {
    command: "seq 999 >grows; echo hidden >.gitignore; echo 2 >hidden; rm -r gone d; echo f >d",
  });
  writeFileSync(`${cwd}/mine`, "by hand");
  const preview = await client.previewRewind(id, { to: seq });
  expect(listed(preview).sort()).toEqual([
    "added d/x",
    "added gone",
    "deleted d",
    "deleted mine",
    "modified .gitignore",
  ]);
  expect(preview.leftOut.map(Object.values)).toEqual([
    ["grows", "skipped"],
    ["hidden", "ignored"],
    ["old", "ignored"],
  ]);
  expect(preview.handEdited).toEqual(["mine"]);
  expect(listed(await client.diff(id, { to: seq })).sort()).toEqual(listed(preview).sort());

  await client.sleep(id);
  await client.rewind(id, { to: seq, expect: preview.stamp });
  expect(["hidden", "old", "gone", "d/x"].map((name) => readFileSync(`${cwd}/${name}`, "utf8"))).toEqual([
    "2\n",
    "1\n",
    "1\n",
    "1\n",
  ]);
  await expect(client.rewind(id, { to: seq, expect: preview.stamp })).rejects.toMatchObject({ code: "conflict" });
});

test("an apply's preview is against the target, names each kind of conflict, and goes stale with either side", async () => {
  const { client, cwd, id } = await started("seq 9 | tee lines merged theirs >ours");
  const fork = (await client.fork(id)).id;
  await client.exec(fork, {
    command: "sed -i s/8/fork/ lines merged ours; rm theirs; echo a >both; echo {} >.mcp.json",
  });
  await client.exec(id, { command: "sed -i s/8/here/ lines theirs; sed -i s/1/here/ merged; rm ours; echo b >both" });
  const { conflicts, files } = await client.previewApply(fork);
  expect(conflicts).toEqual([
    { path: ".mcp.json", reason: "protected", places: [] },
    { path: "both", reason: "lines", places: [{ line: 1, target: "b\n", fork: "a\n" }] },
    { path: "lines", reason: "lines", places: [{ line: 8, target: "here\n", fork: "fork\n" }] },
    { path: "ours", reason: "deleted_in_target", places: [] },
    { path: "theirs", reason: "deleted_in_fork", places: [] },
  ]);
  expect(files).toMatchObject([{ path: "merged", additions: 1, deletions: 1 }]);

  await client.exec(fork, { command: "rm .mcp.json both ours; seq 9 >lines" });
  rmSync(`${cwd}/theirs`);
  for (const change of [
    () => client.exec(fork, { command: "echo >new" }),
    () => client.exec(id, { command: "sed -i s/2/two/ merged" }),
  ]) {
    const { stamp } = await client.previewApply(fork);
    await change();
    await expect(client.apply(fork, { expect: stamp })).rejects.toThrow("no longer do what its preview showed");
  }
  const { stamp } = await client.previewApply(fork);
  expect((await client.apply(fork, { expect: stamp })).files).toEqual(["merged", "new"]);
  expect((await client.previewApply(fork)).files).toEqual([]);
});

test("a fork of an unused fork has a preview, and ways that can't all be made leave no fork", async () => {
  const { client, id } = await started("echo 1 >a");
  const inner = (await client.fork((await client.fork(id)).id)).id;
  await client.exec(inner, { command: "echo 2 >a" });
  expect((await client.previewApply(inner, { path: "a" })).patch).toContain("-1\n+2\n");
  await expect(tryWays(client, id, "Go", [{}, { agent: "nobody" }])).rejects.toThrow("no agent named");
  expect((await client.list()).sessions).toHaveLength(3);
  const tried = await tryWays(client, id, "Go", [{}, { model: "offline" }]);
  expect(tried.map(({ fork }) => fork.model)).toEqual([(await client.get(id)).model, "offline"]);
});
