import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, it, onTestFinished } from "vitest";
import { createClient } from "../../src/client/index.js";
import { createCli } from "../support/cli.js";
import { AGENT_FOLDER, SMALL } from "./support.js";

// `npm run test:hosted` runs this against real agents.
const REAL = process.env.REAL_AGENTS?.split(",");
const KEY = "key-of-a-loopback-model";
const TOKEN = "token-of-the-gateway";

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
    const entry = { small: { ...SMALL, keys: ["OPENAI_API_KEY"] }, ...realAgents(model.url) }[agent];
    const env = {
      PERDURE_SANDBOX: "bubblewrap",
      PERDURE_MOUNTS: AGENT_FOLDER,
      PERDURE_HOSTED_AGENTS: JSON.stringify({ [agent]: { ...entry, env: { ...entry.env, MARK: mark } } }),
      PERDURE_TOKEN: TOKEN,
      ANTHROPIC_API_KEY: `${KEY}-1`,
      ANTHROPIC_BASE_URL: model.url,
      OPENAI_API_KEY: `${KEY}-2`,
      OPENAI_BASE_URL: `${model.url}/v1`,
    };
    const cli = createCli(env);
    const read = (name: string) => readFileSync(join(cli.cwd, name), "utf8");
    writeFileSync(join(cli.cwd, "log"), "");
    let gateway = await cli.serve(["--agent", agent]);
    const client = () => createClient({ url: gateway.url, token: TOKEN });
    const ask = async (session: string, text: string) =>
      client().wait(session, { input: (await client().send(session, { text })).seq });
    const say = async (session: string, text: string) => (await ask(session, text)).text;

    const printKey = 'echo "key: $ANTHROPIC_API_KEY$OPENAI_API_KEY" | tee debug.txt';
    const asked = await cli.json(["run", "--name", "main", `#wone\n$ echo one >> log; ${printKey}`], { code: 3 });
    expect(asked.pending).toMatchObject([
      { tool: "shell", args: { command: expect.stringContaining("echo one >> log") } },
    ]);
    expect(read("log")).toBe("");
    const first = await cli.json(["approve", "main", asked.pending[0].id]);
    expect([first.text, read("log")]).toEqual(["I remember: #wone", "one\n"]);

    const calls = (await client().messages("main")).messages.flatMap(({ calls }) => calls ?? []);
    expect(calls).toMatchObject([{ output: expect.stringMatching(/^key: /) }]);

    expect(processesWith(mark)).not.toEqual([]);
    await client().sleep("main");
    await expect.poll(() => processesWith(mark)).toEqual([]);
    await client().update("main", { approve: "sandbox" });
    const second = await ask("main", "#wtwo\n$ echo two >> log");
    expect([second.text, read("log")]).toEqual(["I remember: #wone #wtwo", "one\ntwo\n"]);

    await client().fork("main", { name: "branch" });
    expect(await say("branch", "#wbranch\n$ echo branch >> log")).toBe("I remember: #wone #wtwo #wbranch");
    // A real agent may write its last reply late, and the checkpoint must have it.
    if (REAL) expect(JSON.stringify(model.heard.at(-1).items)).toContain(second.text);
    expect((await client().diff("branch")).patch).toContain("+branch");
    expect(read("log")).toBe("one\ntwo\n");

    await client().rewind("main", { to: first.head });
    expect([await say("main", "#wthree"), read("log")]).toEqual(["I remember: #wone #wthree", "one\n"]);

    const { file } = await cli.json(["export", "main", "-o", join(cli.root, "main.perdure")]);
    expect(gunzipSync(readFileSync(file)).includes(KEY)).toBe(false);
    const elsewhere = createCli(env);
    await elsewhere.json(["import", file]);
    const moved = await elsewhere.json(["run", "-s", "main", "#wmoved"]);
    expect(moved.text).toBe("I remember: #wone #wthree #wmoved");
    expect(readFileSync(join(elsewhere.home, "workspaces", moved.session, "log"), "utf8")).toBe("one\n");

    expect(read("debug.txt")).toContain(KEY);
    expect(existsSync(join(elsewhere.home, "workspaces", moved.session, "debug.txt"))).toBe(false);

    // A running call is reported, and not run again.
    mkdirSync(join(cli.cwd, "flags"));
    await client().send("main", { text: "#wfour\n$ echo four >> log; touch flags/begun; sleep 300" });
    await expect.poll(() => existsSync(join(cli.cwd, "flags/begun"))).toBe(true);
    await gateway.kill();
    await expect.poll(() => processesWith(mark)).toEqual([]);
    gateway = await cli.serve();
    await client().wait("main");
    const { messages } = await client().messages("main");
    expect(JSON.stringify(messages)).toContain("its outcome is unknown");
    expect([messages.at(-1)!.text, read("log")]).toEqual(["I read: #wone #wthree #wfour", "one\nfour\n"]);

    // A pending approval outlives the agent that asked, and is asked once.
    await client().update("main", { approve: "ask" });
    const waits = await ask("main", "$ echo five >> log");
    await gateway.kill();
    await cli.json(["approve", "main", waits.pending[0]!.id]);
    expect(read("log")).toBe("one\nfour\nfive\n");
  },
);
