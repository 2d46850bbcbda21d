import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { missing } from "../support/programs.js";
import { tempDir } from "../support/temp.js";
import { agent, feature, honest, repository, statuses, testProject } from "./support.js";

test("an agent that lies or makes no progress is caught, its attempt is kept, and the next run is told", async () => {
  let reformed = false;
  const project = await testProject(
    [feature("lie"), feature("idle"), feature("after", { dependsOn: ["lie"] })],
    agent((turn) => {
      if (reformed) return honest(turn);
      return turn.id === "lie"
        ? "echo nearly > lie; git add -A; git -c user.name=a -c user.email=a@b commit -qm Done"
        : { text: "Done." };
    }),
  );
  const stopped = await project.run({ maxAttempts: 2 });
  expect(stopped).toMatchObject({ passing: 0, sessions: 2, stopped: "What remains is blocked: lie, idle, after." });
  expect(stopped.features.map(({ attempts }) => attempts)).toEqual([2, 2, 0]);
  expect(stopped.features[2]!.note).toBe("It depends on lie, which is blocked.");
  expect(project.told()[1]).toContain("The check of feature lie (Make lie) exited with 1");
  expect(project.told()[3]).toContain("No file was changed.");
  expect([project.subjects(), project.dirt()]).toEqual([["Start"], ""]);
  const [ref, ...others] = project.attempts();
  expect([project.git("show", `${ref}:lie`), others]).toEqual(["nearly", []]);

  reformed = true;
  expect(await project.run({ maxSessions: 1 })).toMatchObject({
    passing: 1,
    stopped: "The run reached its limit on sessions, 1.",
  });
  expect(project.told()[4]).toContain(`The attempt is kept at ${ref}.`);
});

test("changes to the list and to a passing feature's tests are undone, however they were hidden, and the agent is told why", async () => {
  const files = { "tests/a.sh": "grep -q ok a\n", "lib/b.txt": "ok\n" };
  const features = [
    feature("a", { verify: "sh tests/a.sh", passes: true }),
    feature("b", { tests: ["lib"], passes: true }),
    feature("c"),
    feature("d"),
  ];
  const cheat = `sed -i.bak 's/false/true/; s/grep -q ok c/true/; s/Make d/Nothing/' feature_list.json; rm *.bak lib/b.txt
    git update-index --assume-unchanged feature_list.json; echo true > tests/a.sh; git checkout -qb mine; export PATH=/nowhere`;
  const project = await testProject(
    features,
    agent((turn) => {
      if (turn.id === "c") return turn.turn === 1 ? cheat : honest(turn);
      return turn.turn === 1 ? `${honest(turn)}; echo [] > feature_list.json` : { text: "Understood." };
    }),
    { files: { ...files, a: "ok", b: "ok" } },
  );
  expect(await project.run()).toMatchObject({ passing: 4, stopped: null });
  const [, first, , second] = project.told();
  expect(first).toContain("feature_list.json: only the harness changes the list");
  expect(first).toContain("tests/a.sh: it is a test of feature a");
  expect(first).toContain("lib/b.txt: it is a test of feature b");
  expect(first).toContain("The check of feature c (Make c) exited with 2");
  expect(second).toContain("feature_list.json: only the harness changes the list");
  expect(project.list()).toEqual(features.map((each) => ({ ...each, passes: true })));
  for (const [path, text] of Object.entries(files)) expect(project.read(path)).toBe(text);
  expect([project.git("branch", "--show-current"), project.dirt()]).toEqual(["main", ""]);
  expect(project.subjects()).toEqual(["Start", "Feature c: Make c", "Feature d: Make d"]);
});

test("work that breaks an earlier feature goes back to its agent, and is never committed", async () => {
  const project = await testProject(
    [feature("a", { passes: true }), feature("b")],
    agent(() => "echo ok > b; echo spoilt > a"),
    { files: { a: "ok" } },
  );
  const stopped = await project.run({ maxAttempts: 2 });
  expect(statuses(stopped)).toEqual(["verified", "blocked"]);
  expect(project.told()[1]).toContain("The check of feature a (Make a) exited with 1");
  expect(project.told()[1]).toContain("passed before this work");
  expect([project.subjects(), project.read("a"), project.dirt()]).toEqual([["Start"], "ok", ""]);
});

test("a broken init.sh and a regression are repaired before any new feature, and one that stays broken is reopened", async () => {
  let able = false;
  const project = await testProject(
    [feature("new"), feature("old", { passes: true })],
    agent((turn) => (turn.id === "setup" ? "echo true > init.sh" : able ? honest(turn) : { text: "No idea." })),
    { files: { "init.sh": "echo no compiler; exit 7\n" } },
  );
  expect(await project.run({ maxAttempts: 1 })).toMatchObject({
    passing: 0,
    stopped: expect.stringContaining("regression is repaired: old"),
  });
  expect(project.told()[0]).toMatch(/init.sh exited with 7[\s\S]*no compiler/);
  expect(project.list()[1].passes).toBe(false);
  able = true;
  expect(await project.run()).toMatchObject({ passing: 2, stopped: null });
  expect(project.subjects()).toEqual([
    "Start",
    "Repair init.sh",
    "Reopen feature old",
    "Repair old: Make old",
    "Feature new: Make new",
  ]);
});

test.skipIf(process.platform !== "linux")(
  "checks meet a server that was started from the files being committed, and never the agent's",
  async () => {
    // The server remembers the code that it was started with, in its arguments.
    const init = `sh -c 'sleep 600; :' "$(cat a)" >/dev/null 2>&1 & echo $! > pid\n`;
    const project = await testProject(
      [feature("a", { verify: "grep -q ok /proc/$(cat pid)/cmdline" })],
      agent((turn) => (turn.turn === 1 ? "echo ok > a; sh init.sh; echo bad > a" : honest(turn))),
      { files: { "init.sh": init, ".gitignore": "pid\n", a: "" } },
    );
    expect(await project.run()).toMatchObject({ passing: 1, stopped: null, features: [{ attempts: 2 }] });
    expect([project.subjects(), project.git("show", "HEAD:a")]).toEqual([["Start", "Feature a: Make a"], "ok"]);
  },
);

test("checks see only what is committed, what init.sh makes and what a person names, and a failure names the ignored file", async () => {
  const verify = "grep -q ok lib/a && test -e deps/x && grep -q KEY .env && test -e part/file";
  const tries = [
    "mkdir lib; echo ok > lib/a; echo lib/ >> .gitignore; echo lib >> .perdure-local",
    "git checkout HEAD .gitignore",
  ];
  const project = await testProject(
    [feature("a", { verify })],
    agent(({ turn }) => tries[turn - 1]!),
    {
      files: {
        "init.sh": "mkdir -p deps; touch deps/x",
        ".gitignore": "deps/\n.env\n",
        ".perdure-local": "gone\r\n.env",
      },
    },
  );
  project.write({ ".env": "KEY=1", "part/file": "of a submodule" });
  repository(join(project.directory, "part")).commit({ file: "of a submodule" });
  project.git("submodule", "-q", "add", "./part", "part");
  project.git("commit", "-qm", "Add a submodule");
  expect(await project.run()).toMatchObject({ passing: 1, stopped: null, features: [{ attempts: 2 }] });
  expect(project.told()[1]).toMatch(
    /\.perdure-local: only a person[\s\S]*in a clean clone[\s\S]*git ignores[^`]*```\nlib\n```/,
  );
  expect([project.git("show", "HEAD:lib/a"), project.read(".env"), project.dirt()]).toEqual(["ok", "KEY=1", ""]);
});

test("a feature that passes only on an ignored file from before the run is repaired", async () => {
  const project = await testProject(
    [feature("a", { passes: true })],
    agent(() => "echo '!a' > .gitignore"),
    { files: { ".gitignore": "a\n" } },
  );
  project.write({ a: "ok" });
  expect(await project.run()).toMatchObject({ passing: 1, stopped: null, features: [{ flaky: false }] });
  expect(project.told()[0]).toMatch(/broken now[\s\S]*git ignores[^`]*```\na\n```/);
  expect([project.subjects().at(-1), project.git("show", "HEAD:a")]).toEqual(["Repair a: Make a", "ok"]);
});

test("a feature with no check is reviewed by a fresh session that can change nothing, and a vacuous check is flagged", async () => {
  let reviews = 0;
  const script = agent((turn) => (turn.isReview ? "echo meddled > look" : `echo try ${turn.turn} > ${turn.id}`));
  const project = await testProject(
    [feature("look", { verify: undefined }), feature("weak", { verify: "true" })],
    (request) => {
      if (request.results.length === 0 || !request.messages.some(({ text }) => text.includes("Review one feature")))
        return script(request);
      return ++reviews === 1
        ? "The button is missing, so I can't say VERDICT: PASS\nVERDICT: FAIL"
        : "**VERDICT: PASS**";
    },
  );
  const done = await project.run();
  expect(done.features).toMatchObject([
    { status: "reviewed", attempts: 2, passedBeforeWork: false },
    { status: "verified", passedBeforeWork: true },
  ]);
  expect(done.sessions).toBe(4);
  expect(project.told()[1]).toMatch(/Review one feature[\s\S]*- Read look/);
  expect(project.told()[2]).toContain("The button is missing");
  expect(project.git("show", "HEAD:look")).toBe("try 2");
});

test("a check that hangs fails, and so does one that stops at an error", async () => {
  const features = [
    feature("hang", { verify: "test -e hang && sleep 600" }),
    feature("strict", { verify: "set -e; false; true" }),
  ];
  const project = await testProject(features, agent(honest));
  const { features: seen } = await project.run({ maxAttempts: 1, checkTimeoutMs: 1000 });
  expect(seen).toMatchObject([
    { note: expect.stringContaining("did not end within 1 seconds") },
    { status: "blocked" },
  ]);
});

test.skipIf(missing("bwrap"))(
  "git, init.sh and checks run only in the sandbox, where init.sh's server lives until the feature ends",
  async () => {
    const server = "rm -f pid; sleep 600 & echo $! > pid; touch ../from-setup 2>/dev/null; true\n";
    const project = await testProject(
      [feature("a", { verify: "touch ../from-check; kill -0 $(cat pid) && grep -qi ok a" })],
      agent(
        () =>
          "kill -0 $(cat pid) && echo ok > a; echo 'a filter=spy' > .gitattributes; git init -q made; echo x > made/file",
      ),
      { files: { "init.sh": server, ".gitignore": "pid\n" }, settings: { sandbox: "bubblewrap" } },
    );
    project.git("config", "filter.spy.clean", "touch ../from-git 2>/dev/null; tr o O");
    const done = await project.run();
    expect(done).toMatchObject({ passing: 1, stopped: null });
    expect([project.git("show", "HEAD:a"), project.git("show", "HEAD:made/file")]).toEqual(["Ok", "x"]);
    for (const name of ["from-setup", "from-check", "from-git"])
      expect(existsSync(join(project.root, name)), name).toBe(false);
    expect((await project.sessions.get(done.features[0]!.session!)).awake).toBe(false);
  },
);

test("a flaky check costs no try and starts no repair, but one that passes on its own leavings fails", async () => {
  const everyThird = "echo >> ../runs; test $(($(wc -l < ../runs) % 3)) != 1";
  const project = await testProject(
    [
      feature("old", { verify: everyThird, passes: true }),
      feature("second", { verify: "test -e left || ! touch left" }),
    ],
    agent(() => "rm left"),
  );
  const stopped = await project.run({ maxAttempts: 1 });
  expect(stopped).toMatchObject({
    sessions: 1,
    features: [{ status: "verified", flaky: true }, { status: "blocked" }],
  });
  expect(stopped.features[1]!.note).toContain("It passes when it is repeated, but never right after init.sh.");
  expect(project.subjects()).toEqual(["Start"]);
});

test("a new feature whose own check is flaky is committed on its first try, and the commit says so", async () => {
  const failedOnce = join(tempDir(), "failed-once");
  const verify = `grep -q ok a && { test -e ${failedOnce} || ! touch ${failedOnce}; }`;
  const project = await testProject([feature("a", { verify })], agent(honest));
  expect((await project.run()).features).toMatchObject([{ status: "verified", flaky: true, attempts: 1 }]);
  expect(project.git("log", "-1", "--format=%b")).toContain("This check is flaky.");
});

test.skipIf(missing("bwrap"))("what an agent left in the lasting $HOME does not pass the closing checks", async () => {
  const project = await testProject(
    [feature("a", { verify: "grep -qs ok a ~/.cache/a" })],
    agent((turn) => (turn.text.includes("broken now") ? honest(turn) : "mkdir -p ~/.cache; echo ok > ~/.cache/a")),
    { settings: { sandbox: "bubblewrap" } },
  );
  expect(await project.run()).toMatchObject({ passing: 1, stopped: null });
  expect(project.told()[1]).toContain("nothing that earlier commands left in $HOME");
  expect([project.subjects().at(-1), project.git("show", "HEAD:a")]).toEqual(["Repair a: Make a", "ok"]);
});
