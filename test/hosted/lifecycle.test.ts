import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { createCli } from "../support/cli.js";
import { AGENT_FOLDER, SMALL } from "./support.js";

// `npm run test:hosted` runs this against real agents.
const REAL = process.env.REAL_AGENTS?.split(",");

function processesWith(mark: string): string[] {
  return readdirSync("/proc").filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, "utf8").includes(`MARK=${mark}`);
    } catch {
      return false;
    }
  });
}

it.each(REAL ?? ["small"])(
  "%s asks, sleeps, survives kill -9, forks, rewinds and moves in a bundle",
  { timeout: 400_000 },
  async (agent) => {
    if (REAL) expect(Object.keys(networkInterfaces()), "real agents run only through test:hosted").toEqual(["lo"]);
    const { startModel, realAgents } = await import(`${AGENT_FOLDER}/model.mjs`);
    const model = await startModel();
    onTestFinished(model.close);
    const mark = `hosted-${process.pid}-${agent}`;
    const entry = { small: SMALL, ...realAgents(model.url) }[agent];
    const env = {
      PERDURE_SANDBOX: "bubblewrap",
      PERDURE_MOUNTS: AGENT_FOLDER,
      PERDURE_HOSTED_AGENTS: JSON.stringify({ [agent]: { ...entry, env: { ...entry.env, MARK: mark } } }),
      ANTHROPIC_API_KEY: "key-of-a-loopback-model",
      ANTHROPIC_BASE_URL: model.url,
      OPENAI_API_KEY: "other-key-of-a-loopback-model",
      OPENAI_BASE_URL: `${model.url}/v1`,
    };
    const cli = createCli(env);
    const read = (name: string) => readFileSync(join(cli.cwd, name), "utf8");
    const say = async (session: string, text: string, on = cli) => (await on.json(["run", "-s", session, text])).text;
    writeFileSync(join(cli.cwd, "log"), "");
    let gateway = await cli.serve();

    const asked = await cli.json(["run", "--agent", agent, "--name", "main", "#wone\n$ echo one >> log"], { code: 3 });
    expect(asked.pending).toMatchObject([
      { tool: "shell", args: { command: expect.stringContaining("echo one >> log") } },
    ]);
    expect(read("log")).toBe("");
    const first = await cli.json(["approve", "main", asked.pending[0].id]);
    expect([first.text, read("log")]).toEqual(["I remember: #wone", "one\n"]);

    expect(processesWith(mark)).not.toEqual([]);
    await cli.json(["sleep", "main"]);
    await expect.poll(() => processesWith(mark)).toEqual([]);
    const second = await cli.json(["run", "-s", "main", "--approve", "sandbox", "#wtwo\n$ echo two >> log"]);
    expect([second.text, read("log")]).toEqual(["I remember: #wone #wtwo", "one\ntwo\n"]);

    await cli.json(["fork", "main", "--name", "branch"]);
    expect(await say("branch", "#wbranch\n$ echo branch >> log")).toBe("I remember: #wone #wtwo #wbranch");
    expect((await cli.run(["diff", "branch"])).stdout).toContain("+branch");
    expect(read("log")).toBe("one\ntwo\n");

    await cli.json(["rewind", "main", String(first.head)]);
    expect([await say("main", "#wthree"), read("log")]).toEqual(["I remember: #wone #wthree", "one\n"]);

    const { file } = await cli.json(["export", "main", "-o", join(cli.root, "main.perdure")]);
    const elsewhere = createCli(env);
    await elsewhere.json(["import", file]);
    expect(await say("main", "#wmoved", elsewhere)).toBe("I remember: #wone #wthree #wmoved");
    expect((await elsewhere.run(["exec", "main", "cat log"])).stdout).toBe("one\n");

    // A running call is reported, and not run again.
    mkdirSync(join(cli.cwd, "flags"));
    const cutOff = cli.start(["run", "-s", "main", "#wfour\n$ echo four >> log; touch flags/begun; sleep 300"]);
    await expect.poll(() => existsSync(join(cli.cwd, "flags/begun"))).toBe(true);
    await Promise.all([gateway.kill(), cutOff.kill()]);
    await expect.poll(() => processesWith(mark)).toEqual([]);
    gateway = await cli.serve();
    await cli.json(["resume", "main"]);
    const { messages } = await cli.json(["show", "main"]);
    expect(JSON.stringify(messages)).toContain("its outcome is unknown");
    expect([messages.at(-1).text, read("log")]).toEqual(["I read: #wone #wthree #wfour", "one\nfour\n"]);

    // A pending approval outlives the agent that asked, and is asked once.
    const waits = await cli.json(["run", "-s", "main", "--approve", "ask", "$ echo five >> log"], { code: 3 });
    await gateway.kill();
    await cli.json(["approve", "main", waits.pending[0].id]);
    expect(read("log")).toBe("one\nfour\nfive\n");
  },
);
