import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { git, put, SAMPLED_SANDBOXES } from "../../src/workspace/fixture.suite.js";
import { call, inTurn, scriptedCli } from "../cli/support.js";
import { tempDir } from "../support/temp.js";

async function serve(answer: (asked: IncomingMessage, reply: ServerResponse) => unknown) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Git's own HTTP server for the repositories in `root`, behind a password. */
function gitServer(root: string) {
  return serve(async (asked, reply) => {
    const { url = "", method, headers } = asked;
    if (headers.authorization !== `Basic ${btoa("ada:sesame")}`)
      return reply.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
    const [PATH_INFO, QUERY_STRING] = url.split("?");
    const request = { PATH_INFO, QUERY_STRING, REQUEST_METHOD: method, CONTENT_TYPE: headers["content-type"] };
    const env = {
      ...request,
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      REMOTE_USER: "ada",
    };
    const output = execFileSync("git", ["http-backend"], { env, input: await buffer(asked) });
    const type = /^Content-Type: (.*)\r/m.exec(output.toString())![1]!;
    reply.writeHead(200, { "content-type": type }).end(output.subarray(output.indexOf("\r\n\r\n") + 4));
  });
}

/** A registry with one package, `shout`. */
function registry() {
  const folder = tempDir();
  const manifest = { name: "shout", version: "1.0.0" };
  put(folder, {
    "package/package.json": JSON.stringify(manifest),
    "package/index.js": "module.exports = (text) => text.toUpperCase();",
  });
  const tarball = execFileSync("tar", ["-cz", "package"], { cwd: folder });
  return serve(({ url, headers }, reply) => {
    const versions = { "1.0.0": { ...manifest, dist: { tarball: `http://${headers.host}/shout.tgz` } } };
    if (url === "/shout") reply.end(JSON.stringify({ name: "shout", "dist-tags": { latest: "1.0.0" }, versions }));
    else if (url === "/shout.tgz") reply.end(tarball);
    else reply.writeHead(404).end();
  });
}

test.each(SAMPLED_SANDBOXES.filter((name) => name !== "none"))(
  "in %s and a folder of a pnpm monorepo, install, edit, test, branch, commit and push take one approval",
  { timeout: 180_000 },
  async (sandbox) => {
    const push = "git push -u origin greet";
    const script = inTurn(
      call("shell", { command: "pnpm install" }),
      call("read", { path: "index.js" }),
      call("edit", { path: "index.js", oldText: '"todo"', newText: 'require("shout")(require("words"))' }),
      call("shell", { command: "pnpm test" }),
      call("shell", { command: "git checkout -b greet && git add -A && git commit -m Greet" }),
      call("shell", { command: push }),
      call("shell", { command: push, host: true }),
      "Pushed.",
    );
    const cli = await scriptedCli(script, { PERDURE_SANDBOX: sandbox, PERDURE_APPROVE: "sandbox" });
    const [user, remotes] = [cli.env.HOME, tempDir()];
    const [remote, packages] = [await gitServer(remotes), await registry()];
    cpSync(join(import.meta.dirname, "../../node_modules/pnpm"), join(user, ".local/lib/node_modules/pnpm"), {
      recursive: true,
    });
    mkdirSync(join(user, ".local/bin"));
    symlinkSync("../lib/node_modules/pnpm/bin/pnpm.cjs", join(user, ".local/bin/pnpm"));
    put(user, {
      ".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n[credential]\nhelper = store\n",
      ".git-credentials": `http://ada:sesame@${remote}\n`,
      ".config/git/ignore": ".env.local\n",
      ".npmrc": `registry=http://${packages}/\nupdate-notifier=false\n`,
    });
    const top = join(user, "code/shop");
    const app = {
      name: "app",
      scripts: { test: `node -e 'assert.equal(require("./"), "HELLO")'` },
      dependencies: { shout: "1.0.0", words: "workspace:*" },
    };
    put(top, {
      "package.json": '{"private": true}',
      "pnpm-workspace.yaml": "packages: [packages/*]\n",
      ".gitignore": "node_modules\n",
      "packages/words/package.json": '{"name": "words", "version": "1.0.0"}',
      "packages/words/index.js": 'module.exports = "hello";\n',
      "packages/app/package.json": JSON.stringify(app),
      "packages/app/index.js": 'module.exports = "todo";\n',
    });
    const options = {
      cwd: join(top, "packages/app"),
      env: { PATH: `${user}/.local/bin:${dirname(process.execPath)}:/usr/bin:/bin` },
    };
    await promisify(execFile)("pnpm", ["install", "--lockfile-only"], {
      cwd: top,
      env: { ...options.env, HOME: user },
    });
    git(remotes, "init", "-q", "--bare", "shop.git");
    for (const command of [
      "init -q -b main",
      "add -A",
      "commit -qm Start",
      `remote add origin http://${remote}/shop.git`,
    ])
      git(top, ...command.split(" "));
    put(options.cwd, { ".env.local": "MARKER=1\n" });

    const run = await cli.run(["run", "--json", "Greet, and push"], options);
    const { session, pending } = JSON.parse(run.stdout);
    expect(pending).toMatchObject([{ tool: "shell", args: { command: push, host: true } }]);
    expect(pending[0].preview.note).toContain(`origin is http://${remote}/shop.git`);
    expect(git(join(remotes, "shop.git"), "branch")).toBe("");
    expect(await cli.json(["approve", session, pending[0].id], options)).toMatchObject({
      text: "Pushed.",
      pending: [],
    });

    const results = cli.provider.requests
      .at(-1)!
      .messages.filter(({ role }) => role === "tool")
      .map(({ text }) => text);
    expect(results.filter((text) => text.includes("[exit code"))).toEqual([
      expect.stringMatching(/could not read Username.*host: true/s),
    ]);
    expect(git(join(remotes, "shop.git"), "show", "--name-only", "--format=%an %s", "greet")).toBe(
      "Ada Greet\n\npackages/app/index.js\n",
    );
    expect(git(top, "status", "-sb")).toContain("## greet...origin/greet\n");
    expect(existsSync(join(options.cwd, "node_modules/shout/index.js"))).toBe(true);
  },
);
