import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { checkSetup } from "../../src/transfer/doctor/setup-checks.js";
import { noBubblewrap } from "../../src/workspace/fixture.suite.js";
import { project } from "../checkpoints/support.js";
import { put, sh } from "../support/snapshots.js";

describe.skipIf(noBubblewrap)("around the workspace", () => {
  test("$HOME lasts for a project and an owner, and gc frees it with its last session", async () => {
    const { runtime, id, cwd } = await project("bubblewrap");
    const { sessions, settings } = runtime;
    const exec = async (session, command, owner = "admin") =>
      (await runtime.host.sessions(owner).exec(session, { command })).output.trim();
    await exec(id, "mkdir -p ~/.local/bin; echo 'echo installed' > ~/.local/bin/tool; chmod +x ~/.local/bin/tool");
    const sharing = [(await sessions.fork(id, {})).id, await runtime.create()];
    const group = (await runtime.host.admin("admin").channels().createGroup("admin")).id;
    const apart = [
      await runtime.create({ cwd: put(join(cwd, "../other"), { a: "" }) }),
      group,
      (await sessions.create({})).id,
    ];
    const found = [];
    for (const session of [...sharing, ...apart])
      found.push(await exec(session, "tool 2>/dev/null; ls ~; touch ~/.seen"));
    expect(found.map((text) => text.includes("installed"))).toEqual([true, true, false, false, false]);
    await exec(apart[2], "touch ~/.admins");
    expect(await exec(group, "ls -A ~")).not.toContain(".admins");
    const anns = (await runtime.host.sessions("ann").create({})).id;
    expect(await exec(anns, "ls -A ~", "ann")).not.toMatch(/\.admins|\.seen/);

    const homes = () => readdirSync(join(settings.home, "homes")).length;
    expect((await checkSetup(settings, false)).find(({ name }) => name === "sandbox homes")?.found).toMatch(/^4 in /);
    for (const session of [id, sharing[0], apart[0]]) await sessions.delete(session);
    await sessions.gc();
    expect([homes(), await exec(sharing[1], "tool")]).toEqual([3, "installed"]);
  });

  test("the model is told where it is, and a change of branch leaves the start of the prompt as it was", async () => {
    const { runtime, cwd } = await project("bubblewrap", { "packages/a/a.txt": "a\n" });
    const id = await runtime.create({ cwd: join(cwd, "packages/a") });
    await runtime.shell(id, "git checkout -qb topic; touch new");
    const [first] = runtime.model.requests;
    for (const fact of [
      "write to the workspace, $HOME and /tmp",
      "Missing: ",
      `repository ${cwd}. Its other files can only be read`,
      "on branch main, clean",
    ])
      expect(first.system).toContain(fact);
    await runtime.ask(id, "And now?");
    expect(runtime.model.requests.at(-1).messages.at(-1).text).toContain("And now?");
    await runtime.shell(id, "true");
    const { system, messages } = runtime.model.requests.at(-1);
    expect([system, messages.slice(0, first.messages.length)]).toEqual([first.system, first.messages]);
    expect(messages.filter(({ text }) => text.includes("on branch topic, with uncommitted changes"))).toHaveLength(1);
  });

  test("pnpm installs a monorepo from one of its packages, and leaves nothing to commit", async () => {
    const manifest = (name, dependencies) => JSON.stringify({ name, version: "1.0.0", dependencies });
    const pnpm = resolve("node_modules/pnpm");
    const { runtime, cwd } = await project(
      "bubblewrap",
      {
        ".gitignore": "node_modules\n",
        "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
        "package.json": manifest("top", {}),
        "packages/a/package.json": manifest("a", { b: "workspace:*" }),
        "packages/b/package.json": manifest("b", { dep: "file:../../dep.tgz" }),
        "packages/b/index.js": "require('dep')",
        "package/package.json": manifest("dep", {}),
        "package/index.js": "console.log('from dep')",
      },
      { settings: { network: false, mounts: [{ path: resolve("node_modules/pnpm"), writable: false }] } },
    );
    const install = `'${process.execPath}' '${pnpm}/bin/pnpm.cjs' install --offline`;
    sh(
      cwd,
      `tar czf dep.tgz package; HOME='${runtime.user}' ${install} --lockfile-only; rm -rf node_modules; git add -A; git commit -qm lock`,
    );
    const id = await runtime.create({ cwd: join(cwd, "packages/a") });
    expect(await runtime.shell(id, `${install} && node -e "require('b')"`)).toMatch(/from dep$/);
    expect([sh(cwd, "git status --short"), existsSync(join(cwd, "node_modules/.pnpm"))]).toEqual(["", true]);
  });
});

test("with no sandbox, looking at the repository for the model starts no filter", async () => {
  const { runtime, id, cwd } = await project("none");
  sh(
    cwd,
    "echo '* filter=x' > .gitattributes; git config filter.x.clean 'touch marker; cat'; touch -d yesterday a.txt",
  );
  await runtime.ask(id, "hello");
  expect([runtime.model.requests[0].system, existsSync(join(cwd, "marker"))]).toEqual([
    expect.stringContaining("on branch main"),
    false,
  ]);
});
