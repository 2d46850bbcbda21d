import { copyFileSync, existsSync, readdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { defaultSettings } from "../../src/config/defaults.js";
import { defineAgent } from "../../src/index.js";
import { gate } from "../support/gateway.js";
import { agent, feature, shell, statuses, testProject } from "./support.js";

test("uncommitted work stops the run, committed edits are taken over, and a feature can be reverted", async () => {
  const item = (name: string) => ({
    title: `Make ${name}`,
    verify: `grep -q ok ${name}`,
    status: "pending",
    owner: "kept",
  });
  const project = await testProject(
    { project: "demo", features: [item("a"), item("b")] },
    agent(({ text }) => `echo ok > ${/Feature \d+: Make (\w)/.exec(text)![1]}`),
  );
  project.git("remote", "add", "origin", "https://me:secret@example.com/team/demo.git");
  project.write({ "notes.txt": "mine" });
  await expect(project.run()).rejects.toThrow("uncommitted work, which was left as it is: notes.txt");
  expect([project.dirt(), project.subjects()]).toEqual(["?? notes.txt", ["Start"]]);
  rmSync(join(project.directory, "notes.txt"));
  const [built] = (await project.run({ maxSessions: 1 })).features;
  expect(built!.commitUrl).toBe(`https://example.com/team/demo/commit/${project.git("rev-parse", "HEAD")}`);

  const [a, b] = project.list().features;
  project.commit(
    { "feature_list.json": { project: "demo", features: [item("c"), a, { ...b, priority: "high" }] } },
    "Replan",
  );
  expect((await project.run()).features[1]).toMatchObject({ id: "2", status: "verified", commit: built!.commit });
  expect(project.subjects().slice(2)).toEqual(["Replan", "Feature 3: Make b", "Feature 1: Make c"]);

  expect(statuses(await project.run({ command: "revert", feature: "2" }))).toEqual(["verified", "pending", "verified"]);
  expect(project.git("log", "-1", "--format=%B")).toContain(`This reverts commit ${built!.commit}.`);
  expect([project.git("ls-files", "a", "b", "c"), project.dirt()]).toEqual(["b\nc", ""]);
  expect(project.list().features[1]).toEqual(item("a"));
  expect((await project.sessions.list()).sessions.map(({ model }) => model)).not.toContain("offline");

  project.commit({ b: "ok, and more" }, "Extend");
  await expect(project.run({ command: "revert", feature: "3" })).rejects.toThrow("conflict with the revert in: b");
  expect([project.subjects().at(-1), project.dirt()]).toEqual(["Extend", ""]);
});

test("work that git hides or ignores is neither committed nor reset", async () => {
  const project = await testProject(
    [feature("a")],
    agent(() => "echo ok > a; printf '!wanted.log' > .gitignore"),
    { files: { ".gitignore": ".env\n*.log\ndata/\n", "local.ini": "shared" } },
  );
  const mine = { ".env": "KEY=1", "odd [1] *.log": "x", "data/rows.csv": "1,2" };
  project.write({ ...mine, "wanted.log": "in", "local.ini": "mine" });
  project.git("update-index", "--skip-worktree", "local.ini");
  await expect(project.run()).rejects.toThrow("left as it is: local.ini. Git hides it");
  expect([project.read("local.ini"), project.git("ls-files", "-v", "local.ini")]).toEqual(["mine", "S local.ini"]);

  project.write({ "local.ini": "shared" });
  expect(await project.run()).toMatchObject({ passing: 1, stopped: null });
  expect(project.git("ls-files").split("\n")).toEqual([
    ".gitignore",
    "a",
    "feature_list.json",
    "local.ini",
    "progress.md",
    "wanted.log",
  ]);
  expect(project.read(".gitignore")).toBe("!wanted.log\n/.env\n/data/\n/odd\\ \\[1\\]\\ \\*.log\n");
  expect([Object.keys(mine).map(project.read), project.dirt()]).toEqual([Object.values(mine), ""]);
});

test("with approval on, the run waits, and what a person does meanwhile is neither committed nor reset", async () => {
  const project = await testProject(
    [feature("a")],
    ({ messages }) =>
      [shell("echo half > a"), shell("echo ok > a")][messages.filter(({ role }) => role === "tool").length] ?? "Done.",
    { settings: { approve: "ask" } },
  );
  const { waiting } = await project.outcome();
  expect(statuses(await project.status())).toEqual(["working"]);
  // A file's time comes from a coarser clock than ours.
  await new Promise((done) => setTimeout(done, 20));
  project.write({ "notes.txt": "mine" });
  await expect(project.run()).rejects.toThrow("left as it is: notes.txt.");
  await project.sessions.settle(waiting!.session, waiting!.pending[0]!.id, { allow: true });
  await project.sessions.wait(waiting!.session);
  await expect(project.run()).rejects.toThrow("left as it is: notes.txt.");

  project.commit({ "notes.txt": "mine" }, "Take notes");
  expect(await project.run({ session: { ...project.session, approve: "auto" } })).toMatchObject({ passing: 1 });
  expect(project.subjects()).toEqual(["Start", "Take notes", "Feature a: Make a"]);
  expect(project.git("show", `${project.attempts()[0]}:a`)).toBe("half");
});

test("an agent that ends its call while a run looks at the directory is not taken for a person", async () => {
  const project = await testProject(
    [feature("a")],
    agent(() => "echo ok > a; until [ -e ../go ]; do sleep 0.05; done"),
    { settings: { approve: "ask" } },
  );
  const { sessions, root, directory } = project;
  const { project: asleep, waiting } = await project.outcome();
  // The run stopped long before the agent went on, as after a restart.
  utimesSync(join(root, "home", "harness", asleep.id, "heartbeat"), 1, 1);
  await sessions.settle(waiting!.session, waiting!.pending[0]!.id, { allow: true });
  await expect.poll(() => existsSync(join(directory, "a")), { timeout: 60_000 }).toBe(true);

  async function diff(...args: Parameters<typeof sessions.diff>) {
    writeFileSync(join(root, "go"), "");
    await sessions.wait(waiting!.session);
    return sessions.diff(...args);
  }
  vi.spyOn(project.host, "sessions").mockReturnValue({ ...sessions, diff });
  expect(await project.run({ session: { ...project.session, approve: "auto" } })).toMatchObject({ passing: 1 });
  expect([project.subjects(), project.attempts()]).toEqual([["Start", "Feature a: Make a"], []]);
});

test("with one worker, the other features go on while one waits for an answer, and it keeps its work", async () => {
  const write = (path: string) => ({ calls: [{ name: "write", args: { path, content: "ok" } }] });
  const builder = defineAgent({
    name: "builder",
    tools: ["write", "shell"],
    beforeTool: ({ tool }) => (tool === "shell" ? { ask: "operator" } : undefined),
  });
  const project = await testProject(
    [feature("a", { verify: "grep -q ok half && grep -qx ok a" }), feature("b"), feature("c", { dependsOn: ["a"] })],
    ({ messages, results }) => {
      const id = /^Feature (\w):/m.exec(messages.map(({ text }) => text).join("\n"))![1]!;
      if (id !== "a") return results.length > 0 ? "Done." : write(id);
      if (!messages.some(({ calls }) => calls)) return write("half");
      return results.at(-1)?.includes("approved") ? "Done." : shell("echo ok >> a; echo approved");
    },
    { agents: [builder] },
  );
  const options = { session: { ...project.session, agent: "builder" } };
  const { project: held, waiting } = await project.outcome(options);
  expect([statuses(held), held.waiting]).toEqual([["working", "verified", "pending"], [waiting!.session]]);
  expect([project.git("ls-files", "half", "b"), project.dirt()]).toEqual(["b", ""]);

  await project.admin.settleApproval(waiting!.session, waiting!.pending[0]!.id, { allow: true });
  const done = await project.run(options);
  expect(done).toMatchObject({ passing: 3, sessions: 3, stopped: null });
  expect(project.subjects().slice(1)).toEqual(["b", "a", "c"].map((id) => `Feature ${id}: Make ${id}`));
  expect([project.read("a"), done.features[0]!.attempts]).toEqual(["ok\n", 1]);
});

test("limits on cost and time, and a failing model, stop the run with a reason and a clean tree", async () => {
  let mode = "spend";
  const asked = gate();
  const project = await testProject([feature("a")], () => {
    if (mode === "spend") return { ...shell("echo more >> a"), usage: { cost: 0.4 } };
    asked.open();
    return mode === "hang" ? { hang: true } : { error: { status: 401, message: "bad key" } };
  });
  const spent = await project.run({ maxCost: 1 });
  expect(spent.stopped).toBe("The run reached its limit on cost, $1.");
  expect([spent.cost.toFixed(1), spent.features[0]!.cost.toFixed(1), project.attempts().length]).toEqual([
    "1.2",
    "1.2",
    1,
  ]);

  mode = "hang";
  const stop = new AbortController();
  const running = project.run({ signal: stop.signal });
  await asked.opened;
  expect((await project.status()).running).toBe(true);
  await expect(project.run()).rejects.toThrow("Another run is already working");
  if (process.platform === "linux") {
    const otherHome = await testProject(undefined, []);
    await expect(otherHome.run({ directory: project.directory })).rejects.toThrow("Another run is already working");
  }
  stop.abort();
  expect((await running).stopped).toBe("The run was interrupted.");
  expect((await project.run({ maxTimeMs: 1 })).stopped).toBe("The run reached its limit on time.");
  mode = "refuse";
  expect(await project.run()).toMatchObject({
    stopped: expect.stringMatching(/^The model failed/),
    features: [{ status: "pending", attempts: 0 }],
  });
  expect([project.subjects(), project.dirt()]).toEqual([["Start"], ""]);
});

test("an agent's question, its endless task and the step limit don't hold up an unattended run", async () => {
  const job = { name: "job", args: { action: "start", name: "watch", kind: "task", command: "sleep 600" } };
  const project = await testProject(
    [feature("a")],
    ({ index }) =>
      [{ calls: [{ name: "ask", args: { question: "Which?" } }] }, { calls: [job] }][index] ?? shell("echo ok > a"),
    { settings: { limits: { ...defaultSettings("", {}).limits, steps: 4 } } },
  );
  expect(await project.run({ checkTimeoutMs: 2000 })).toMatchObject({ passing: 1, stopped: null });
});

test.skipIf(!process.env.SAMPLES_DIR)("the status of every sample list is right", async () => {
  const samples = join(process.env.SAMPLES_DIR!, "feature-list");
  const { directory: cwd, status } = await testProject(undefined, []);
  const seen: Record<string, number[]> = {};
  for (const name of readdirSync(samples)) {
    copyFileSync(join(samples, name), join(cwd, "feature_list.json"));
    const { passing, total } = await status();
    seen[name] = [passing, total];
  }
  expect(seen).toEqual({
    "array-no-steps.json": [0, 4],
    "canonical-165.json": [165, 165],
    "wrapped-status-acceptance.json": [4, 5],
    "wrapped-status-evidence.json": [5, 5],
  });
});
