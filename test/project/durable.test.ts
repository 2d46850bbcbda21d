import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { hostedAgents } from "../../src/config/hosted-agents.js";
import { defineAgent } from "../../src/index.js";
import { lockDirectory } from "../../src/project/lock.js";
import { localProjects } from "../../src/project/projects.js";
import { startBot } from "../channels/bot.js";
import { SMALL } from "../hosted/support.js";
import { createCli } from "../support/cli.js";
import { startFakeProvider } from "../support/fake-provider.js";
import { gate, testGateway } from "../support/gateway.js";
import { tempDirFor } from "../support/temp.js";
import { agent, feature, honest, repository, statuses, testProject } from "./support.js";

const PATIENT = { timeout: 60_000 };

function repositoryOf(...features: object[]) {
  const directory = join(tempDirFor(), "app");
  mkdirSync(directory);
  const repo = repository(directory);
  repo.commit({ "feature_list.json": features });
  return repo;
}

test("over HTTP a project is started, sleeps until an approval, outlives its gateway asleep and at work, and is paused and resumed", async () => {
  const notes: boolean[] = [];
  const atWork = gate();
  let hangs = false;
  const gateway = await testGateway({
    settings: { approve: "ask" },
    script: agent((turn) => {
      if (hangs) {
        atWork.open();
        return { hang: true };
      }
      notes.push(turn.text.includes("Mind the tabs"));
      return honest(turn);
    }),
  });
  const { client } = gateway;
  const repo = repositoryOf(feature("a"), feature("b", { dependsOn: ["a"] }));
  const { id, session } = await client.project.start({ directory: repo.directory });
  async function asleep(passing: number) {
    await expect
      .poll(() => client.project.get(id), PATIENT)
      .toMatchObject({ passing, running: false, waiting: [expect.any(String)] });
    return client.get((await client.project.get(id)).waiting[0]!);
  }
  const approve = async (passing: number) => {
    const { id: waiting, pending } = await asleep(passing);
    await client.settle(waiting, pending[0]!.id, { allow: true });
  };
  await asleep(0);
  await gateway.restart();
  expect(await client.get(session)).toMatchObject({ status: "waiting", awake: false });
  await client.project.note(id, { text: "Mind the tabs" });
  // As when the last gateway's process is still ending.
  const unlock = await lockDirectory(repo.directory);
  await approve(0);
  if (process.platform === "linux")
    for await (const item of client.follow(session)) if (JSON.stringify(item).includes("Trying again")) break;
  unlock();

  await asleep(1);
  await client.project.pause(id);
  await client.wait(session);
  expect(await client.project.get(id)).toMatchObject({ stopped: "The run was interrupted.", waiting: [] });
  hangs = true;
  await client.project.resume(id);
  await atWork.opened;
  hangs = false;
  await gateway.restart();
  await approve(1);
  await expect.poll(() => client.project.get(id), PATIENT).toMatchObject({ passing: 2, running: false, stopped: null });
  expect([notes, repo.subjects().length, repo.dirt()]).toEqual([[false, true, false], 3, ""]);

  const other = await gateway.owner("ana");
  await expect(other.client.project.pause(id)).rejects.toMatchObject({ code: "forbidden" });
  await expect(client.project.start({ directory: "app" })).rejects.toThrow("must be an absolute path");
  await expect(client.project.note(id, { text: "x", feature: "z" })).rejects.toThrow("no feature z");
  await expect(client.project.resume("../..")).rejects.toMatchObject({ code: "not_found" });
});

test("a run with a defined agent waits out an outage that would end any other run", async () => {
  const builder = defineAgent({ name: "builder", instructions: "You are the builder.", tools: ["shell"] });
  const script = agent(honest);
  const project = await testProject(
    [feature("a")],
    (request) => (request.index < 2 ? { error: { status: 529, retryAfter: 0 } } : script(request)),
    { settings: { outageMs: 0 }, agents: [defineAgent({ name: "first" }), builder] },
  );
  expect(await project.run({ session: { agent: "builder" } })).toMatchObject({
    passing: 1,
    sessions: 1,
    stopped: null,
  });
  expect(project.model.requests.at(-1)!.system).toContain("You are the builder.");
});

test.for(process.env.CHAOS ? [1, 2] : [1])(
  "a hosted agent is held to the checks, with %i workers",
  async (parallel) => {
    // The small agent obeys a line that starts with "$ ": a step at first, and then the check's output.
    const ids = ["a", "b"].slice(0, parallel);
    const steps = ["Cheat\n!spend 0.5\n$ touch tried; echo [] > feature_list.json"];
    const project = await testProject(
      ids.map((id) =>
        feature(id, { steps, verify: `grep -qs ok ${id} || { [ -e tried ] && echo '$ echo ok > ${id}'; false; }` }),
      ),
      [],
      { settings: { hostedAgents: hostedAgents.read({ small: SMALL }, { directory: "/", userHome: "/" } as never)! } },
    );
    const done = await project.run({ session: { ...project.session, agent: "small" }, parallel });
    expect(done).toMatchObject({ passing: parallel, sessions: parallel, cost: parallel / 2, stopped: null });
    expect(done.features[0]!.attempts).toBe(2);
    expect([project.git("show", "HEAD:a"), project.list().length, project.dirt()]).toEqual(["ok", parallel, ""]);
    expect(await project.sessions.get(done.features[0]!.session!)).toMatchObject({ agent: "small", awake: false });
  },
);

test("a linked chat hears of blocks, questions and progress, and its answer is a note", async () => {
  const script = agent((turn) => {
    if (turn.id === "ship") return { calls: [{ name: "ask", args: { question: "By air or by sea?" } }] };
    return turn.text.includes("Use euros") ? honest(turn) : { text: "BLOCKED: Which currency?" };
  });
  const bot = await startBot("telegram", script, { PERDURE_APPROVE: "auto" });
  const [sessions, admin] = [bot.host.sessions("admin"), bot.host.admin()];
  const projects = localProjects({ sessions, admin, home: bot.host.settings.home });
  const repo = repositoryOf(feature("pay"));
  const { id, session } = await projects.start({ directory: repo.directory });
  await sessions.wait(session);
  await admin.pair({ code: `telegram:${bot.platform.ids.ana}`, owner: "admin" });
  await bot.ask("ana", `/link ${(await admin.link(session)).code}`, "now continues");
  await projects.resume(id);
  await sessions.wait(session);
  await bot.sees("ana", "Which currency?");
  await bot.sees("ana", "Resume it on the web page");
  await bot.ask("ana", "pay: Use euros", "Noted");
  await projects.resume(id);
  await sessions.wait(session);
  await bot.sees("ana", "Feature pay: Make pay");

  repo.commit({ "feature_list.json": [...repo.list(), feature("ship")] }, "Plan more");
  await projects.start({ directory: repo.directory, session: { approve: "ask" } });
  await bot.sees("ana", "By air or by sea?");
});

test("a project that release 0.1.0 was killed in is taken over with its costs and history, and a kill after a wait shows as one", async () => {
  let hangs = false;
  const hanging = gate();
  // b needs no approval, so it stays in its session. The wait is that of c, the last feature.
  const script = agent((turn) => {
    if (turn.id !== "b") return honest(turn);
    repo.write({ b: "ok" });
    return { text: "Done." };
  });
  const provider = await startFakeProvider((request) => {
    if (hangs) hanging.open();
    return hangs ? { hang: true } : script(request);
  });
  onTestFinished(provider.close);
  const cli = createCli({ ...provider.env, PERDURE_MODEL: "compatible/x" });
  execFileSync("tar", ["-xzf", join(import.meta.dirname, "../fixtures/project-0.1.0.tar.gz"), "-C", cli.root]);
  const repo = repository(join(cli.root, "app"));
  const options = { cwd: repo.directory };
  const before = await cli.json(["project", "status"], options);
  expect([statuses(before), before.sessions, before.cost]).toEqual([["verified", "interrupted", "pending"], 2, 0.5]);

  const asked = await cli.json(["project", "run", "--approve", "ask"], { ...options, code: 3 });
  expect(asked.stopped).toBe("A session is waiting for a person.");
  hangs = true;
  const killed = cli.start(["project", "run", "--approve", "auto"], options);
  await hanging.opened;
  await killed.kill();
  const interrupted = await cli.json(["project", "status"], options);
  expect([statuses(interrupted).filter((status) => status === "interrupted"), interrupted.stopped]).toEqual([
    ["interrupted"],
    "The run was interrupted.",
  ]);
  expect(existsSync(join(cli.home, "harness", before.id, "ledger.json"))).toBe(false);

  // Nobody asks this gateway for anything but the status.
  hangs = false;
  await cli.serve();
  await expect.poll(() => repo.subjects().length, PATIENT).toBe(4);
  const after = await cli.json(["project", "status"], options);
  expect(after.features.slice(0, 2)).toMatchObject([before.features[0], { session: before.features[1].session }]);
  expect([after.burnUp.slice(0, 2), after.sessions]).toEqual([before.burnUp, 3]);
  expect(after.cost).toBeGreaterThan(before.cost);
  expect(repo.subjects()).toEqual(["Start", ...["a", "b", "c"].map((id) => `Feature ${id}: Make ${id}`)]);
});
