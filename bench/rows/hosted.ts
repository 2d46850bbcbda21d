import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { delimiter, join } from "node:path";
import { Readable, Writable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import type { Lab } from "../lab.js";
import { type Line, line, type Row, type Target } from "../line.js";
import { alternate, timed } from "../measure.js";
import { withServer } from "../server.js";
import { ROOT } from "../stage.js";

const AGENTS = join(ROOT, "test", "hosted", "agent");
const KEY = { ANTHROPIC_API_KEY: "key-of-a-loopback-model", OPENAI_API_KEY: "key-of-a-loopback-model" };
const REAL = [
  { name: "claude", title: "Claude Code", command: "claude-agent-acp", mode: "default" },
  { name: "codex", title: "Codex", command: "codex-acp", mode: "read-only", authMethod: "api-key" },
] as const;
const REST_MS = 40;
const TOKEN = "token-of-the-benchmark";
const TEXT = "$ date +%N > stamp";

interface Entry {
  command: string;
  args: string[];
  env: Record<string, string>;
  state?: string[];
}

interface Agent {
  name: string;
  title: string;
  entry: Entry;
  /** What a bare client must choose, for the agent to ask about a command. */
  mode: string;
  authMethod?: string;
}

interface Loopback {
  startModel(): Promise<{ url: string; close(): void }>;
  realAgents(url: string): Record<"claude" | "codex", Pick<Entry, "env">>;
}

const SMALL: Agent = {
  name: "small",
  title: "the tests' small agent",
  entry: { command: process.execPath, args: [join(AGENTS, "small-agent.mjs")], env: {}, state: [".small"] },
  mode: "default",
};

type Turn = () => Promise<unknown>;

/** The agent with nothing but a client that allows each call. */
async function withBareAgent<T>(
  lab: Lab,
  { entry: { command, args, env }, mode, authMethod }: Agent,
  work: (turn: Turn) => Promise<T>,
): Promise<T> {
  const [cwd, HOME] = [lab.directory(), lab.directory()];
  const child = spawn(command, args, {
    cwd,
    env: { ...lab.env, ...KEY, ...env, HOME },
    stdio: ["pipe", "pipe", "ignore"],
  });
  const { agent } = client({ name: "bench" })
    .onRequest("session/request_permission", ({ params }) => {
      const optionId = params.options.find(({ kind }) => kind === "allow_once")?.optionId ?? "";
      return { outcome: { outcome: "selected", optionId } };
    })
    .onNotification("session/update", () => undefined)
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  try {
    await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION });
    if (authMethod) await agent.request("authenticate", { methodId: authMethod });
    const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
    await agent.request("session/set_mode", { sessionId, modeId: mode });
    const result = await work(() =>
      agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: TEXT }] }),
    );
    if (!existsSync(join(cwd, "stamp"))) throw new Error("The bare agent did not run its command.");
    return result;
  } finally {
    child.kill();
  }
}

function withHostedAgent<T>(lab: Lab, { name, entry }: Agent, work: (turn: Turn) => Promise<T>): Promise<T> {
  const settings = { PERDURE_HOSTED_AGENTS: JSON.stringify({ [name]: entry }), PERDURE_MOUNTS: AGENTS };
  const env = { ...lab.env, ...KEY, ...settings, ...entry.env, PERDURE_HOME: lab.directory(), PERDURE_TOKEN: TOKEN };
  return withServer([lab.cli, "serve", "--port", "0"], { env }, async ({ url }) => {
    async function post(path: string, body: object): Promise<Record<string, unknown>> {
      const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
      const response = await fetch(`${url}/v1/sessions${path}`, {
        method: "POST",
        headers,
        body: JSON.stringify(body),
      });
      if (!response.ok) throw new Error(await response.text());
      return (await response.json()) as Record<string, unknown>;
    }
    const { id } = await post("", { agent: name, approve: "auto", cwd: lab.directory() });
    return work(async () => {
      const { outcome, error } = await post(`/${id}/messages?wait=true`, { text: TEXT });
      if (outcome !== "completed") throw new Error(`The hosted turn ended as ${outcome}: ${error}`);
    });
  });
}

/** Codex takes its model's address only from its settings, where Perdure would put it. */
function withAddress(env: Entry["env"]): Entry["env"] {
  if (!env.CODEX_CONFIG) return env;
  const config = { ...JSON.parse(env.CODEX_CONFIG), openai_base_url: env.OPENAI_BASE_URL };
  return { ...env, CODEX_CONFIG: JSON.stringify(config) };
}

async function lineOf(lab: Lab, agent: Agent, target?: Target): Promise<Line> {
  const of = await withBareAgent(lab, agent, (floor) =>
    withHostedAgent(lab, agent, async (perdure) => {
      const turns = { floor, perdure };
      for (const warmUp of [floor, perdure]) await warmUp();
      return alternate(lab.sizes.hostedRounds, ["perdure", "floor"], async (who) => {
        // An agent goes on working after its answer, which the next turn must not pay for.
        await delay(REST_MS);
        return { ms: await timed(turns[who]) };
      });
    }),
  );
  return line(`Hosted turn with a command, ${agent.title}`, "ms", of("ms"), target);
}

/** Real agents are measured only where they can reach nothing but loopback. The target is for their turns. */
export const hosted: Row = async (lab) => {
  const isSealed = Object.keys(networkInterfaces()).join() === "lo";
  const folders = isSealed ? (lab.env.PATH ?? "").split(delimiter) : [];
  const real = REAL.filter(({ command }) => folders.some((folder) => existsSync(join(folder, command))));
  const { startModel, realAgents }: Loopback = await import(pathToFileURL(join(AGENTS, "model.mjs")).href);
  const model = await startModel();
  try {
    const lines: Line[] = [];
    for (const { command, ...agent } of real) {
      const entry = { command, args: [], env: withAddress(realAgents(model.url)[agent.name].env) };
      lines.push(await lineOf(lab, { ...agent, entry }, { of: "the floor", limit: 1.1 }));
    }
    return real.length > 0 ? lines : [await lineOf(lab, SMALL)];
  } finally {
    model.close();
  }
};
