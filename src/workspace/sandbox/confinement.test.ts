import {
  copyFileSync,
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
} from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { findProgram } from "../../../test/support/programs.js";
import { fixture, git, output, put, run, SAMPLED_SANDBOXES, SANDBOXES } from "../fixture.suite.js";
import type { Workspace } from "../workspace.js";

/** Those of the commands that succeed. */
async function succeeding(workspace: Workspace, commands: string[]) {
  const found: string[] = [];
  for (const command of commands) if ((await run(workspace, command)).exitCode === 0) found.push(command);
  return found;
}

/** A command that asks a server of this test on the host. */
async function hostServer() {
  const server = createServer((_, reply) => reply.end("reached")).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await new Promise((resolve) => server.once("listening", resolve));
  const { port } = server.address() as AddressInfo;
  return `exec 3<>/dev/tcp/127.0.0.1/${port} && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3 && grep -q reached <&3`;
}

/** The running Node and its npm, laid out as nvm does. */
function installNode(user: string) {
  const prefix = join(user, ".nvm/versions/node/v20");
  const npm = dirname(dirname(realpathSync(findProgram("npm")!)));
  for (const folder of ["bin", "lib/node_modules"]) mkdirSync(join(prefix, folder), { recursive: true });
  const place = (from: string, to: string) => {
    mkdirSync(dirname(to), { recursive: true });
    try {
      linkSync(from, to);
    } catch {
      copyFileSync(from, to);
    }
  };
  const placeAll = (from: string, to: string) => {
    for (const entry of readdirSync(from, { withFileTypes: true })) {
      if (entry.isFile()) place(join(from, entry.name), join(to, entry.name));
      else if (entry.isDirectory()) placeAll(join(from, entry.name), join(to, entry.name));
    }
  };
  place(process.execPath, join(prefix, "bin/node"));
  placeAll(npm, join(prefix, "lib/node_modules/npm"));
  symlinkSync("../lib/node_modules/npm/bin/npm-cli.js", join(prefix, "bin/npm"));
  return join(prefix, "bin");
}

/** Where paths are not remapped, the session's own folders show at their place in the Perdure home. */
function traitsOf(sandbox: string) {
  const remaps = sandbox === "bubblewrap";
  return { remaps, ownFolders: remaps ? [] : ["sandboxes"] };
}

describe.each(SANDBOXES.filter((name) => name !== "none"))("in %s", (sandbox) => {
  const { remaps, ownFolders } = traitsOf(sandbox);

  test("only the workspace, a private home and a private tmp are writable, and they outlast sleep", async () => {
    const { open, user, root, sleepAndWake } = fixture(sandbox);
    const workspace = await open();
    const writable = [root, "$HOME", "$TMPDIR", "/dev/shm"].map((folder) => `touch ${folder}/made`);
    const others = ["/", "/usr", "/usr/bin", "/etc", "/run/perdure/control"].map((folder) => `test -w ${folder}`);
    expect(await succeeding(workspace, [...writable, ...others])).toEqual(writable);
    expect([root, user].map((folder) => existsSync(join(folder, "made")))).toEqual([true, false]);
    const found = ["test -e ~/made", remaps ? "test -e /tmp/made" : "test -e $TMPDIR/made"];
    expect(await succeeding(await sleepAndWake(workspace), found)).toEqual(found);
    expect(await succeeding(await open({ session: "session-other" }), found)).toEqual([]);
  });

  test("the user's home, other workspaces, the Perdure home and the host's processes are invisible", async () => {
    const { open, user, settings } = fixture(sandbox);
    put(user, {
      "notes.txt": "x",
      "code/other/file": "x",
      ".perdure/config.json": "{}",
      ".perdure/workspaces/a/file": "x",
    });
    const paths = ["notes.txt", "code/other", ".perdure/config.json", ".perdure/workspaces"];
    const looks = [...paths.map((path) => `test -e ${join(user, path)}`)];
    if (remaps) looks.push(`test -e ${settings.home}`);
    looks.push("grep -q 'CapEff:.*[1-9a-f]' /proc/self/status", `grep -qs vitest /proc/${process.pid}/cmdline`);
    expect(await succeeding(await open(), looks)).toEqual([]);
  });

  test("a Perdure home inside the workspace is empty, and stays where it is", async () => {
    const { open, root, settings } = fixture(sandbox, (s, root) => (s.home = join(root, "data/perdure")));
    put(settings.home, { "config.json": "{}" });
    const workspace = await open();
    expect(await output(workspace, "ls -A data/perdure")).toBe(ownFolders.join());
    const changes = [
      ...(remaps ? ["touch data/perdure/x"] : []),
      "mv data/perdure moved",
      "mv data moved",
      "rm -r data",
    ];
    expect(await succeeding(workspace, [...changes, "touch data/beside"])).toEqual(["touch data/beside"]);
    await run(workspace, "touch data/perdure/x");
    expect(existsSync(join(settings.home, "x"))).toBe(false);
    expect(readFileSync(join(root, "data/perdure/config.json"), "utf8")).toBe("{}");
    await expect(workspace.resolve("data/perdure/config.json", "read")).rejects.toMatchObject({ code: "forbidden" });
  });

  test.each([
    { network: true, ownerNetwork: false, trusted: true, reaches: true },
    { network: false, ownerNetwork: true, trusted: true, reaches: false },
    { network: true, ownerNetwork: false, trusted: false, reaches: false },
    { network: true, ownerNetwork: true, trusted: false, reaches: true },
  ])("the network follows its settings: %o", async ({ trusted, reaches, ...settings }) => {
    const workspace = await fixture(sandbox, (s) => Object.assign(s, settings)).open({ trusted });
    expect((await run(workspace, await hostServer())).exitCode === 0).toBe(reaches);
  });

  test("commands can't change git's hooks and settings, .mcp.json or the protected paths", async () => {
    const { open, root } = fixture(sandbox, (s) => (s.protectedPaths = ["deploy", "config/*.pem"]));
    const kept = { ".mcp.json": "{}", "deploy/run.sh": "x", "config/key.pem": "x" };
    put(root, kept);
    git(root, "init", "-q");
    const config = readFileSync(join(root, ".git/config"), "utf8");
    const allowed = ["touch config/other", "git add -A", "git commit -qm first", "git checkout -qb next"];
    const refused = [
      ...["touch .git/hooks/pre-commit", "mv .git/hooks old", "git config core.pager less", "echo >> .git/config"],
      ...["mv .git old", "echo >> .mcp.json", "rm .mcp.json", "touch deploy/new", "rm -r deploy"],
      ...["echo >> config/key.pem", "mv config old"],
    ];
    expect(await succeeding(await open(), [...allowed, ...refused])).toEqual(allowed);
    for (const [path, text] of Object.entries({ ...kept, ".git/config": config }))
      expect(readFileSync(join(root, path), "utf8")).toBe(text);
  });
});

describe.each(SAMPLED_SANDBOXES.filter((name) => name !== "none"))("in %s", (sandbox) => {
  const { remaps, ownFolders } = traitsOf(sandbox);

  test("a workspace that is the user's home still hides the Perdure home", async () => {
    const { open, user, settings } = fixture(sandbox);
    put(settings.home, { "config.json": "{}" });
    const workspace = await open({ ref: { kind: "directory", path: user } });
    expect(await output(workspace, "ls -A .perdure; ls code; touch ~/own; ls")).toBe(
      [...ownFolders, "project\ncode"].join("\n"),
    );
  });

  test("mounts show further paths, and a missing one is named", async () => {
    const { open, user, settings } = fixture(sandbox);
    put(user, { "data/a": "a", "cache/b": "b" });
    settings.mounts = [
      { path: "~/data", writable: false },
      { path: join(user, "cache"), writable: true },
    ];
    const allowed = ["cat ~/data/a", "touch ~/cache/c"];
    expect(await succeeding(await open(), [...allowed, "touch ~/data/c"])).toEqual(allowed);
    expect(existsSync(join(user, "cache/c"))).toBe(true);
    settings.mounts = [{ path: "~/absent", writable: false }];
    await expect(run(await open({ session: "session-b" }), "true")).rejects.toThrow("mounts names ~/absent");
  });

  test("another owner gets none of the admin's toolchains, identity, mounts or variables", async () => {
    const { open, user, settings } = fixture(sandbox);
    put(user, {
      "bin/mine": "#!/bin/sh\n",
      "data/a": "a",
      ".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n",
    });
    settings.env = { ...settings.env, PATH: `${user}/bin:/usr/bin:/bin`, STAGE: "1" };
    Object.assign(settings, { passEnv: ["STAGE"], mounts: [{ path: "~/data", writable: true }] });
    const looks = [
      "mine",
      `${user}/bin/mine`,
      `cat ${user}/data/a`,
      'test "$STAGE"',
      "git config user.name | grep Ada",
    ];
    expect(await succeeding(await open(), looks)).toEqual(looks);
    expect(await succeeding(await open({ session: "session-b", trusted: false }), looks)).toEqual([]);
  });

  test("with Node under the user's home, npm test and git commit work", async () => {
    const { open, user, root, settings } = fixture(sandbox);
    const bin = installNode(user);
    settings.env = { ...settings.env, PATH: `${bin}:/usr/bin:/bin` };
    put(user, { ".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n", ".npmrc": "" });
    put(root, { "package.json": JSON.stringify({ scripts: { test: "node -p process.execPath" } }) });
    git(root, "init", "-q");
    const workspace = await open();
    expect(await output(workspace, "npm test --silent --no-update-notifier")).toBe(join(bin, "node"));
    expect(await run(workspace, "git add -A && git commit -qm first")).toMatchObject({ exitCode: 0, notes: [] });
    expect(git(root, "log", "--format=%an <%ae> %s")).toBe("Ada <ada@example.com> first\n");
    expect(await succeeding(workspace, [`touch ${bin}/x`, "test -e ~/.npmrc"])).toEqual([]);
  });

  test("pyenv's shims and cargo's programs run, without the credentials beside them", async () => {
    const { open, user, settings } = fixture(sandbox);
    put(user, {
      ".pyenv/shims/snake": '#!/bin/sh\nexec "$HOME/.pyenv/versions/3/bin/snake"',
      ".pyenv/versions/3/bin/snake": "#!/bin/sh\necho python",
      ".cargo/bin/crab": '#!/bin/sh\ncat "$HOME/.rustup/name"',
      ".cargo/credentials.toml": "",
      ".rustup/name": "rust\n",
    });
    settings.env = { ...settings.env, PATH: `${user}/.pyenv/shims:${user}/.cargo/bin:/usr/bin:/bin` };
    expect(await output(await open(), "snake; crab; ls -A ~/.cargo; touch ~/.cargo/registry")).toBe(
      "python\nrust\nbin",
    );
  });

  test("a protected file that a command creates is moved out, and one that the person creates is kept", async () => {
    const { open, root } = fixture(sandbox);
    const workspace = await open();
    const { notes } = await run(workspace, "echo '{}' > .mcp.json");
    expect(existsSync(join(root, ".mcp.json"))).toBe(false);
    expect(readFileSync(/^\.mcp\.json is protected.* moved to (.*)\.$/.exec(notes.join())![1]!, "utf8")).toBe("{}\n");
    put(root, { ".mcp.json": "mine" });
    expect(await succeeding(workspace, ["echo >> .mcp.json"])).toEqual([]);
    expect(readFileSync(join(root, ".mcp.json"), "utf8")).toBe("mine");
  });

  test("git's settings stay protected after the person has changed them", async () => {
    const { open, root } = fixture(sandbox);
    git(root, "init", "-q");
    const workspace = await open();
    await run(workspace, "true");
    git(root, "config", "user.name", "Grace");
    expect(await output(workspace, "git config user.name")).toBe("Grace");
    expect(await succeeding(workspace, ["git config core.pager less", "echo >> .git/config"])).toEqual([]);
  });

  test("git commits in a linked work tree, and neither side can change what git runs for the other", async () => {
    const { open, root, user } = fixture(sandbox);
    const linked = join(user, "code/linked");
    put(root, { file: "" });
    for (const command of ["init -q", "add -A", "commit -qm first", `worktree add -q ${linked}`])
      git(root, ...command.split(" "));
    const append = (path: string) => `echo >> ${root}/.git/${path}`;
    const pointers = ["commondir", "gitdir", "config.worktree"].map((name) => append(`worktrees/linked/${name}`));
    const commits = ["touch new", "git add -A", "git commit -qm second", "git checkout -qb next"];
    commits.push("git rebase -qf HEAD~");
    if (remaps) commits.push(`test ! -e ${root}/.git/worktrees/linked/CHERRY_PICK_HEAD`);
    const refused = [
      ...["config", "hooks/pre-commit", "HEAD"].map(append),
      "git pack-refs --all",
      `git fetch --depth 1 file://${root}/.git next`,
      "echo >> .git",
      `cat ${root}/file`,
    ];
    const there = await open({ session: "session-linked", ref: { kind: "directory", path: linked } });
    expect(await succeeding(there, [...commits, ...refused, ...pointers])).toEqual(commits);
    expect(git(root, "log", "--format=%s", "next")).toBe("second\nfirst\n");

    const own = ["git worktree add -q $TMPDIR/own", "git -C $TMPDIR/own status", "git worktree remove $TMPDIR/own"];
    const prune = "git worktree prune; test ! -e .git/worktrees/linked/HEAD";
    expect(await succeeding(await open(), [...own, ...pointers, prune])).toEqual(own);
    expect(git(linked, "status", "-sb")).toBe("## next\n");
  });

  test("the person can add a work tree while a service runs", async () => {
    const { open, root, user } = fixture(sandbox);
    git(root, "init", "-q");
    git(root, "commit", "-q", "--allow-empty", "-m", "first");
    const workspace = await open();
    await workspace.jobs.start({ name: "web", command: "echo up; sleep 900", kind: "service" });
    git(root, "worktree", "add", "-q", "../linked");
    expect((await workspace.checkpoint()).notes).toEqual([]);
    expect(git(join(user, "code/linked"), "status", "-sb")).toBe("## linked\n");
  });

  test("git's complaints that are the sandbox's doing are explained", async () => {
    const { open, root } = fixture(sandbox);
    put(root, { "package/file": "", ".gitignore": "package" });
    git(root, "init", "-q");
    expect((await run(await open(), "/usr/bin/git remote add origin ../x")).notes.join()).toContain(
      "settings are protected",
    );
    const below = await open({ session: "session-below", ref: { kind: "directory", path: join(root, "package") } });
    expect((await run(below, "git status")).notes.join()).toContain(`start a session in ${root}.`);
  });

  test("git init works, but leaves no hook and no setting that runs a program", async () => {
    const { open, root } = fixture(sandbox);
    const setUp = "git init -q; git config user.name Ada; git config core.pager less; touch .git/hooks/pre-commit";
    expect((await run(await open(), setUp)).notes).toHaveLength(2);
    const config = git(root, "config", "--local", "--list");
    expect([config.includes("user.name=Ada"), config.includes("pager")]).toEqual([true, false]);
    expect(existsSync(join(root, ".git/hooks/pre-commit"))).toBe(false);
  });
});

test("with no sandbox, another owner's commands are refused", async () => {
  const { open, root } = fixture("none");
  await expect(run(await open({ trusted: false }), "touch made")).rejects.toMatchObject({ code: "forbidden" });
  expect(readdirSync(root)).toEqual([]);
});

test.each(SANDBOXES)("with sandbox %s, file tools stay inside and off the protected paths", async (sandbox) => {
  const { open, root, user } = fixture(sandbox, (s) => (s.protectedPaths = ["deploy"]));
  git(root, "init", "-q");
  symlinkSync(user, join(root, "out"));
  symlinkSync(".git/hooks", join(root, "hooks"));
  const workspace = await open();
  const refused = { code: "forbidden" };
  for (const path of ["../x", join(user, "x"), "out/x"])
    await expect(workspace.resolve(path, "read"), path).rejects.toMatchObject(refused);
  for (const path of [".git/hooks/x", ".git/config", ".mcp.json", "deploy/x", "hooks/x", "nested/.git/config"]) {
    await expect(workspace.resolve(path, "write"), path).rejects.toMatchObject(refused);
    await workspace.resolve(path, "read");
  }
  expect(await workspace.resolve("src/new.ts", "write")).toBe(join(root, "src/new.ts"));
});
