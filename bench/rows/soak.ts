import type { ChildProcess } from "node:child_process";
import { once, setMaxListeners } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { type Client, createClient } from "perdure/client";
import { type Lab, runProgram, type Version } from "../lab.js";
import { count, type Line, line, type Row, type Target, type Values } from "../line.js";
import { median } from "../measure.js";
import { withServer } from "../server.js";
import { FILE, RUN_A_COMMAND, startModel } from "../soak-model.js";
import type { Probed } from "../soak-probe.js";
import { Workload } from "../workload.js";

const TOKEN = "a-token-for-the-soak-test";
/** Small, so that sessions compact several times, and their contexts stop growing early in the run. */
const WINDOW = 20_000;
const ONE_IN_TEN = 10;
const SECONDS_PER_SAMPLE = 5;
const FLAT = { limit: 1.1 };

interface Sample extends Probed {
  descriptors: number;
  children: number;
}

/** Counts those that have ended and were never reaped, too. */
async function descendantsOf(pid: number | undefined): Promise<number> {
  const { stdout } = await runProgram("ps", ["-A", "-o", "pid=,ppid="]);
  const pairs = stdout.split("\n").map((row) => row.trim().split(/\s+/).map(Number));
  const below = (parent: number | undefined): number =>
    pairs.filter(([, ppid]) => ppid === parent).reduce((sum, [child]) => sum + 1 + below(child), 0);
  return below(pid);
}

async function sample(gateway: ChildProcess): Promise<Sample> {
  gateway.send("sample");
  const [probed] = await once(gateway, "message");
  const descriptors = readdirSync(`/proc/${gateway.pid}/fd`).length;
  return { ...probed, descriptors, children: await descendantsOf(gateway.pid) };
}

/** Takes turns until the signal fires, and gives their number. Each must end well, and arrive on the stream. */
async function keepBusy(lab: Lab, client: Client, script: Workload, at: number, signal: AbortSignal): Promise<number> {
  const { soakPauseMs, soakSessions } = lab.sizes;
  const cwd = lab.directory();
  writeFileSync(join(cwd, FILE), script.result());
  await delay((at / soakSessions) * soakPauseMs);
  const { id } = await client.create({ cwd, approve: "auto" });
  const stream = client.follow(id)[Symbol.asyncIterator]();
  async function turn(): Promise<void> {
    await client.send(id, { text: at % ONE_IN_TEN === 0 ? RUN_A_COMMAND : script.question() });
    for (let next = await stream.next(); !next.done; next = await stream.next()) {
      const item = next.value;
      if (item.type === "call_finished" && item.status !== "ok") throw new Error(`A call failed: ${item.output}`);
      if (item.type === "run_ended" && item.outcome !== "completed") throw new Error(`A run ended as ${item.outcome}.`);
      if (item.type === "run_ended") return;
    }
    throw new Error("An event stream ended.");
  }
  let turns = 0;
  for (; !signal.aborted; turns++) await Promise.all([turn(), delay(soakPauseMs, 0, { signal }).catch(() => {})]);
  await stream.return?.();
  return turns;
}

interface Soaked {
  turns: number;
  samples: readonly Sample[];
}

function linesOf({ sizes }: Lab, ours: Soaked, release: Soaked | undefined): Line[] {
  const both = (figure: (soaked: Soaked) => number): Values => ({
    perdure: figure(ours),
    release: release && figure(release),
  });
  const quarter = Math.ceil(ours.samples.length / 4);
  function level(label: string, unit: string, figure: keyof Sample, target?: Target): Line[] {
    const early = ({ samples }: Soaked): number => median(samples.slice(quarter, 2 * quarter).map((at) => at[figure]));
    const late = ({ samples }: Soaked): number => median(samples.slice(-quarter).map((at) => at[figure]));
    const growth = (soaked: Soaked): number => (late(soaked) === early(soaked) ? 1 : late(soaked) / early(soaked));
    return [
      line(`${label}, in the last quarter`, unit, both(late), target),
      line("… against the second quarter", "×", both(growth), FLAT),
    ];
  }
  const turns = both((soaked) => soaked.turns);
  const longest = both(({ samples }) => Math.max(...samples.map(({ stallMs }) => stallMs)));
  return [
    line(`Turns by ${sizes.soakSessions} sessions in ${count(sizes.soakSeconds)} s`, "", turns),
    ...level("Memory", "MiB", "rssMib", { of: "the release", limit: 0.6 }),
    ...level("File descriptors", "", "descriptors"),
    ...level("Child processes", "", "children"),
    line("Longest event-loop stall", "ms", longest, { limit: 100 }),
  ];
}

async function soakOne(lab: Lab, version: Version, stop: AbortController): Promise<Soaked> {
  const { soakSessions, soakSeconds } = lab.sizes;
  const script = new Workload(lab.corpus);
  const model = await startModel(script);
  const env = {
    ...lab.env,
    PERDURE_HOME: lab.directory(),
    PERDURE_TOKEN: TOKEN,
    ...model.env(WINDOW),
  };
  const profiling = lab.profiles && version === "perdure" ? ["--cpu-prof", `--cpu-prof-dir=${lab.profiles}`] : [];
  const probe = pathToFileURL(lab.program("soak-probe")).href;
  const args = [...profiling, "--import", probe, lab.cliOf(version), "serve", "--port", "0"];

  async function watch(gateway: ChildProcess): Promise<Sample[]> {
    const times = Math.max(4, soakSeconds / SECONDS_PER_SAMPLE);
    const samples: Sample[] = [];
    // Starting is not a stall: nothing was being served.
    await sample(gateway);
    while (samples.length < times) {
      await delay((soakSeconds * 1000) / times, 0, { signal: stop.signal });
      const taken = await sample(gateway);
      samples.push(taken);
      const figures = Object.entries(taken).map(([name, value]) => `${name} ${Math.round(value)}`);
      console.error(`  ${version}: ${figures.join(", ")}`);
    }
    stop.abort();
    return samples;
  }

  return withServer(args, { env, ipc: true }, async ({ url, child }) => {
    const client = createClient({ url, token: TOKEN });
    const busy = Array.from({ length: soakSessions }, (_, at) => keepBusy(lab, client, script, at, stop.signal));
    const [samples, turns] = await Promise.all([watch(child), Promise.all(busy)]);
    return { samples, turns: turns.reduce((sum, each) => sum + each) };
  }).finally(() => model.close());
}

/** The versions run side by side. Their load is paced, so neither takes turns from the other. */
export const soak: Row = async (lab) => {
  const stops = lab.versions.map((version) => ({ version, stop: new AbortController() }));
  setMaxListeners(0, ...stops.map(({ stop }) => stop.signal));
  try {
    const [ours, release] = await Promise.all(stops.map(({ version, stop }) => soakOne(lab, version, stop)));
    return linesOf(lab, ours as Soaked, release);
  } finally {
    for (const { stop } of stops) stop.abort();
  }
};
