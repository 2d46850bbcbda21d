import { resolve } from "node:path";
import { type Command, Option } from "commander";
import type { Fork } from "../../api/requests.js";
import type { Point } from "../../api/views.js";
import type { FileChange } from "../../api/workspace-views.js";
import { filled, onSession, seq } from "../arguments.js";
import { openSession } from "../choose-session.js";
import { type Connection, connected } from "../connect.js";
import { takenName } from "../exit.js";
import { commandLine, counted, handle, minuteOf, table } from "../format.js";
import { type JsonOption, note, print, printExact, printJson, printResult, warn } from "../output.js";

// Commands that work with a session's earlier states and its forks.

export function fork(command: Command): void {
  onSession(command)
    .option("--at <seq>", "start from just after this entry, instead of from now", seq)
    .option("--name <name>", "the fork's name")
    .action(
      connected(async (connection, given: string, options: JsonOption & Fork) => {
        const parent = await openSession(connection, given);
        const made = await connection.sessions.fork(parent.id, { at: options.at, name: options.name }).catch(takenName);
        printResult(options, made, made.id);
        note(`Forked at entry ${made.parent?.at}. To use it: ${commandLine("run", "-s", handle(made))} PROMPT`);
      }),
    );
}

type RewindOptions = JsonOption & { only?: "conversation" | "files" };

async function goBack(connection: Connection, given: string, to: number, options: RewindOptions): Promise<void> {
  const { id } = await openSession(connection, given);
  const session = await connection.sessions.rewind(id, { to, scope: options.only });
  const { undo, handEdits, notes } = session.rewind;
  const what = options.only ? `the ${options.only}` : "the conversation, files and shell";
  const lines = [
    `Rewound ${what} to entry ${to}.`,
    ...(handEdits === null ? [] : [`Your own edits were saved first, in entry ${handEdits}.`]),
    ...notes,
    `To undo: ${commandLine("rewind", handle(session), undo, ...(options.only ? ["--only", options.only] : []))}`,
  ].join("\n");
  printResult(options, session, lines);
  if (options.json) note(lines);
}

export function rewind(command: Command): void {
  onSession(command)
    .argument("<seq>", "go back to just after this entry, as show prints it", seq)
    .addOption(new Option("--only <part>", "leave the rest as it is").choices(["conversation", "files"]))
    .action(connected(goBack));
}

function pointRow({ seq, at, kind, label, abandoned }: Point): string[] {
  return [String(seq), minuteOf(at), kind, abandoned ? "abandoned" : "current", label];
}

export function history(command: Command): void {
  onSession(command).action(
    connected(async ({ sessions }, given: string, options: JsonOption) => {
      const found = await sessions.history(given);
      printResult(options, found, table(["SEQ", "TIME", "KIND", "BRANCH", "WHAT"], found.points.map(pointRow)));
      if (!options.json) note(`To go back to one: ${commandLine("rewind", given)} SEQ`);
    }),
  );
}

function row({ status, binary, additions, deletions, path }: FileChange): string[] {
  return [status, binary ? "binary" : `+${additions} -${deletions}`, path];
}

async function compare(
  connection: Connection,
  given: string,
  other: string | undefined,
  options: JsonOption & { stat?: boolean },
): Promise<void> {
  const { id } = await openSession(connection, given);
  const changes = await connection.sessions.diff(id, { with: other });
  if (options.json) return printJson(changes);
  if (changes.files.length === 0) return note("No file differs.");
  if (options.stat) return print(table(["STATUS", "LINES", "PATH"], changes.files.map(row)));
  printExact(changes.patch);
  if (changes.truncated) warn("The patch is too long, and was cut short. --stat lists every file.");
}

export function diff(command: Command): void {
  onSession(command)
    .argument("[other]", "the session to compare it with")
    .option("--stat", "list the files instead of printing a patch")
    .action(connected(compare));
}

export function apply(command: Command): void {
  onSession(command)
    .option("--to <dir>", "the directory to change, instead of the parent's workspace", filled)
    .action(
      connected(async (connection, given: string, options: JsonOption & { to?: string }) => {
        const { parent } = await connection.sessions.get(given);
        // The parent's directory may have moved. If the parent is gone, apply says so.
        if (parent && !options.to) await openSession(connection, parent.id).catch(() => undefined);
        const applied = await connection.sessions.apply(given, { to: options.to && resolve(options.to) });
        const summary = `Changed ${counted(applied.files.length, "file")} in ${applied.directory}.`;
        printResult(options, applied, [summary, ...applied.files].join("\n  "));
      }),
    );
}

export function state(command: Command): void {
  onSession(command)
    .option("--at <seq>", "as it was just after this entry", seq)
    .action(
      connected(async ({ sessions }, given: string, { at }: { at?: number }) =>
        printJson(await sessions.state(given, at)),
      ),
    );
}
