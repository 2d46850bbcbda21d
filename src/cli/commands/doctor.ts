import type { Command } from "commander";
import { PerdureError } from "../../base/errors.js";
import { type Check, failed } from "../../transfer/doctor/check.js";
import { checkSetup } from "../../transfer/doctor/setup-checks.js";
import { checkStore } from "../../transfer/doctor/store-checks.js";
import { withJson } from "../arguments.js";
import { EXIT } from "../exit.js";
import { type JsonOption, printResult } from "../output.js";
import { homeSettings } from "../own-home.js";

type Options = JsonOption & { repair?: boolean; connect?: boolean };

async function examine({ repair = false, connect = false }: Options): Promise<Check[]> {
  const settings = await homeSettings("doctor").catch((error: unknown) => {
    if (error instanceof PerdureError) return error;
    throw error;
  });
  if (settings instanceof PerdureError)
    return [failed("settings", "Nothing else can be checked until these are right.", settings.message)];
  return [...(await checkSetup(settings, connect)), ...(await checkStore(settings, repair))];
}

function describe({ name, status, found, fix }: Check): string {
  const label = `${status.padEnd(9)}${name.padEnd(15)}`;
  return label + [found, ...(fix ? [`Fix: ${fix}`] : [])].join("\n").replaceAll("\n", `\n${" ".repeat(label.length)}`);
}

export function define(command: Command): void {
  withJson(command)
    .option("--connect", "also send the model one short request, and try each chat token, S3 and remote MCP servers")
    .option("--repair", "rebuild what is derived from the logs, or salvage a damaged database into a new file")
    .action(async (options: Options) => {
      const checks = await examine(options);
      const healthy = checks.every(({ status }) => status !== "failed");
      printResult(options, { ok: healthy, checks }, checks.map(describe).join("\n"));
      if (!healthy) process.exitCode = EXIT.failed;
    });
}
