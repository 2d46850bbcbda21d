import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { type Lab, runProgram } from "../lab.js";
import { line, type Row } from "../line.js";
import { alternate, timed } from "../measure.js";
import { withServer } from "../server.js";
import { PEERS } from "../stage.js";

async function envWithSessions(lab: Lab): Promise<NodeJS.ProcessEnv> {
  return { ...lab.env, PERDURE_HOME: await lab.copyOf("perdure", ["sessions", lab.sizes.fewSessions]) };
}

export const start: Row = async (lab) => {
  // This process loads its HTTP client now, and not within the first sample.
  await fetch("data:,");
  const of = await alternate(lab.sizes.rounds, [...lab.versions, "floor"], (who) => {
    const program = who === "floor" ? [lab.program("bare-gateway")] : [lab.cliOf(who), "serve", "--port", "0"];
    const env = { ...lab.env, HOME: lab.directory(), PERDURE_HOME: lab.directory() };
    const began = performance.now();
    return withServer(program, { env }, async ({ url, child }) => {
      const { status } = await fetch(`${url}/readyz`);
      if (status !== 200) throw new Error(`/readyz gave ${status}.`);
      const ms = performance.now() - began;
      await delay(lab.sizes.idleMs);
      const { stdout: kib } = await runProgram("ps", ["-o", "rss=", "-p", String(child.pid)]);
      return { ms, mib: Number(kib) / 1024 };
    });
  });
  return [
    line("Gateway, start to ready in a new home", "ms", of("ms"), { of: "the floor", limit: 2 }),
    line("Gateway, idle memory", "MiB", of("mib"), { of: "the floor", limit: 1.6 }),
  ];
};

export const commands: Row = async (lab) => {
  const env = await envWithSessions(lab);
  const programs = {
    help: [lab.cli, "--help"],
    list: [lab.cli, "list", "--all"],
    floor: ["-e", "0"],
    pi: [join(PEERS, "node_modules", ".bin", "pi"), "--help", "--offline"],
  };
  const names = ["help", "list", "floor", ...lab.peers.filter((peer) => peer === "pi")] as const;
  const of = await alternate(lab.sizes.quickRounds, names, async (name) => ({
    ms: await timed(() => runProgram(process.execPath, programs[name], { env, cwd: env.HOME })),
  }));
  const { help, list, ...others } = of("ms");
  return [
    line("`--help`", "ms", { perdure: help, ...others }, { of: "the floor", limit: 2.5 }),
    line("`list`", "ms", { perdure: list, floor: others.floor }, { of: "the floor", limit: 6 }),
  ];
};
