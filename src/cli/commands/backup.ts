import type { Command } from "commander";
import { backUp } from "../../transfer/backup/backup.js";
import { filled, withJson } from "../arguments.js";
import { counted } from "../format.js";
import { type JsonOption, printResult, warn } from "../output.js";
import { homeSettings } from "../own-home.js";

export function define(command: Command): void {
  withJson(command)
    .argument("<dir>", "a new or empty directory", filled)
    .addHelpText("after", "\nThe backup is a home. To restore it, stop Perdure and copy it to where the home was.")
    .action(async (directory: string, options: JsonOption) => {
      const backup = await backUp(await homeSettings("backup"), directory, warn);
      for (const warning of backup.warnings) warn(warning);
      const copied = `Copied ${counted(backup.sessions, "session")} (${counted(backup.bytes, "byte")})`;
      printResult(
        options,
        backup,
        `${copied} to ${backup.directory}. It holds the home's secrets, so keep it private.`,
      );
    });
}
