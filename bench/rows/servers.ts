import { setTimeout as delay } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { addSleepers, type Cluster, latency, takeover, written } from "../cluster.js";
import { type Lab, runProgram, type Version } from "../lab.js";
import { count, type Line, line, type Row } from "../line.js";
import { alternate } from "../measure.js";
import { type Deployment, Model, processorTimes, round, textFrom } from "../served.js";
import { ClusterNode } from "../servers/node.js";
import { startPostgres } from "../servers/postgres.js";

export const state: Row = async (lab) =>
  (await runProgram(process.execPath, [lab.program("state-sides")])).stdout.trim();

/** The model of a row, and the servers that it starts. */
class Servers {
  readonly model: Model;
  private readonly modelEnv: Promise<Record<string, string>>;
  private readonly started: { remove(): Promise<void> }[] = [];

  constructor(readonly lab: Lab) {
    this.model = new Model(textFrom(lab.corpus));
    this.modelEnv = this.model.start();
  }

  async node(version: Version, storage: Record<string, string> = {}): Promise<ClusterNode> {
    const { lab } = this;
    const program = lab.gatewayOf(version);
    const node = new ClusterNode({ ...(await this.modelEnv), ...storage }, { program, within: lab.directory() });
    this.started.push({ remove: () => node.stop("SIGTERM").then(() => node.remove()) });
    return node.start();
  }

  /** With a server of its own, so that the database's processor time is this cluster's alone. */
  async cluster(version: Version, size: number): Promise<Cluster> {
    const postgres = await startPostgres({ durable: true });
    this.started.push(postgres);
    const databaseUrl = await postgres.createDatabase();
    const storage = { PERDURE_DATABASE_URL: databaseUrl, PERDURE_BLOB_URL: pathToFileURL(this.lab.directory()).href };
    const nodes: [ClusterNode] = [await this.node(version, storage)];
    while (nodes.length < size) nodes.push(await this.node(version, storage));
    return { nodes, databaseUrl, databasePid: postgres.pid() };
  }

  async remove(): Promise<void> {
    for (const each of this.started.toReversed()) await each.remove();
    this.model.close();
  }
}

function withServers(work: (servers: Servers) => Promise<Line[]>): Row {
  return (lab) => {
    const servers = new Servers(lab);
    return work(servers).finally(() => servers.remove());
  };
}

async function eachOf<Name extends string, T>(
  names: readonly Name[],
  make: (name: Name) => Promise<T>,
): Promise<Record<Name, T>> {
  const made: [Name, T][] = [];
  for (const name of names) made.push([name, await make(name)]);
  return Object.fromEntries(made) as Record<Name, T>;
}

/** The first rounds only warm the processes. */
async function underLoad<Name extends string>(
  { lab: { sizes }, model }: Servers,
  deployments: Record<Name, Deployment>,
): Promise<(figure: keyof Awaited<ReturnType<typeof round>>) => Record<Name, number>> {
  const names = Object.keys(deployments) as Name[];
  await alternate(sizes.warmRounds, names, (name) => round(model, deployments[name], sizes));
  return alternate(sizes.rounds, names, (name) => round(model, deployments[name], sizes));
}

export const gateway: Row = withServers(async (servers) => {
  const gateways = await eachOf(servers.lab.versions, async (version) => ({ nodes: [await servers.node(version)] }));
  const of = await underLoad(servers, gateways);
  return [
    line("Gateway on SQLite", "turns/s", of("rate"), { of: "the release", limit: 2, atLeast: true }),
    line("… CPU time for a turn", "ms", of("nodeMs")),
  ];
});

async function throughputLines(
  servers: Servers,
  alone: Record<Version, Cluster>,
  pairs: Record<"pair" | "sticky", Deployment>,
): Promise<Line[]> {
  const { rounds, warmRounds, clientsPerNode, turnsPerClient } = servers.lab.sizes;
  const before = await written(alone.perdure);
  const of = await underLoad(servers, { ...alone, ...pairs });
  const after = await written(alone.perdure);
  const kbPerTurn = (what: keyof typeof after): number =>
    (after[what] - before[what]) / ((warmRounds + rounds) * clientsPerNode * turnsPerClient) / 1000;
  const ofOne = ({ perdure, release }: Record<Version, number>): Line["values"] => ({ perdure, release });
  return [
    line("One node on PostgreSQL", "turns/s", ofOne(of("rate")), { of: "the release", limit: 1.5, atLeast: true }),
    line("… the node's CPU time for a turn", "ms", ofOne(of("nodeMs"))),
    line("… the database's", "ms", ofOne(of("databaseMs"))),
    line("… stored for a turn, with the search index", "KB", { perdure: kbPerTurn("kept") }),
    line("… WAL for a turn", "KB", { perdure: kbPerTurn("wal") }),
    line("Two nodes on the same cores", "turns/s", { perdure: of("rate").pair }),
    line("… the nodes' CPU time for a turn", "ms", { perdure: of("nodeMs").pair }),
    line("… the database's", "ms", { perdure: of("databaseMs").pair }),
    line("… both, against one node", "×", { perdure: of("allMs").pair / of("allMs").perdure }, { limit: 1.15 }),
    line("… if each client keeps to one node", "×", { perdure: of("allMs").sticky / of("allMs").perdure }),
  ];
}

/** The versions rest side by side, once the work that the last turns left is done. */
async function idleLines({ lab }: Servers, alone: Record<Version, Cluster>): Promise<Line[]> {
  const { restMs } = lab.sizes;
  await delay(restMs);
  const before = await eachOf(lab.versions, async (version) => processorTimes(alone[version]));
  await delay(restMs);
  const share = (part: "nodeMs" | "databaseMs"): Promise<Line["values"]> =>
    eachOf(lab.versions, async (who) => ((processorTimes(alone[who])[part] - before[who][part]) * 1000) / restMs);
  return [
    line("An idle node's CPU time", "ms/s", await share("nodeMs"), { of: "the release", limit: 0.2 }),
    line("… its database's", "ms/s", await share("databaseMs")),
  ];
}

async function delayLines(servers: Servers, pair: Cluster): Promise<Line[]> {
  const { model, lab } = servers;
  const [a, b = a] = pair.nodes;
  const sqlite = await servers.node("perdure");
  const ways = { sqlite: [sqlite, sqlite], across: [a, b] } as const;
  const of = await alternate(lab.sizes.latencies, ["sqlite", "across"], async (way) => ({
    asleep: await latency(model, ways[way][0], ways[way][1], true),
    awake: await latency(model, ways[way][0], ways[way][1], false),
  }));
  const added = (state: "asleep" | "awake"): Line["values"] => ({ perdure: of(state).across - of(state).sqlite });
  const takeovers: number[] = [];
  for (let n = 0; n < lab.sizes.fewRounds; n++) takeovers.push(await takeover(model, pair, n % 2 === 0 ? a : b));
  return [
    line("Message to first request, more than on SQLite: asleep", "ms", added("asleep"), { limit: 50 }),
    line("… awake on another node", "ms", added("awake"), { limit: 50 }),
    line("Takeover after a lease's expiry, the worst", "ms", { perdure: Math.max(...takeovers) }, { limit: 2000 }),
  ];
}

export const cluster: Row = withServers(async (servers) => {
  const { versions, sizes } = servers.lab;
  const alone = await eachOf(versions, (version) => servers.cluster(version, 1));
  const pair = await servers.cluster("perdure", 2);
  const sticky = { ...(await servers.cluster("perdure", 2)), sticky: true };
  for (const each of [...Object.values(alone), sticky]) await addSleepers(each, sizes.sleepers);
  const sleeperKb = (await addSleepers(pair, sizes.sleepers)) / 1000;
  return [
    ...(await throughputLines(servers, alone, { pair, sticky })),
    ...(await idleLines(servers, alone)),
    ...(await delayLines(servers, pair)),
    line(`A sleeping session's row and indexes, among ${count(sizes.sleepers)}`, "KB", { perdure: sleeperKb }),
  ];
});
