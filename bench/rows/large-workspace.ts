import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { type Client, createClient } from "perdure/client";
import { type Lab, runProgram, type Version } from "../lab.js";
import { count, line, type Row } from "../line.js";
import { alternate, bytesIn } from "../measure.js";
import { withServer } from "../server.js";
import { RUN_A_COMMAND, startModel } from "../soak-model.js";
import type { Probed } from "../soak-probe.js";
import { Workload } from "../workload.js";

const TOKEN = "a-token-for-the-workspace-rows";
const FILES_IN_A_FOLDER = 25;
const APPENDS = 20;
const CHANGED = "log.txt";
const COMMAND = `echo one more line >> ${CHANGED}`;
const NEAR_GIT = { of: "the floor", limit: 1.5 } as const;
const NO_STALL = { limit: 100 };
const TICK_MS = 10;

interface Gateway {
  client: Client;
  /** The CPU time that the gateway and all its children spend on `work`. */
  cpuMs(work: () => Promise<unknown>): Promise<number>;
  /** The longest since the last call. */
  stallMs(): Promise<number>;
}

/** Of a process and its descendants, living or reaped. */
function cpuMsOf(root: number | undefined): number {
  const processes = readdirSync("/proc").flatMap((pid) => {
    try {
      const fields = readFileSync(`/proc/${Number(pid)}/stat`, "latin1")
        .replace(/^.*\) /s, "")
        .split(" ")
        .map(Number);
      return [{ pid: Number(pid), parent: fields[1], ticks: fields.slice(11, 15).reduce((sum, each) => sum + each) }];
    } catch {
      // It has ended, or the name is not that of a process.
      return [];
    }
  });
  const ticksOf = ({ pid, ticks }: (typeof processes)[number]): number =>
    processes.filter(({ parent }) => parent === pid).reduce((sum, child) => sum + ticksOf(child), ticks);
  const top = processes.find(({ pid }) => pid === root);
  if (!top) throw new Error("This row needs Linux, and a gateway that keeps running.");
  return ticksOf(top) * TICK_MS;
}

/** Runs a script, and gives the CPU time of its commands as the shell counts it. */
async function shell(script: string, cwd: string, env: NodeJS.ProcessEnv): Promise<number> {
  const { stdout } = await runProgram("bash", ["-ec", `{ ${script}; } >/dev/null </dev/null; times`], { cwd, env });
  const times = [...stdout.matchAll(/(\d+)m([\d.]+)s/g)].slice(2);
  return times.reduce((ms, [, minutes, seconds]) => ms + Number(minutes) * 60_000 + Number(seconds) * 1000, 0);
}

const projects = new WeakMap<Lab, Promise<string>>();

/** A repository as a clone is: packed, with ignore rules and something that they ignore. The rows share it. */
function projectOf(lab: Lab): Promise<string> {
  const project = projects.get(lab) ?? makeProject(lab);
  projects.set(lab, project);
  return project;
}

async function makeProject(lab: Lab): Promise<string> {
  const root = lab.directory();
  const texts = new Workload(lab.corpus);
  for (let file = 0; file < lab.sizes.manyFiles; file++) {
    const path = join(root, `src/part-${Math.floor(file / FILES_IN_A_FOLDER)}/file-${file}.ts`);
    if (file % FILES_IN_A_FOLDER === 0) mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `// ${file}\n${texts.result()}`);
  }
  writeFileSync(join(root, ".gitignore"), "node_modules/\n/dist\ncoverage\n*.log\n.env\n.DS_Store\n");
  for (const name of [".env", CHANGED]) writeFileSync(join(root, name), "");
  // Git and Perdure both read a file again while it is too new for its timestamp to be trusted.
  await delay(lab.sizes.idleMs);
  const commit = "git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0 commit -qm Start";
  await shell(`git init -q; git -c core.bigFileThreshold=1 -c pack.compression=1 add -A; ${commit}`, root, lab.env);
  return root;
}

/** Gives `work` the environment of each version: a home that the rows share, and a model that runs one command. */
async function withHomes<T>(lab: Lab, work: (envOf: (who: Version) => NodeJS.ProcessEnv) => Promise<T>): Promise<T> {
  const model = await startModel(new Workload(lab.corpus), COMMAND);
  return work((who) => ({
    ...lab.env,
    PERDURE_HOME: join(lab.staged, `workspace-home-${who}`),
    PERDURE_TOKEN: TOKEN,
    ...model.env(200_000),
  })).finally(() => model.close());
}

function withGateway<T>(
  lab: Lab,
  who: Version,
  env: NodeJS.ProcessEnv,
  work: (gateway: Gateway) => Promise<T>,
): Promise<T> {
  const probe = pathToFileURL(lab.program("soak-probe")).href;
  const args = ["--import", probe, ...lab.gatewayOf(who), "serve", "--port", "0"];
  return withServer(args, { env, ipc: true }, async ({ url, child }) => {
    const client = createClient({ url, token: TOKEN });
    async function stallMs(): Promise<number> {
      child.send("sample");
      return ((await once(child, "message")) as [Probed])[0].stallMs;
    }
    async function cpuMs(measured: () => Promise<unknown>): Promise<number> {
      const before = cpuMsOf(child.pid);
      await measured();
      return cpuMsOf(child.pid) - before;
    }
    // Code that is loaded at its first use is no part of these rows.
    const { id } = await client.create({ cwd: lab.directory(), approve: "auto" });
    await turn(client, id);
    await client.delete(id);
    await stallMs();
    return work({ client, cpuMs, stallMs });
  });
}

/** A gateway and a session in the project for each version, all up at once so that they can alternate. */
async function withSessions<T>(
  lab: Lab,
  envOf: (who: Version) => NodeJS.ProcessEnv,
  work: (sessionOf: (who: Version) => Gateway & { id: string }) => Promise<T>,
): Promise<T> {
  const cwd = await projectOf(lab);
  const sessions = {} as Record<Version, Gateway & { id: string }>;
  const start = ([who, ...rest]: readonly Version[]): Promise<T> =>
    who === undefined
      ? work((version) => sessions[version])
      : withGateway(lab, who, envOf(who), async (gateway) => {
          const { id } = await gateway.client.create({ cwd, approve: "auto" });
          await turn(gateway.client, id);
          sessions[who] = { ...gateway, id };
          return start(rest);
        });
  return start(lab.versions);
}

async function turn(client: Client, id: string): Promise<void> {
  const { seq } = await client.send(id, { text: RUN_A_COMMAND });
  const { outcome } = await client.wait(id, { input: seq });
  if (outcome !== "completed") throw new Error(`A run ended as ${outcome}.`);
}

async function checkChanged(client: Client, id: string): Promise<void> {
  const { files } = await client.diff(id);
  if (!files.some(({ path }) => path === CHANGED)) throw new Error("The snapshots hold no change.");
}

export const growth: Row = (lab) =>
  withHomes(lab, async (envOf) => {
    const { growingMib } = lab.sizes;
    const of = await alternate(1, lab.versions, async (who) => {
      const [cwd, env] = [lab.directory(), { ...envOf(who), PERDURE_HOME: lab.directory() }];
      const texts = new Workload(lab.corpus);
      writeFileSync(join(cwd, CHANGED), Array.from({ length: growingMib * 512 }, () => texts.result()).join(""));
      const stored = (): number => bytesIn(join(env.PERDURE_HOME, "snapshots"));
      const { first, stallMs } = await withGateway(lab, who, env, async ({ client, stallMs }) => {
        const { id } = await client.create({ cwd, approve: "auto" });
        await client.exec(id, { command: "true" });
        const first = stored();
        for (let append = 0; append < APPENDS; append++) await client.exec(id, { command: COMMAND });
        await checkChanged(client, id);
        return { first, stallMs: await stallMs() };
      });
      return { ratio: stored() / first, stallMs };
    });
    return [
      line(`Store after ${APPENDS} appends to a ${growingMib} MB file`, "×", of("ratio"), { limit: 2 }),
      line("… longest stall", "ms", of("stallMs"), NO_STALL),
    ];
  });

export const scan: Row = (lab) =>
  withHomes(lab, async (envOf) => {
    const { manyFiles, rounds, fewRounds } = lab.sizes;
    const cwd = await projectOf(lab);
    const env = { ...lab.env, GIT_INDEX_FILE: join(lab.directory(), "index") };
    await shell('cp .git/index "$GIT_INDEX_FILE"; git add -A; git write-tree', cwd, env);
    const snapshot = "git add -A; git write-tree";
    const floor = (): Promise<number> => shell(`${snapshot}; ${COMMAND}; ${snapshot}`, cwd, env);
    const sides = [...lab.versions, "floor"] as const;

    const { awake, stalls, sessionOf } = await withSessions(lab, envOf, async (sessionOf) => {
      const awake = await alternate(rounds, sides, async (who) => {
        if (who === "floor") return { ms: await floor() };
        const { client, cpuMs, id } = sessionOf(who);
        return { ms: await cpuMs(() => turn(client, id)) };
      });
      const stalls = await alternate(1, lab.versions, async (who) => ({ ms: await sessionOf(who).stallMs() }));
      for (const { client, id } of lab.versions.map(sessionOf)) await checkChanged(client, id);
      return { awake, stalls, sessionOf };
    });
    const cold = await alternate(fewRounds, sides, async (who) => {
      if (who === "floor") return { ms: await floor() };
      const program = { ...envOf(who), NODE: process.execPath, CLI: lab.cliOf(who) };
      return { ms: await shell(`"$NODE" "$CLI" run -s ${sessionOf(who).id} '${RUN_A_COMMAND}'`, cwd, program) };
    });
    return [
      line(`CPU for a run with one command in ${count(manyFiles)} files`, "ms", awake("ms"), NEAR_GIT),
      line("… as a new process, with its start", "ms", cold("ms"), NEAR_GIT),
      line("… longest stall, with the first snapshot", "ms", stalls("ms"), NO_STALL),
    ];
  });

export const fill: Row = (lab) =>
  withHomes(lab, async (envOf) => {
    const { manyFiles, fewRounds } = lab.sizes;
    const cwd = await projectOf(lab);
    return withSessions(lab, envOf, async (sessionOf) => {
      async function firstUse(who: Version | "floor"): Promise<{ ms: number }> {
        if (who === "floor") {
          const env = { ...lab.env, TREE: lab.directory() };
          return { ms: await shell('git worktree add -q --detach "$TREE"', cwd, env) };
        }
        const { client, cpuMs, id } = sessionOf(who);
        const fork = await client.fork(id);
        const command = `test -s src/part-0/file-0.ts && git rev-parse HEAD && ${COMMAND}`;
        const ms = await cpuMs(async () => {
          const { exitCode, output } = await client.exec(fork.id, { command });
          if (exitCode !== 0) throw new Error(`The fork lacks its files or history: ${output}`);
        });
        return { ms };
      }
      for (const who of lab.versions) await sessionOf(who).stallMs();
      const sides = [...lab.versions, "floor"] as const;
      const first = await alternate(1, sides, firstUse);
      const later = await alternate(fewRounds, sides.toReversed(), firstUse);
      const stalls = await alternate(1, lab.versions, async (who) => ({ ms: await sessionOf(who).stallMs() }));
      return [
        line(`CPU for a fork's first use, ${count(manyFiles)} files`, "ms", later("ms"), NEAR_GIT),
        line("… for a project's first fork", "ms", first("ms"), NEAR_GIT),
        line("… longest stall", "ms", stalls("ms"), NO_STALL),
      ];
    });
  });
