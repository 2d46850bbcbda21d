import type { Command } from "commander";
import { PerdureError } from "../../base/errors.js";
import { milliseconds, onSession } from "../arguments.js";
import { openSession } from "../choose-session.js";
import { withConnection } from "../connect.js";
import { EXIT } from "../exit.js";
import { type JsonOption, note, printExact, printJson } from "../output.js";
import { onStopSignal } from "../signals.js";

function exec(given: string, words: string[], options: JsonOption & { timeout?: number }): Promise<void> {
  return withConnection(async (connection) => {
    const { id } = await openSession(connection, given);
    const stop = new AbortController();
    onStopSignal(["SIGINT"], () => stop.abort());
    const request = { command: words.join(" "), timeoutMs: options.timeout };
    const result = await connection.sessions.exec(id, request, stop).catch((error) => {
      throw stop.signal.aborted ? new PerdureError("failed", "The command was stopped.") : error;
    });
    if (options.json) printJson(result);
    else printExact(result.output);
    for (const text of result.notes) note(text);
    if (result.exitCode === 0) return;
    const ending = result.exitCode === null ? "was stopped" : `exited with code ${result.exitCode}`;
    note(`The command ${result.timedOut ? "timed out" : ending}.`);
    process.exitCode = EXIT.failed;
  });
}

export function define(command: Command): void {
  onSession(command)
    .argument("<command...>", "a shell command; quote it, or put -- before it")
    .option("--timeout <duration>", "stop it after this long", milliseconds)
    .action(exec);
}
