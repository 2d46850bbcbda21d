import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { missing } from "../../../test/support/programs.js";
import { sample } from "../../../test/support/sizes.js";
import { fixture, noBubblewrap, output, put, run } from "../fixture.suite.js";

const IDENTITY = "[user]\nname = Ada\nemail = ada@example.com\n";

/** A person with these settings, whose project is a clone with one commit. */
function project(settings = "", files = {}) {
  const made = fixture("bubblewrap");
  const { user, root, open } = made;
  put(user, { ".gitconfig": IDENTITY + settings });
  put(root, { "tsconfig.json": "{}", "packages/a/a.txt": "a\n", "packages/b/b.txt": "b\n", ...files });
  const host = (command, cwd = root) =>
    execFileSync("bash", ["-ec", command], { cwd, env: made.settings.env, stdio: "pipe" }).toString().trim();
  host(`git init -q --bare ~/origin.git; git init -qb main; git add -A; git commit -qm first
    git remote add origin ~/origin.git; git push -q origin main`);
  const at = (path) => open({ session: `session-${path.replace(/\W/g, "")}`, ref: { kind: "directory", path } });
  const fork = async (parent, source = parent.root) => {
    const { checkpoint } = await parent.checkpoint();
    const name = `fork-${source === parent.root}`;
    return open({ session: name, checkpoint, ref: { kind: "managed", name, source, mountAt: parent.root } });
  };
  return { ...made, host, at, fork };
}

async function works(workspace, command) {
  const result = await run(workspace, `(set -e; ${command})`);
  expect(result, `${command}\n${result.output}`).toMatchObject({ exitCode: 0, notes: [] });
  expect(result.output).not.toMatch(/^(error|fatal):/m);
  return result.output.trim();
}

async function isRefused(workspace, command, reason = /./) {
  const result = await run(workspace, command);
  expect(result.exitCode, command).not.toBe(0);
  expect([result.output, ...result.notes].join("\n"), command).toMatch(reason);
}

const PLACES = {
  "the top": "code/project",
  "a folder": "code/project/packages/a",
  "a linked work tree": "linked",
  "a folder of a linked work tree": "linked/packages/a",
};

function pathOf(place, { host, user }) {
  if (PLACES[place].startsWith("linked")) host("git worktree add -q ~/linked");
  return join(user, PLACES[place]);
}

describe.skipIf(noBubblewrap)("git in the sandbox", () => {
  test("the user's ignores, attributes, aliases, includes and hooks apply, and a change to them is noticed", async () => {
    const { open, user, root, host } = project(`[alias]\nlast = log -1 --format=%s\n[core]\nhooksPath = ~/hooks
      [includeIf "gitdir:~/code/"]\npath = work.inc\n`);
    put(user, {
      ".config/git/ignore": ".env.local\n",
      ".config/git/attributes": "*.up filter=upper\n",
      "work.inc": '[user]\nemail = ada@work.example\n[filter "upper"]\nclean = "tr a-z \\"A-Z\\""\n',
      "hooks/commit-msg": '#!/bin/sh\necho checked > "$1"',
    });
    put(root, { ".env.local": "x", "note.up": "quiet\n" });
    const workspace = await open();
    expect(await works(workspace, "git add -A; git commit -qm second; git last")).toBe("checked");
    expect(host("git show --name-only --format=%ae; git show HEAD:note.up")).toBe("ada@work.example\n\nnote.up\nQUIET");
    put(user, { ".config/git/ignore": ".env.local\n*.later\n" });
    expect(await works(workspace, "touch a.later; git status --short")).toBe("");
  });

  test("credentials in the user's settings stay behind", async () => {
    const { open, user } = project(`[credential]\nhelper = store --file marker-1\n[github]\npat = marker-2
      [http "https://git.example"]\nextraHeader = Authorization: marker-3\npostBuffer = 99
      [url "https://ada:marker-4@git.example/"]\ninsteadOf = ex:\n[http]\nproxy = http://ada:marker-5@proxy.example
      [sendemail]\nsmtpPass = marker-6\n[lfs "x"]\ntoken = marker-7\n`);
    put(user, { ".git-credentials": "marker-8", ".config/git/credentials": "marker-9", ".config/git/ignore": "x" });
    const seen = await output(
      await open(),
      "git config --list; env; grep -rs marker- ~ /run/perdure/control/gitconfig",
    );
    expect(seen).toContain("postbuffer=99");
    expect(seen).not.toMatch(/marker-\d/);
  });

  test.each([
    ["a filter that is not there", '[filter "x"]\nclean = ~/private/filter\n', "", /filter 'x' failed/],
    ["signing", "[commit]\ngpgSign = true\n", "", /gpg/],
    ["settings that git can't read", "", "echo '[' >> ~/.gitconfig", /settings can't be read/],
    [
      "an ignore file that only the repository names",
      "",
      "echo x > ~/key; git config core.excludesFile ~/key",
      /names .*key/,
    ],
  ])("with %s, a commit fails and says why", async (_, settings, change, reason) => {
    const { open, user, root, host } = project();
    put(user, { ".gitconfig": IDENTITY + settings, "private/filter": "#!/bin/sh\ncat" });
    put(root, { ".gitattributes": "*.x filter=x\n", "a.x": "raw" });
    host(change);
    const workspace = await open();
    await isRefused(workspace, "git add -A && git commit -m second", reason);
    await isRefused(workspace, "cat ~/key ~/private/filter", /key: No such file/);
  });

  test.skipIf(missing("git-lfs")).each(["the top", "a linked work tree"])(
    "Git LFS works in %s and in its fork",
    async (place) => {
      const made = project();
      const { host, at, fork } = made;
      // Its own name for the filter, so that the system's settings can't stand in for the user's.
      host(`git lfs install; git config --global --rename-section filter.lfs filter.large
      echo '*.bin filter=large -text' > .gitattributes; git add -A; git commit -qm attributes`);
      const path = pathOf(place, made);
      const parent = await at(path);
      await works(parent, "echo big > a.bin; git add -A; git commit -qm big");
      expect(host("git show HEAD:a.bin", path)).toContain("oid sha256:");
      expect(host("rm a.bin; git checkout -q a.bin; cat a.bin", path)).toBe("big");
      const again = "rm a.bin; git checkout -q a.bin; cat a.bin; echo more > b.bin; git add -A; git commit -qm more";
      expect(await works(await fork(parent), `${again}; git show HEAD:b.bin`)).toMatch(/^big\nversion .*\noid /);
    },
  );

  test.skipIf(missing("git-crypt"))(
    "git-crypt encrypts in a session and its fork, and a fork with no parent fails",
    async () => {
      const { open, host, fork } = project();
      host(
        "git-crypt init; echo '*.key filter=git-crypt diff=git-crypt' > .gitattributes; git add -A; git commit -qm crypt",
      );
      const commit = (name) =>
        `echo plain > ${name}.key && git add -A && git commit -qm ${name} && git cat-file blob HEAD:${name}.key | head -c 9 | tail -c 8`;
      const parent = await open();
      expect(await works(parent, commit("a"))).toBe("GITCRYPT");
      expect(await works(await fork(parent), `git status --short; ${commit("b")}`)).toBe("GITCRYPT");
      await isRefused(await fork(parent, "/gone"), commit("c"), /filter 'git-crypt' failed/);
    },
  );

  test("a fork has its parent's branches, tags, settings and hooks, and changes none of them", async () => {
    const { open, host, fork, root } = project("", { "check.sh": "#!/bin/sh\necho checked" });
    host(`git tag -am one v1; git checkout -qb other; git commit -q --allow-empty -m aside; git pack-refs --all
      git remote set-head origin main; git checkout -qb topic main; echo new > new; git add new; git commit -qm new
      git config alias.names 'diff --name-only'; ln -s ../../check.sh .git/hooks/pre-commit`);
    const before = host("git show-ref; cat .git/config");
    const forked = await fork(await open());
    expect(await works(forked, "git show-ref")).toBe(host("git show-ref"));
    expect(await works(forked, "git fsck; git names main; git log -1 --format=%s other")).toBe("new\naside");
    expect(
      await works(forked, "git commit -q --allow-empty -m x; git branch -qD other; git branch -qu origin/main"),
    ).toBe("checked");
    expect(host("git show-ref; cat .git/config", root)).toBe(before);
  });

  test.each(sample(Object.keys(PLACES), (_, at) => at % 3 === 0))(
    "in %s, everyday settings are written, and no program's name is",
    async (place) => {
      const made = project("[alias]\nco = checkout\n");
      const { host, at, user, root } = made;
      const path = pathOf(place, made);
      host("echo '# mine' >> .git/config");
      const workspace = await at(path);
      await works(
        workspace,
        `git co -b x origin/main; git branch -m y; git config user.name Grace
      git remote add up https://git.example/a.git; git remote set-url up git@git.example:a.git
      git remote add gone ../elsewhere; git remote remove gone; git commit -q --allow-empty -m second`,
      );
      expect(
        host(
          "git status -sb; git log -1 --format=%an; git remote; git remote get-url up; grep '#' ~/code/project/.git/config",
          path,
        ),
      ).toBe("## y...origin/main [ahead 1]\nGrace\norigin\nup\ngit@git.example:a.git\n# mine");

      const before = host("cat .git/config; ls .git/hooks");
      const marker = `'touch ${user}/marker'`;
      const programs = [
        "core.fsmonitor",
        "core.sshCommand",
        "core.hooksPath",
        "alias.st",
        "filter.x.clean",
        "credential.helper",
        "include.path",
        "remote.up.receivepack",
        "branch.y.remote",
      ];
      const folders = [
        `${path}/own.git`,
        "./own.git",
        "own.git",
        `../x/../project/own.git`,
        "/proc/self/cwd/own.git",
        "ext::true",
        `file://${path}/own.git`,
      ];
      // The rules are the same in every place, so the others try one of each.
      const some = (list) => (place === "the top" ? list : list.slice(0, 1));
      for (const key of some(programs))
        await isRefused(workspace, `git config ${key} ${marker}`, /settings are protected/);
      for (const url of some(folders))
        await isRefused(workspace, `git remote add own ${url}`, /settings are protected/);
      await isRefused(workspace, "git remote set-url origin https://git.example/b.git", /origin is the user's/);
      for (const file of ["config", "hooks/pre-push"])
        await isRefused(workspace, `echo ${marker} >> ${root}/.git/${file}`);
      await isRefused(workspace, `/usr/bin/git config core.pager ${marker}`);
      await run(workspace, `echo /tmp > ${root}/.git/commondir; echo 'ref: refs/heads/x' > HEAD`);
      expect(host("cat .git/config; ls .git/hooks")).toBe(before);
      expect([join(root, ".git/commondir"), join(path, "HEAD")].filter(existsSync)).toEqual([]);
    },
  );

  test("push -u sets the upstream, and its hook sees no stand-in", async () => {
    const { open, host, root, settings } = project();
    settings.mounts = [{ path: "~/origin.git", writable: true }];
    put(root, {
      ".git/hooks/pre-push": '#!/bin/sh\necho "hook $GIT_COMMON_DIR$(git config core.hooksPath)$(git config a.b)."',
    });
    expect(await works(await open(), "git switch -qc x; git -c a.b=c push -qu origin x")).toBe("hook c.");
    expect(host("git status -sb")).toBe("## x...origin/x");
  });

  test("a work tree is added in the workspace, refused beside it, and forgotten at sleep if it is in /tmp", async () => {
    const { open, host, root } = project();
    const workspace = await open();
    await isRefused(workspace, "git worktree add ../x", /only in the sandbox/);
    await works(workspace, "git worktree add -qb in trees/in origin/main; git worktree add -q --detach /tmp/scratch");
    await workspace.close();
    expect([readdirSync(join(root, ".git/worktrees")), host("git branch --format='%(refname:short)'")]).toEqual([
      ["in"],
      "in\nmain",
    ]);
    expect(host("git -C trees/in status -sb")).toBe("## in...origin/main");
  });

  test("settings that a file of the project holds are protected", async () => {
    const { open, host } = project("", { "team.gitconfig": "" });
    host("git config include.path ../team.gitconfig");
    const workspace = await open();
    await isRefused(workspace, "echo '[core]' >> team.gitconfig", /Read-only/);
    await expect(workspace.resolve("team.gitconfig", "write")).rejects.toMatchObject({ code: "forbidden" });
  });

  test("when the host's git replaces the settings under a running job, only harmless changes stay", async () => {
    const { open, host, root } = project();
    const workspace = await open();
    const job =
      "until [ -e go ]; do sleep 0.02; done; printf '[core]\\npager = marker\\n' >> .git/config; touch done; sleep 900";
    await workspace.jobs.start({ name: "waits", command: job, kind: "task" });
    host("git push -qu origin main; touch go");
    await vi.waitFor(() => statSync(join(root, "done")), 20_000);
    expect((await workspace.checkpoint()).notes.join()).toContain(".git/config is protected");
    expect(readFileSync(join(root, ".git/config"), "utf8")).not.toContain("marker");
    expect(host("git config branch.main.remote")).toBe("origin");
    await isRefused(workspace, "echo >> .git/config", /Read-only/);
  });

  test("a process that left its command's group is still watched", async () => {
    const { open, host, root } = project();
    const workspace = await open();
    const stray = "touch up; until [ -e go ]; do sleep 0.02; done; echo /tmp > .git/commondir; touch done";
    await run(workspace, `setsid sh -c '${stray}' &>/dev/null </dev/null & until [ -e up ]; do sleep 0.02; done`);
    host("touch go");
    await vi.waitFor(() => statSync(join(root, "done")), 20_000);
    await workspace.checkpoint();
    expect(existsSync(join(root, ".git/commondir"))).toBe(false);
  });

  test("a folder of a repository reads all of it, and writes only its own files and the packages' modules", async () => {
    const manifests = {
      "packages/a/package.json": "{}",
      "packages/b/package.json": "{}",
      ".gitignore": "node_modules\n",
    };
    const { at, root, host, fork, user } = project("", {
      ...manifests,
      "pnpm-workspace.yaml": "packages:\n  - 'packages/*' # all\n",
    });
    symlinkSync(user, join(root, "packages/b/node_modules"));
    const workspace = await at(join(root, "packages/a"));
    await works(
      workspace,
      "cat ../../tsconfig.json ../b/b.txt; touch ../../node_modules/x; echo 2 > a.txt; git checkout -qb x; git commit -qam second",
    );
    expect(host("git log --format=%s x; git status --short")).toBe("second\nfirst");
    for (const path of ["../b/b.txt", "../../new"]) await isRefused(workspace, `touch ${path}`, /Read-only/);
    await run(workspace, "touch ../b/node_modules/marker");
    expect(existsSync(join(user, "marker"))).toBe(false);
    expect(workspace.nameOf(await workspace.resolve("../../tsconfig.json", "read"))).toBe("../../tsconfig.json");
    await expect(workspace.resolve("../b/b.txt", "write")).rejects.toThrow("can only be read");

    const forked = await fork(workspace);
    expect(await output(forked, "echo 3 > a.txt; cat ../b/b.txt; git diff --name-only main")).toBe(
      "b\npackages/a/a.txt",
    );
    await isRefused(forked, "git commit -am fork", /Read-only/);
  });

  test("neither a repository of dotfiles nor one that ignores the folder is opened", async () => {
    const { at, root, user, host } = project("", { ".gitignore": "scratch\n", "scratch/x": "" });
    put(user, { "notes/x": "", "private.txt": "" });
    host("git init -q", user);
    for (const [folder, file] of [
      [join(user, "notes"), "../private.txt"],
      [join(root, "scratch"), "../tsconfig.json"],
    ]) {
      const workspace = await at(folder);
      await isRefused(workspace, `cat ${file}`, /No such file/);
      await expect(workspace.resolve(file, "read")).rejects.toMatchObject({ code: "forbidden" });
    }
  });
});
