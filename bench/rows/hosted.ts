import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { delimiter, join } from "node:path";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import type { Lab } from "../lab.js";
import { line, type Row } from "../line.js";
import { alternate, timed } from "../measure.js";
import { withServer } from "../server.js";
import { ROOT } from "../stage.js";

const AGENTS = join(ROOT, "test", "hosted", "agent");
const CLAUDE = "claude-agent-acp";
const KEY = { ANTHROPIC_API_KEY: "key-of-a-loopback-model" };
const TOKEN = "token-of-the-benchmark";
const TEXT = "$ date +%N > stamp";

interface Entry {
  command: string;
  args: string[];
  env: Record<string, string>;
  state?: string[];
}

interface Loopback {
  startModel(): Promise<{ url: string; close(): void }>;
  realAgents(url: string): { claude: Pick<Entry, "env"> };
}

type Turn = () => Promise<unknown>;

/** The agent with nothing but a client that allows each call. */
async function withBareAgent<T>(lab: Lab, { command, args, env }: Entry, work: (turn: Turn) => Promise<T>): Promise<T> {
  const cwd = lab.directory();
  const variables = { ...lab.env, ...KEY, ...env, HOME: lab.directory() };
  const child = spawn(command, args, { cwd, env: variables, stdio: ["pipe", "pipe", "ignore"] });
  const { agent } = client({ name: "bench" })
    .onRequest("session/request_permission", ({ params }) => ({
      outcome: {
        outcome: "selected",
        optionId: params.options.find(({ kind }) => kind === "allow_once")?.optionId ?? "",
      },
    }))
    .onNotification("session/update", () => undefined)
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  try {
    await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION });
    const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
    await agent.request("session/set_mode", { sessionId, modeId: "default" });
    const result = await work(() =>
      agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: TEXT }] }),
    );
    if (!existsSync(join(cwd, "stamp"))) throw new Error("The bare agent did not run its command.");
    return result;
  } finally {
    child.kill();
  }
}

function withHostedAgent<T>(lab: Lab, name: string, entry: Entry, work: (turn: Turn) => Promise<T>): Promise<T> {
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
      const { seq } = await post(`/${id}/messages`, { text: TEXT });
      const { outcome, error } = await post(`/${id}/wait`, { input: seq });
      if (outcome !== "completed") throw new Error(`The hosted turn ended as ${outcome}: ${error}`);
    });
  });
}

/** Claude Code is measured only where it can reach nothing but loopback. The target is for a real agent's turn. */
export const hosted: Row = async (lab) => {
  const isSealed = Object.keys(networkInterfaces()).join() === "lo";
  const isReal = isSealed && (lab.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, CLAUDE)));
  const { startModel, realAgents }: Loopback = await import(pathToFileURL(join(AGENTS, "model.mjs")).href);
  const model = await startModel();
  const entry: Entry = isReal
    ? { command: CLAUDE, args: [], ...realAgents(model.url).claude }
    : { command: process.execPath, args: [join(AGENTS, "small-agent.mjs")], env: {}, state: [".small"] };
  const of = await withBareAgent(lab, entry, (floor) =>
    withHostedAgent(lab, isReal ? "claude" : "small", entry, async (perdure) => {
      const turns = { floor, perdure };
      for (const warmUp of [floor, perdure]) await warmUp();
      return alternate(lab.sizes.quickRounds, ["perdure", "floor"], async (who) => ({ ms: await timed(turns[who]) }));
    }),
  ).finally(model.close);
  const label = `Hosted turn with a command, ${isReal ? "Claude Code" : "the tests' small agent"}`;
  return [line(label, "ms", of("ms"), isReal ? { of: "the floor", limit: 1.1 } : undefined)];
};
