import type { Command } from "commander";
import type { Approval } from "../../api/admin.js";
import type { Settlement } from "../../api/requests.js";
import { ignoring, PerdureError } from "../../base/errors.js";
import { filled, milliseconds, onSession } from "../arguments.js";
import { attend } from "../attend.js";
import { openSession } from "../choose-session.js";
import { type Connection, connected, withConnection } from "../connect.js";
import { EXIT } from "../exit.js";
import { type JsonOption, note, printExact, printJson, printResult } from "../output.js";
import { onStopSignal } from "../signals.js";

// Commands that go on with a session, and stay until it stops.

export function resume(command: Command): void {
  onSession(command)
    .option("--cwd <dir>", "the new place of the session's directory, if it moved", filled)
    .action(
      connected(async (connection, given: string, options: JsonOption & { cwd?: string }) =>
        attend(connection, await openSession(connection, given, options.cwd), options),
      ),
    );
}

function onPending(command: Command): Command {
  return onSession(command).argument("<id>", "the id of what is pending, as run and show print it", filled);
}

/** What waits for the operator under this id, in any owner's session. Only the admin can see it. */
async function forOperator({ admin }: Connection, given: string, id: string): Promise<Approval | undefined> {
  // A gateway from before there were operators has no such route.
  const approvals = await admin.approvals().catch(ignoring("forbidden", "not_found"));
  const isMeant = ({ session, name }: Approval): boolean =>
    name === given || session === given || session.startsWith(`session-${given}`);
  return approvals?.find((approval) => approval.id === id && isMeant(approval));
}

async function settleAsOperator(
  { admin }: Connection,
  { session, id, tool, owner }: Approval,
  settlement: Settlement,
  options: JsonOption,
): Promise<void> {
  if ("answer" in settlement) throw new PerdureError("invalid", `${id} is an approval: approve or deny it.`);
  const { allow, always, reason } = settlement;
  if (always) throw new PerdureError("invalid", "The operator approves one call at a time. Leave out --always.");
  const settled = await admin.settleApproval(session, id, { allow, reason });
  printResult(options, settled, `${allow ? "Allowed" : "Denied"} ${tool} for ${owner}.`);
}

/** Settles what is pending, and stays with the run that goes on. */
function settle(given: string, id: string, settlement: Settlement, options: JsonOption): Promise<void> {
  return withConnection({}, async (connection) => {
    const approval = await forOperator(connection, given, id);
    if (approval) return settleAsOperator(connection, approval, settlement, options);
    const session = await openSession(connection, given);
    await connection.sessions.settle(session.id, id, settlement);
    await attend(connection, session, options);
  });
}

export function approve(command: Command): void {
  onPending(command)
    .option("--always", "also allow calls like it from now on")
    .option("--sandbox", "also allow whatever stays in the sandbox, in this project")
    .action((session: string, id: string, options: JsonOption & { always?: boolean; sandbox?: boolean }) =>
      settle(session, id, { allow: true, always: options.always, sandbox: options.sandbox }, options),
    );
}

export function deny(command: Command): void {
  onPending(command)
    .option("--reason <text>", "what to tell the agent")
    .action((session: string, id: string, options: JsonOption & { reason?: string }) =>
      settle(session, id, { allow: false, reason: options.reason }, options),
    );
}

export function answer(command: Command): void {
  onPending(command)
    .argument("<text...>", "your answer")
    .action((session: string, id: string, words: string[], options: JsonOption) =>
      settle(session, id, { answer: words.join(" ") }, options),
    );
}

type ExecOptions = JsonOption & { timeout?: number; host?: boolean };

async function runCommand(connection: Connection, given: string, words: string[], options: ExecOptions): Promise<void> {
  const { id } = await openSession(connection, given);
  const stop = new AbortController();
  onStopSignal(["SIGINT"], () => stop.abort());
  const request = { command: words.join(" "), timeoutMs: options.timeout, host: options.host };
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
}

export function exec(command: Command): void {
  onSession(command)
    .argument("<command...>", "a shell command; quote it, or put -- before it")
    .option("--timeout <duration>", "stop it after this long", milliseconds)
    .option("--host", "run it outside the sandbox, with your credentials")
    .action(connected(runCommand));
}
