import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { missing } from "../support/programs.js";
import { agent, feature, honest, repository, statuses, testProject } from "./support.js";

// Repositories as people have them, which were not written for a clean clone.

const sandboxed = { sandbox: "bubblewrap" } as const;

test.skipIf(missing("npm"))("one repair of a missing install mends every feature, and none is flaky", async () => {
  const ids = ["a", "b", "c"];
  const project = await testProject(
    ids.map((id) => feature(id, { verify: "node -e 'require(\"dep\")'", passes: true })),
    agent(() => "echo 'npm install --offline --no-audit --no-package-lock' > init.sh"),
    {
      files: {
        "package.json": '{"dependencies": {"dep": "file:dep"}}',
        "dep/package.json": '{"name": "dep", "version": "1.0.0"}',
        "dep/index.js": "",
        ".gitignore": "node_modules\n",
      },
    },
  );
  project.write({ "node_modules/dep/index.js": "" });
  const done = await project.run();
  expect(done).toMatchObject({ sessions: 1, stopped: null });
  expect(done.features).toMatchObject(ids.map(() => ({ status: "verified", flaky: false })));
  expect(project.told()[0]).toMatch(/git ignores[^`]*```\nnode_modules\n```/);
  expect(project.subjects()).toEqual(["Start", "Repair a: Make a"]);
});

test("checks that need an unnamed .env stop the run at the first repair, and naming it is all that it takes", async () => {
  const project = await testProject(
    ["a", "b", "c"].map((id) => feature(id, { verify: "grep -q KEY .env", passes: true })),
    agent(() => ({ text: "BLOCKED: The checks need .env." })),
    { files: { ".gitignore": ".env\n" } },
  );
  project.write({ ".env": "KEY=1" });
  const stopped = await project.run();
  expect(stopped).toMatchObject({ sessions: 1, stopped: expect.stringContaining("regression is repaired: a") });
  expect(project.subjects()).toEqual(["Start", "Reopen feature a"]);

  project.commit({ ".perdure-local": ".env\n" }, "Name .env");
  const done = await project.run();
  expect(done).toMatchObject({ passing: 3, sessions: 1, stopped: null });
  expect(done.features.filter(({ flaky }) => flaky)).toEqual([]);
});

test.skipIf(missing("python3") || missing("bwrap"))(
  "a virtualenv that is active in the directory neither answers the checks nor gets the clone's installs",
  async () => {
    // As `pip install -e .` does, it points the active environment at this copy of the source.
    const init = `[ -d .venv ] || python3 -m venv --without-pip .venv; hash -r
      pwd > "$(python3 -c 'import site; print(site.getsitepackages()[0])')/app.pth"\n`;
    const project = await testProject(
      [feature("a", { verify: "cd / && python3 -B -c 'import app'" })],
      agent(() => "touch app.py"),
      { files: { "init.sh": init, ".gitignore": ".venv\n" }, settings: sandboxed },
    );
    const VIRTUAL_ENV = join(project.directory, ".venv");
    execFileSync("python3", ["-m", "venv", "--without-pip", VIRTUAL_ENV]);
    const env = { VIRTUAL_ENV, PATH: `${VIRTUAL_ENV}/bin:${process.env.PATH}` };
    expect(await project.run({ session: { toolchain: { env } } })).toMatchObject({ passing: 1, stopped: null });
    execFileSync(join(VIRTUAL_ENV, "bin/python3"), ["-B", "-c", "import app"], { cwd: "/" });
  },
);

test("a repair of an init.sh that can't run twice is not accepted for passing in a clone", async () => {
  const project = await testProject(
    [feature("a")],
    agent((turn) => (turn.id !== "setup" ? honest(turn) : turn.turn === 1 ? "true" : "echo mkdir -p out > init.sh")),
    { files: { "init.sh": "mkdir out\n", ".gitignore": "out\n" } },
  );
  project.write({ "out/old": "" });
  expect(await project.run()).toMatchObject({ passing: 1, sessions: 2, stopped: null });
  expect(project.subjects()).toEqual(["Start", "Repair init.sh", "Feature a: Make a"]);
});

test.skipIf(missing("bwrap")).for([
  { init: "git submodule update --init --recursive", parallel: 1, sandbox: "none" },
  { init: "[ -e part/file ] || git submodule update --init", parallel: 2, sandbox: "bubblewrap" },
] as const)("checks have the submodules, with %j", async ({ init, parallel, sandbox }) => {
  const project = await testProject(
    ["a", "b"].map((id) => feature(id, { verify: `grep -q ok ${id} && test -e part/file` })),
    agent(honest),
    { files: { "init.sh": init }, settings: { sandbox } },
  );
  const part = repository(join(project.root, "part"));
  part.write({ file: "of a submodule" });
  part.commit({ file: "of a submodule" });
  project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", "../part", "part");
  project.git("commit", "-qm", "Add a submodule");
  const done = await project.run({ parallel });
  expect(done).toMatchObject({ sessions: 2, stopped: null, features: [{ attempts: 1 }, { attempts: 1 }] });
  expect([project.told().length, project.dirt()]).toEqual([2, ""]);
});

test.skipIf(missing("git-lfs") || missing("bwrap"))("checks have the content of Git LFS's files", async () => {
  const project = await testProject(
    [feature("a", { verify: "grep -qx old old.bin && grep -qx new new.bin" })],
    agent(() => "echo new > new.bin"),
    { files: { "init.sh": "git lfs pull\n" }, settings: sandboxed },
  );
  project.git("lfs", "install", "--local");
  project.commit({ ".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n" }, "Add a large file");
  project.git("remote", "add", "origin", project.directory);
  const done = await project.run();
  expect([statuses(done), done.sessions, project.dirt()]).toEqual([["verified"], 1, ""]);
  expect(project.git("show", "HEAD:new.bin")).toContain("git-lfs.github.com/spec");
});
