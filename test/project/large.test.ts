import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { ClusterNode } from "../../bench/servers/node.js";
import { startFakeProvider } from "../support/fake-provider.js";
import { missingPostgres, startPostgres } from "../support/postgres.js";
import { tempDir } from "../support/temp.js";
import { agent, feature, repository, testProject } from "./support.js";

const idsUpTo = (length: number) => Array.from({ length }, (_, at) => `f${at}`);
const builder = agent(({ id }) => ({ calls: [{ name: "write", args: { path: id, content: "ok" } }] }));

test("the last 2 of more features than one batch of checks holds are built, and the checks of all are run", async () => {
  const ids = idsUpTo(104);
  const [built, open] = [ids.slice(0, -2), ids.slice(-2)];
  const project = await testProject(
    ids.map((id) => feature(id, { verify: `[ -e ${id} ]`, passes: built.includes(id) })),
    builder,
    { files: Object.fromEntries(built.map((id) => [id, "ok"])) },
  );
  const done = await project.run();
  expect(done).toMatchObject({ total: ids.length, passing: ids.length, sessions: open.length, stopped: null });
  expect(done.features.filter(({ status }) => status !== "verified")).toEqual([]);
  expect(project.subjects()).toEqual(["Start", ...open.map((id) => `Feature ${id}: Make ${id}`)]);
  expect(done.burnUp.map(({ passing }) => passing - built.length)).toEqual([0, ...open.map((_, at) => at + 1)]);
  expect(project.dirt()).toBe("");
  // A briefing does not grow with the project.
  expect(project.told().at(-1)!.length).toBeLessThan(8000);
});

// Each feature takes a session, five commands, 20 other features' checks and a commit, so this needs minutes.
const SIZE = Number(process.env.FEATURES ?? 250);
test.runIf(process.env.CHAOS && !missingPostgres())(
  `${SIZE} features are built through kills, a provider's outage and a node's death (CHAOS=1)`,
  { timeout: 3_600_000 },
  async () => {
    let [isDown, refused] = [false, 0];
    const provider = await startFakeProvider((request) =>
      isDown && ++refused ? { error: { status: 529 } } : builder(request),
    );
    const postgres = await startPostgres();
    const shared = tempDir();
    const storage = {
      PERDURE_DATABASE_URL: await postgres.createDatabase(),
      PERDURE_BLOB_URL: `file://${shared}/blobs`,
    };
    const env = { ...storage, ...provider.env, PERDURE_LEASE: "5s" };
    const [first, second] = [new ClusterNode(env), new ClusterNode(env)];
    onTestFinished(async () => {
      await Promise.all([first.remove(), second.remove()]);
      await Promise.all([postgres.remove(), provider.close()]);
    });
    const directory = join(shared, "app");
    mkdirSync(directory);
    const repo = repository(directory);
    const ids = idsUpTo(SIZE);
    repo.commit({ "feature_list.json": ids.map((id) => feature(id, { verify: `[ -e ${id} ]` })) });
    const { id } = await (await first.start()).client.project.start({ directory, session: { approve: "auto" } });

    /** Nobody asks for more than the status from here on. A run that stopped fails the test at once. */
    async function until(node: ClusterNode, share: number) {
      for (const passing = Math.ceil(SIZE * share); ; await delay(100 + Math.random() * 2900)) {
        const project = await node.client.project.get(id);
        if (project.stopped && (await node.client.get(project.session!)).status !== "running")
          expect.fail(`${project.stopped}\n${node.log}`);
        if (project.passing >= passing && (share < 1 || !project.running)) return project;
      }
    }
    const began = performance.now();
    for (const share of [0.1, 0.2, 0.3, 0.4]) {
      await until(first, share);
      await first.stop();
      await first.start();
    }
    await until(first, 0.55);
    isDown = true;
    await expect.poll(() => refused, { timeout: 120_000 }).toBeGreaterThan(4);
    isDown = false;
    await second.start();
    await until(second, 0.7);
    await first.stop();
    const done = await until(second, 1);
    console.log(
      `${done.sessions} sessions and ${refused} refusals in ${Math.round((performance.now() - began) / 1000)} s.`,
    );
    expect(done).toMatchObject({ passing: SIZE, stopped: null });

    expect([repo.subjects(), repo.dirt()]).toEqual([
      ["Start", ...ids.map((each) => `Feature ${each}: Make ${each}`)],
      "",
    ]);
    const clone = repository(join(shared, "clone"));
    repo.git("clone", "-q", ".", clone.directory);
    for (const [at, commit] of clone.git("rev-list", "--reverse", "HEAD").split("\n").entries()) {
      clone.git("checkout", "-q", commit);
      const checks = clone
        .list()
        .flatMap((each: { passes: boolean; verify: string }) => (each.passes ? each.verify : []));
      expect(checks).toHaveLength(at);
      execFileSync("bash", ["-ec", checks.join("\n")], { cwd: clone.directory });
    }
  },
);
