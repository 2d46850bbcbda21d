import type { Command } from "commander";
import type { Session } from "../../api/views.js";
import { oneLine } from "../../base/text.js";
import { filled, wholeNumber, withJson } from "../arguments.js";
import { type Connection, projectDirectory, withConnection } from "../connect.js";
import { commandLine, minuteOf, shortId, table } from "../format.js";
import { type JsonOption, note, printResult } from "../output.js";

interface Options extends JsonOption {
  all?: boolean;
  limit: number;
  cursor?: string;
}

function tableOf(sessions: readonly Session[], all: boolean | undefined): string {
  const rows = sessions.map(({ id, name, status, updatedAt, workspace, title }) => [
    ...[shortId(id), name ?? "", status, minuteOf(updatedAt)],
    ...(all ? [workspace] : []),
    oneLine(title, 60),
  ]);
  return table(["ID", "NAME", "STATUS", "UPDATED", ...(all ? ["WORKSPACE"] : []), "TITLE"], rows);
}

async function list(connection: Connection, options: Options): Promise<void> {
  const { all, limit, cursor } = options;
  const cwd = all ? undefined : projectDirectory(connection);
  const page = await connection.sessions.list({ cwd, limit, cursor });
  printResult(options, page, tableOf(page.sessions, all));
  if (options.json) return;
  if (page.next) note(`There are more: ${commandLine("list", ...(all ? ["--all"] : []), `--cursor=${page.next}`)}`);
  if (page.sessions.length > 0) return;
  note(cwd ? `This project has no sessions. For every project's: ${commandLine("list", "--all")}` : "No sessions.");
}

export function define(command: Command): void {
  withJson(command)
    .option("--all", "of every project")
    .option("--limit <count>", "how many", wholeNumber(1, 1000), 100)
    .option("--cursor <next>", "go on from an earlier page", filled)
    .action((options: Options) => withConnection((connection) => list(connection, options)));
}
