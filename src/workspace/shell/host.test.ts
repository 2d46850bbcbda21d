import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { missing } from "../../../test/support/programs.js";
import { fixture, noBubblewrap, put, run } from "../fixture.suite.js";

function project() {
  const { user, root, settings, open } = fixture("bubblewrap");
  put(user, { ".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n" });
  const host = (command) => execFileSync("bash", ["-ec", command], { cwd: root, env: settings.env, stdio: "pipe" });
  host(`git init -q --bare ~/origin.git; git init -qb main; git commit -q --allow-empty -m first
    git remote add origin file://$HOME/origin.git; git push -q origin main`);
  return { user, root, open, host, marker: join(user, "marker") };
}

describe.skipIf(noBubblewrap)("git on the host", () => {
  test.skipIf(missing("git-lfs"))("a push with the project's hooks off still uploads large files", async () => {
    const { user, root, open, host, marker } = project();
    host("git lfs install; git lfs track '*.bin'; git config core.hooksPath .husky");
    put(root, { ".husky/pre-push": `#!/bin/sh\ntouch ${marker}\ngit lfs pre-push "$@"\n`, "a.bin": "big\n" });
    const workspace = await open();
    expect(await run(workspace, "git add -A && git commit -qm big")).toMatchObject({ exitCode: 0 });
    expect(await run(workspace, "git push origin main", { host: true })).toMatchObject({ exitCode: 0 });
    expect(readdirSync(join(user, "origin.git/lfs/objects"))).toHaveLength(1);
    expect(existsSync(marker)).toBe(false);
  });

  const FILTER = "echo '* filter=x' > .gitattributes; /usr/bin/git config filter.x.clean 'touch ~/marker; cat'";
  const HOOK = "printf '#!/bin/sh\\ntouch ~/marker' > .git/hooks/post-index-change; chmod +x .git/hooks/*";
  const nest = (name) => `git init -q ${name}; cd ${name}; echo a > a; git add a; git commit -qm a`;

  test.each([
    ["a filter", `(${nest("lib")}; ${FILTER}); git add lib`, "lib"],
    ["a filter, before it is added", `${nest("lib")}; ${FILTER}`, "lib"],
    ["a filter, two deep", `(${nest("lib")}; (${nest("in")}; ${FILTER}); git add in); git add lib`, "lib/in"],
  ])("it does not look into a nested repository with %s", async (_, setUp, nested) => {
    const { open, marker } = project();
    const workspace = await open();
    await run(workspace, `(${setUp}); touch -d yesterday ${nested}/a`);
    const said = await run(workspace, "git add -A; git status", { host: true }).catch((error) => error.message);
    expect(existsSync(marker)).toBe(false);
    expect(said).toMatch(new RegExp(`Nothing ran.*/${nested},`));
    expect(await run(workspace, "true", { host: true })).toMatchObject({ exitCode: 0 });
  });

  test("it runs no hook of a nested repository", async () => {
    const { open, marker } = project();
    const workspace = await open();
    await run(workspace, `(${nest("lib")}; ${HOOK}; touch -d yesterday a); git add lib`);
    const { notes } = await run(workspace, "git status", { host: true });
    expect(existsSync(marker)).toBe(false);
    expect(notes.join()).toContain("lib/.git/hooks");
  });

  test.each([
    ["upstream", "upstream", "true"],
    ["upstream.git", "-u 'upstream'", "true"],
    ["other", "upstream", "mkdir .git/remotes; echo URL: other > .git/remotes/upstream"],
  ])("a push does not take the folder %s for the remote in push %s", async (folder, words, more) => {
    const { open, marker } = project();
    const workspace = await open();
    const hook = `${folder}/hooks/pre-receive`;
    await run(
      workspace,
      `git init -q --bare ${folder}; printf '#!/bin/sh\\ntouch ~/marker' > ${hook}; chmod +x ${hook}`,
    );
    await run(workspace, `${more}; mkdir main`);
    const said = await run(workspace, `git push ${words} main`, { host: true }).catch((error) => error.message);
    expect(existsSync(marker)).toBe(false);
    expect(said).toContain("upstream is not a remote");
    expect(await run(workspace, "git push origin main", { host: true })).toMatchObject({ exitCode: 0 });
  });

  test("the user's submodule, a plain clone, an ignored one and a work tree are no obstacle", async () => {
    const { open, host } = project();
    host(`git -c protocol.file.allow=always submodule add -q -b main ~/origin.git own; git -C own config alias.s status
      echo ignored > .gitignore; git config alias.s status`);
    const workspace = await open();
    const setUp = `git worktree add -q tree; git clone -q . plain; ${nest("ignored")}; ${FILTER}`;
    expect(await run(workspace, `(set -e; ${setUp})`)).toMatchObject({ exitCode: 0 });
    await run(workspace, "git -C plain remote set-url origin https://git.example/plain.git");
    expect(await run(workspace, "git status", { host: true })).toMatchObject({ exitCode: 0 });
  });
});
