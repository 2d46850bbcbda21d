import { execFileSync } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "../../src/client/index.js";
import { type Cli, createCli } from "../support/cli.js";
import { startFakeProvider } from "../support/fake-provider.js";
import { feature, repository, shell } from "./support.js";

const OPERATIONS = {
  add: "+",
  sub: "-",
  mul: "*",
  div: "/",
  mod: "%",
  pow: "**",
  and: "&",
  or: "|",
  xor: "^",
  shl: "<<",
};
const ANSWERS = [17, 11, 42, 4, 2, 2744, 2, 15, 13, 112];
const SEED = Number(process.env.SEED ?? Date.now() % 1_000_000);
const { CHAOS } = process.env;
const SIZE = CHAOS ? ANSWERS.length : 3;
const MODES = (CHAOS ? ["none", "bubblewrap"] : ["none"]).flatMap((sandbox) =>
  (CHAOS ? ["1", "3"] : ["1"]).map((parallel) => ({ sandbox, parallel })),
);

/** Kills the command soon after it has reported a step, `kills` times, and then lets it end. */
async function killedAtRandom(cli: Cli, args: string[], kills: number) {
  let state = SEED + kills;
  const random = () => {
    state = (state * 48_271 + 11) % 2_147_483_647;
    return (state % 1000) / 1000;
  };
  for (let killed = 0; ; killed++) {
    const started = cli.start(args);
    if (killed >= kills) return { ...(await started.ended), killed };
    const began = Date.now();
    await Promise.race([new Promise((done) => started.child.stderr.once("data", done)), started.ended]);
    // In proportion to the time that it took to start, so that kills land alike on slow and fast machines.
    await delay(random() * (Date.now() - began) * 0.6);
    const ended = await started.kill();
    if (ended.signal === null) return { ...ended, killed };
  }
}

test.for(MODES)(
  `with %j, a spec becomes a working program of ${SIZE} features while the process is killed at random (SEED=${SEED})`,
  {
    timeout: 900_000,
  },
  async ({ sandbox, parallel }) => {
    const list = Object.keys(OPERATIONS)
      .slice(0, SIZE)
      .map((id, at) => feature(id, { verify: `test "$(bash calc ${id} 14 3)" = ${ANSWERS[at]}` }));
    const provider = await startFakeProvider(({ messages, results }) => {
      if (results.at(-1)?.includes("written")) return "Done.";
      const id = /^Feature (\w+):/m.exec(messages.map(({ text }) => text).join("\n"))?.[1] as keyof typeof OPERATIONS;
      if (id) return shell(`mkdir -p ops; echo 'echo $(($1 ${OPERATIONS[id]} $2))' > ops/${id}; echo written`);
      return shell(`echo '${JSON.stringify(list)}' > feature_list.json; echo true > init.sh; echo Plan > progress.md
      echo 'bash "ops/$1" "$2" "$3"' > calc; echo written`);
    });
    onTestFinished(provider.close);
    const cli = createCli({ ...provider.env, PERDURE_APPROVE: "auto", PERDURE_SANDBOX: sandbox });
    const repo = repository(cli.cwd);
    repo.write({ "spec.md": "A calculator." });
    const [initKills, kills] = CHAOS ? [2, 30] : [1, 2];
    expect(await killedAtRandom(cli, ["project", "init", "spec.md", "--features", `${SIZE}`], initKills)).toMatchObject(
      { code: 0 },
    );
    const ended = await killedAtRandom(cli, ["project", "run", "--json", "--parallel", parallel], kills);
    expect(ended.code, ended.stderr).toBe(0);
    expect(ended.killed).toBeGreaterThan(0);
    expect(JSON.parse(ended.stdout)).toMatchObject({ total: SIZE, passing: SIZE });
    // Forks are merged as they finish.
    const inOrder = (subjects: string[]) => (parallel === "1" ? subjects : subjects.toSorted());
    const planned = [`Plan ${SIZE} features`, ...list.map(({ id }) => `Feature ${id}: Make ${id}`)];
    expect(inOrder(repo.subjects())).toEqual(inOrder(planned));
    expect([repo.dirt(), provider.violations]).toEqual(["", []]);
    expect(repo.read("progress.md").match(/^## .* Feature /gm)).toHaveLength(SIZE);
    expect(execFileSync("bash", ["calc", "mul", "6", "7"], { cwd: cli.cwd, encoding: "utf8" })).toBe("42\n");
  },
);

test("through a gateway, a run that asks says how to go unattended, and the project is served to the admin", async () => {
  const provider = await startFakeProvider(({ results }) => (results.length > 0 ? "Done." : shell("echo ok > a")));
  onTestFinished(provider.close);
  const cli = createCli({ ...provider.env, PERDURE_TOKEN: "a-token-that-is-long-enough" });
  const repo = repository(cli.cwd);
  repo.commit({ "feature_list.json": [feature("a"), { title: "Later", status: "blocked" }] });
  const { url } = await cli.serve();
  const asked = await cli.run(["project", "run"]);
  expect(asked.code).toBe(3);
  expect(asked.stderr).toMatch(/^Approval is set to ask.*--approve auto[\s\S]*perdure approve session-/);
  const stopped = await cli.json(["project", "run", "--approve", "auto"], { code: 1 });
  expect(stopped).toMatchObject({ total: 2, passing: 1, sessions: 1, stopped: "What remains is blocked: 2." });
  expect(await createClient({ url, token: "a-token-that-is-long-enough" }).projects()).toEqual([stopped]);

  repo.write({ "feature_list.json": '[\n  {"description": "a"},\n]' });
  expect(await cli.run(["project", "status"])).toMatchObject({ code: 2, stderr: expect.stringContaining("line 2") });
});
