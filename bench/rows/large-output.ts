import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { type Client, createClient } from "perdure/client";
import { line, type Row } from "../line.js";
import { withServer } from "../server.js";
import { FILE, RUN_A_COMMAND, startModel } from "../soak-model.js";
import type { Probed } from "../soak-probe.js";
import { Workload } from "../workload.js";

const TOKEN = "a-token-for-the-output-row";
const PAUSE_MS = 100;
/** It ends the output, where the index does not reach. */
const NEEDLE = "zyzzyva";
const BULK = "bulk";

async function probe(gateway: ChildProcess): Promise<Probed> {
  gateway.send("sample");
  return (await once(gateway, "message"))[0];
}

async function turn(client: Client, id: string, text: string): Promise<void> {
  const { seq } = await client.send(id, { text });
  const { outcome } = await client.wait(id, { input: seq });
  if (outcome !== "completed") throw new Error(`A run ended as ${outcome}.`);
}

export const output: Row = async (lab) => {
  const { outputMib } = lab.sizes;
  const script = new Workload(lab.corpus);
  const bytes = outputMib * 2 ** 20 - NEEDLE.length - 2;
  const model = await startModel(
    script,
    `[ -e ${BULK} ] || exit 0; seq 99999999 | head -c ${bytes}; echo; echo ${NEEDLE}`,
  );
  const env = {
    ...lab.env,
    PERDURE_HOME: lab.directory(),
    PERDURE_TOKEN: TOKEN,
    ...model.env(200_000),
  };
  const profiling = lab.profiles ? ["--cpu-prof", `--cpu-prof-dir=${lab.profiles}`] : [];
  const args = [
    ...profiling,
    "--import",
    pathToFileURL(lab.program("soak-probe")).href,
    lab.cli,
    "serve",
    "--port",
    "0",
  ];

  return withServer(args, { env, ipc: true }, async ({ url, child }) => {
    const client = createClient({ url, token: TOKEN });
    const cwd = lab.directory();
    writeFileSync(join(cwd, FILE), script.result());
    const printer = await client.create({ cwd, approve: "auto" });
    const other = await client.create({ cwd, approve: "auto" });
    async function turnAndSearch(): Promise<boolean> {
      await turn(client, other.id, script.question());
      return (await client.search(NEEDLE)).some(({ snippet }) => /\d/.test(snippet));
    }
    // Code that is loaded at its first use is no part of this row.
    await turn(client, printer.id, RUN_A_COMMAND);
    await turnAndSearch();
    writeFileSync(join(cwd, BULK), "");
    const idle = await probe(child);

    let printed = false;
    async function keepSearching(): Promise<void> {
      while (!printed) await Promise.all([turnAndSearch(), delay(PAUSE_MS)]);
    }
    const printing = turn(client, printer.id, RUN_A_COMMAND).finally(() => {
      printed = true;
    });
    await Promise.all([printing, keepSearching()]);
    if (!(await turnAndSearch())) throw new Error("A search did not find the end of the output.");
    const { stallMs, peakMib } = await probe(child);
    return [
      line(`Longest stall beside an output of ${outputMib} MB`, "ms", { perdure: stallMs }, { limit: 100 }),
      line("… memory added ÷ the output", "×", { perdure: (peakMib - idle.rssMib) / outputMib }, { limit: 3 }),
    ];
  }).finally(() => model.close());
};
