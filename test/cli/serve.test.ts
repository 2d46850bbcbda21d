import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { SAMPLED_SANDBOXES } from "../../src/workspace/fixture.suite.js";
import { createCli } from "../support/cli.js";
import { missing } from "../support/programs.js";
import { call, filesUnder, inTurn, OFFLINE, processesWith, read, scriptedCli } from "./support.js";

const SERVER = `const server = require("http").createServer((_, response) => response.end("served " + process.env.STAGE));
server.listen(0, "127.0.0.1", () => require("fs").writeFileSync("port", String(server.address().port)));`;
const CLIENT = `(function ask() {
  Promise.resolve().then(() => fetch("http://127.0.0.1:" + require("fs").readFileSync("port", "utf8")))
    .then((response) => response.text()).then(console.log, () => setTimeout(ask, 20));
})();`;

for (const sandbox of SAMPLED_SANDBOXES) {
  describe.skipIf(missing("ps"))(`with sandbox ${sandbox}`, () => {
    it("brings back a service and the shell after sleep and a killed gateway", async () => {
      const marker = `service-${crypto.randomUUID()}`;
      const cli = await scriptedCli(
        inTurn(
          call("shell", { command: "cd site && export STAGE=blue" }),
          call("job", { action: "start", name: "web", command: `node server.js ${marker}` }),
          call("shell", { command: "node client.js && rm port" }),
          "Started.",
          call("shell", { command: "node client.js; echo $STAGE $PWD" }),
          "Checked.",
        ),
        { PERDURE_APPROVE: "auto", PERDURE_SANDBOX: sandbox, PERDURE_IDLE: "300ms" },
      );
      const site = join(cli.cwd, "site");
      mkdirSync(site);
      writeFileSync(join(site, "server.js"), SERVER);
      writeFileSync(join(site, "client.js"), CLIENT);
      const gateway = await cli.serve();
      expect(await cli.json(["run", "--name", "s", "Start it"])).toMatchObject({ text: "Started." });
      expect(cli.provider.requests.at(-1)!.results[0]).toContain("served blue");
      await expect.poll(() => processesWith(marker), { interval: 100 }).toEqual([]);
      await gateway.kill();

      const again = await cli.serve();
      expect(await cli.json(["run", "-s", "s", "Check it"])).toMatchObject({ text: "Checked." });
      expect(cli.provider.requests.at(-1)!.results[0]).toContain(`served blue\nblue ${site}`);
      expect((await again.kill("SIGTERM")).code).toBe(0);
      expect(processesWith(marker)).toEqual([]);
    });
  });
}

it("takes a terminal's model, approval setting and PATH, and lets a step finish on SIGTERM", async () => {
  const cli = createCli();
  const gateway = await cli.serve();
  expect(gateway.output.stdout).toContain(`${gateway.url}/workspace?token=${read(cli.home, "token").trim()}`);
  expect(gateway.output.stdout).toContain("no language model");
  expect(await cli.run(["run", "Hello"])).toMatchObject({ code: 2, stderr: expect.stringContaining("_API_KEY") });

  const bin = join(cli.root, "bin");
  mkdirSync(bin);
  const tool = "#!/bin/sh\ntouch started; until [ -e go ]; do sleep 0.05; done; echo finished well\n";
  writeFileSync(join(bin, "my-tool"), tool, { mode: 0o755 });
  const env = { ...OFFLINE, PATH: `${bin}:${process.env.PATH}` };
  const running = cli.start(["run", "--name", "s", "$ my-tool"], { env });
  await expect.poll(() => existsSync(join(cli.cwd, "started"))).toBe(true);
  await running.kill();
  const stopped = gateway.kill("SIGTERM");
  await expect.poll(() => gateway.output.stderr).toContain("Stopping");
  writeFileSync(join(cli.cwd, "go"), "");
  expect((await stopped).code).toBe(0);
  expect((await cli.json(["resume", "s"])).text).toContain("finished well");
});

it("manages owners, schedules, webhooks and pairings", async () => {
  const cli = createCli(OFFLINE);
  const { token } = await cli.json(["token", "create", "ada", "--rate", "30"]);
  const { url } = await cli.serve();
  const ada = { env: { PERDURE_URL: url, PERDURE_TOKEN: token } };
  await cli.json(["run", "--name", "hers", "Hello"], ada);
  const [session] = (await cli.json(["list"], ada)).sessions;
  expect(session).toMatchObject({ owner: "ada", workspace: expect.stringContaining(cli.home) });
  await cli.json(["show", session.id], { code: 2 });

  const cron = ["--cron", "0 9 1 1 *", "--time-zone", "Asia/Tokyo"];
  const schedule = await cli.json(["schedule", "add", "hers", "Report", ...cron], ada);
  expect(schedule.nextAt).toMatch(/-01-01T00:00:00/);
  const hook = await cli.json(["webhook", "create", "hers"], ada);
  const headers = { authorization: `Bearer ${hook.secret}` };
  expect((await fetch(url + hook.path, { method: "POST", headers, body: "built" })).status).toBe(202);
  expect(await cli.json(["pair", "telegram:42", "--owner", "ada"])).toMatchObject({ id: "telegram:42", owner: "ada" });

  await cli.json(["token", "revoke", "ada"]);
  expect((await cli.json(["list"], { ...ada, code: 1 })).error.code).toBe("unauthorized");
});

it("keeps a key that a tool prints out of the home, the index, the model's requests and the logs", async () => {
  const [key, token] = ["a-configured-key-0123456789", "an-admin-token-0123456789"];
  const cli = await scriptedCli(inTurn(call("shell", { command: "env; seq 30000; cat ../key; seq 30000" }), "Done."), {
    PERDURE_APPROVE: "auto",
    PERDURE_COMPATIBLE_API_KEY: key,
    PERDURE_TOKEN: token,
    PERDURE_LOG_LEVEL: "debug",
  });
  writeFileSync(join(cli.root, "key"), `beside ${key} ${token}\n`);
  const gateway = await cli.serve();
  const ran = await cli.run(["run", "--name", "s", `My key is ${key}`]);
  const shown = await cli.run(["show", "s"]);
  const whole = await cli.run(/For the whole output: perdure (.*)/.exec(shown.stdout)![1]!.split(" "));
  expect(whole.stdout).toContain("beside ");
  expect(await cli.json(["search", key])).toEqual({ hits: [] });
  const logs = await gateway.kill("SIGTERM");

  const printed = [ran, shown, whole, logs].flatMap(({ stdout, stderr }) => [stdout, stderr]);
  const stored = filesUnder(cli.home).map((file) => readFileSync(file, "latin1"));
  const texts = [...printed, ...stored, ...cli.provider.requests.map(({ raw }) => raw)];
  expect(texts.filter((text) => text.includes(key) || text.includes(token))).toEqual([]);
});

it("serves chat completions with --stateless, and writes nothing", async () => {
  const cli = await scriptedCli(() => "Hi.", { PERDURE_TOKEN: "a-token-of-my-own" });
  const { url } = await cli.serve(["--stateless"]);
  const response = await fetch(`${url}/v1/chat/completions`, {
    method: "POST",
    headers: { authorization: "Bearer a-token-of-my-own", "content-type": "application/json" },
    body: JSON.stringify({ model: "perdure", messages: [{ role: "user", content: "Hello" }] }),
  });
  expect(await response.json()).toMatchObject({ choices: [{ message: { content: "Hi." } }] });
  expect(existsSync(cli.home)).toBe(false);
});
