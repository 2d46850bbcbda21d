import type { Command } from "commander";
import type { Session } from "../../api/views.js";
import { oneLine } from "../../base/text.js";
import { filled, onSession, wholeNumber, withJson } from "../arguments.js";
import { confirm } from "../confirm.js";
import { type Connection, connected, projectDirectory } from "../connect.js";
import { takenName } from "../exit.js";
import { commandLine, counted, handle, minuteOf, shortId, table } from "../format.js";
import { type JsonOption, note, printResult } from "../output.js";

// Commands that find sessions, and stop or remove them.

interface ListOptions extends JsonOption {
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

async function printPage(connection: Connection, options: ListOptions): Promise<void> {
  const { all, limit, cursor } = options;
  const cwd = all ? undefined : projectDirectory(connection);
  const page = await connection.sessions.list({ cwd, limit, cursor });
  printResult(options, page, tableOf(page.sessions, all));
  if (options.json) return;
  if (page.next) note(`There are more: ${commandLine("list", ...(all ? ["--all"] : []), `--cursor=${page.next}`)}`);
  if (page.sessions.length > 0) return;
  note(cwd ? `This project has no sessions. For every project's: ${commandLine("list", "--all")}` : "No sessions.");
}

export function list(command: Command): void {
  withJson(command)
    .option("--all", "of every project")
    .option("--limit <count>", "how many", wholeNumber(1, 1000), 100)
    .option("--cursor <next>", "go on from an earlier page", filled)
    .action(connected(printPage));
}

export function search(command: Command): void {
  withJson(command)
    .argument("<text...>", "any text; no character has a special meaning")
    .option("--limit <count>", "how many hits", wholeNumber(1))
    .action(
      connected(async ({ sessions }, words: string[], options: JsonOption & { limit?: number }) => {
        const hits = await sessions.search(words.join(" "), { limit: options.limit });
        const rows = hits.map(({ session, seq, snippet }) => [shortId(session), String(seq), snippet]);
        printResult(options, { hits }, table(["SESSION", "SEQ", "TEXT"], rows));
        if (hits.length === 0) note("Nothing was found.");
      }),
    );
}

export function rename(command: Command): void {
  onSession(command)
    .argument("<name>", "the new name")
    .action(
      connected(async ({ sessions }, given: string, name: string, options: JsonOption) => {
        const session = await sessions.update(given, { name }).catch(takenName);
        printResult(options, session, `${session.id} is now named ${session.name}.`);
      }),
    );
}

export function cancel(command: Command): void {
  onSession(command).action(
    connected(async ({ sessions }, given: string, options: JsonOption) => {
      const session = await sessions.cancel(given);
      const state = session.status === "running" ? "has queued messages left to run" : `is ${session.status}`;
      printResult(options, session, [`${handle(session)} ${state}.`, ...(session.notes ?? [])].join("\n"));
    }),
  );
}

export function sleep(command: Command): void {
  onSession(command).action(
    connected(async ({ sessions }, given: string, options: JsonOption) => {
      const session = await sessions.sleep(given);
      printResult(options, session, `${handle(session)} is asleep. Any message wakes it.`);
    }),
  );
}

export function remove(command: Command): void {
  onSession(command)
    .option("-y, --yes", "don't ask first")
    .addHelpText("after", "\nA workspace that Perdure made goes with it. Your own directory and its forks stay.")
    .action(
      connected(async ({ sessions }, given: string, options: JsonOption & { yes?: boolean }) => {
        const session = await sessions.get(given);
        if (!options.yes) await confirm(`Delete ${handle(session)} ("${session.title}") for good?`);
        await sessions.delete(session.id);
        printResult(options, { deleted: session.id }, `Deleted ${handle(session)}.`);
      }),
    );
}

export function gc(command: Command): void {
  withJson(command).action(
    connected(async ({ sessions }, options: JsonOption) => {
      const freed = await sessions.gc();
      const text = `Freed ${counted(freed.bytes, "byte")}, and removed ${counted(freed.blobs, "blob")}.`;
      printResult(options, freed, text);
    }),
  );
}
