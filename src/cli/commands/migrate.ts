import type { Command } from "commander";
import { PerdureError } from "../../base/errors.js";
import { loadSettings } from "../../config/load.js";
import { adminToken } from "../../gateway/admin-token.js";
import { findGateway } from "../../gateway/discovery.js";
import type { Moved } from "../../transfer/migrate/move-home.js";
import { withJson } from "../arguments.js";
import { counted } from "../format.js";
import { type JsonOption, printResult, warn } from "../output.js";

function report({ sessions, entries, records, recordsKept, blobs, snapshots, bound, node }: Moved): string {
  const parts = [counted(records, "record"), counted(blobs, "blob"), counted(snapshots, "snapshot")];
  return [
    `Copied and verified ${counted(sessions, "session")} (${entries} entries), ${parts.join(", ")}.`,
    recordsKept > 0 && `The cluster kept its own version of ${counted(recordsKept, "record")}.`,
    bound > 0 &&
      `${counted(bound, "session")} in your own directories will run only while this machine (${node}) serves.`,
    "Set PERDURE_DATABASE_URL and PERDURE_BLOB_URL here from now on. Without them, this home would run its old copies too.",
  ]
    .filter(Boolean)
    .join("\n");
}

async function migrate(options: JsonOption & { to: string }): Promise<void> {
  if (!/^postgres(ql)?:\/\//.test(options.to) || !URL.canParse(options.to)) {
    throw new PerdureError("invalid", "--to must be the cluster's database, as a URL that starts with postgres://.");
  }
  const settings = { ...loadSettings({}, process.env), databaseUrl: options.to };
  const gateway = await findGateway(settings.home, warn);
  if (gateway) throw new PerdureError("conflict", `The gateway at ${gateway.url} is serving this home. Stop it first.`);
  const { moveHome } = await import("../../transfer/migrate/move-home.js");
  const moved = await moveHome(settings, (records) => adminToken(settings, records), warn);
  printResult(options, moved, report(moved));
}

export function define(command: Command): void {
  withJson(command)
    .requiredOption("--to <url>", "the cluster's PostgreSQL database; files go to PERDURE_BLOB_URL")
    .action(migrate);
}
