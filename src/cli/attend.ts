import { holderOf } from "../api/holder.js";
import type { Sessions } from "../api/sessions.js";
import type { RunResult, Session } from "../api/views.js";
import { messageOf } from "../base/errors.js";
import { noticeIfSlow, settlesWithin } from "../base/wait.js";
import type { Connection } from "./connect.js";
import { EXIT } from "./exit.js";
import { commandLine, handle } from "./format.js";
import { type JsonOption, note, print, printJson, printJsonLine, warn } from "./output.js";
import { describePending } from "./pending.js";
import { Progress } from "./progress.js";
import { onStopSignal } from "./signals.js";

/** How long a result waits for the progress that came before it. */
const CATCH_UP_MS = 2000;
/** A script must get every event. */
const STREAM_CATCH_UP_MS = 60_000;

export interface AttendOptions extends JsonOption {
  streamJson?: boolean;
}

/** Shows progress until the returned function is called, with the last entry that must still be shown. */
function watch(
  sessions: Sessions,
  session: Session,
  progress: Progress,
  asJson = false,
): (head: number) => Promise<void> {
  const stop = new AbortController();
  let seen = session.head;
  let last = Number.POSITIVE_INFINITY;
  const following = (async (): Promise<void> => {
    for await (const item of sessions.follow(session.id, {
      after: session.head,
      progress: asJson || process.stderr.isTTY,
      signal: stop.signal,
    })) {
      if (asJson) printJsonLine(item);
      else progress.show(item);
      if ("seq" in item) seen = item.seq;
      if (seen >= last) return;
    }
    // An error that breaks the stream also fails `wait`, which reports it.
  })().catch(() => {});
  return async (head) => {
    last = head;
    if (seen < head) await settlesWithin(following, asJson ? STREAM_CATCH_UP_MS : CATCH_UP_MS);
    stop.abort();
    progress.endLine();
  };
}

export function cancelOnCtrlC(sessions: Sessions, ids: readonly string[]): () => void {
  return onStopSignal(["SIGINT"], () => {
    note("\nCancelling. Press Ctrl-C again to leave at once.");
    for (const id of ids) sessions.cancel(id).catch((error) => warn(messageOf(error)));
  });
}

/** A runtime in this process says this itself. */
async function tellOfHolder(sessions: Sessions, id: string): Promise<void> {
  const session = await sessions.get(id).catch(() => undefined);
  if (session?.heldBy) warn(`Waiting for ${holderOf(session, session.heldBy)}.`);
}

async function finish({ sessions, host }: Connection, id: string, input: number | undefined): Promise<RunResult> {
  const result = await noticeIfSlow(sessions.wait(id, { input }), () => host || tellOfHolder(sessions, id));
  if (!host || result.outcome !== "completed") return result;
  // With no gateway, background tasks would die with this process.
  const { tasks } = await sessions.get(id);
  if (tasks.length > 0) note(`Waiting for background tasks: ${tasks.join(", ")}`);
  else if (result.status !== "running") return result;
  const last = await sessions.wait(id, { tasks: true });
  if (input === undefined) return last;
  // A run that a finished task started belongs in this result. A run for someone else's message does not.
  const { messages } = await sessions.messages(id);
  const ofTask = messages.findLast(({ source, seq }) => source?.kind === "job" && seq > input);
  return sessions.wait(id, { input: ofTask?.input ?? input });
}

/** The session may already be waiting in a later run. */
function isWaiting({ status, outcome }: RunResult): boolean {
  return status === "waiting" && outcome === null;
}

function conclude(session: Session, result: RunResult): number {
  if (isWaiting(result)) {
    for (const pending of result.pending) note(describePending(handle(session), pending));
    if (result.pending.length === 0) note("The run is waiting for the result of a tool that another program runs.");
    return EXIT.waiting;
  }
  if (result.outcome === "failed") {
    note(`error: ${result.error ?? "The run failed."}`);
    note(`The session is kept. To go on: ${commandLine("run", "-s", handle(session), "Try again")}`);
    return EXIT.failed;
  }
  if (result.outcome === "cancelled") note("The run was cancelled.");
  return result.outcome === "cancelled" ? EXIT.failed : EXIT.done;
}

/**
 * Stays with a session until its run ends or waits, then prints the result and sets the exit code.
 * `session` is as it was before the run was set going, and `input` is the message that did so, if one did.
 */
export async function attend(
  connection: Connection,
  session: Session,
  options: AttendOptions,
  input?: number,
): Promise<void> {
  const progress = new Progress();
  const stopWatching = watch(connection.sessions, session, progress, options.streamJson);
  const stopListening = cancelOnCtrlC(connection.sessions, [session.id]);
  let result: RunResult | undefined;
  try {
    result = await finish(connection, session.id, input);
  } finally {
    stopListening();
    await stopWatching(result?.head ?? 0);
  }
  const onScreen = process.stdout.isTTY && progress.streamed.trim() === result.text.trim();
  if (options.streamJson) printJsonLine({ type: "result", ...result });
  else if (options.json) printJson(result);
  else if (!onScreen && !isWaiting(result)) print(result.text);
  if (input === undefined && session.status === "idle" && result.status === "idle") note("Nothing was under way.");
  else process.exitCode = conclude(session, result);
}
