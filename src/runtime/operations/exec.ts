import type { Exec } from "../../api/requests.js";
import type { CommandResult } from "../../api/workspace-views.js";
import { isDiskFull, messageOf } from "../../base/errors.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { storeOutput } from "../log/contents.js";
import { checkpointAfterStep, checkpointOutsideChanges } from "../resources/checkpoints.js";
import type { ExclusiveSession } from "../steps/step.js";
import { checkTextSize, isAtWork, stillAtWork } from "./checks.js";

const SHOWN_CHARACTERS = 8000;
const NO_CHECKPOINT = "The disk was full, so no checkpoint was taken before this command. A rewind may not undo it.";

/**
 * Does `work` outside any run. Input that comes meanwhile is queued, and a crash is reported under `command`.
 * `work` must append the entry that ends it.
 */
export async function asCommand<T>(
  session: ExclusiveSession,
  command: string,
  what: string,
  work: () => Promise<T>,
): Promise<T> {
  await session.commit({
    events: ({ header }) => {
      if (isAtWork(header)) throw stillAtWork(what);
      return [{ type: "exec_started", command }];
    },
  });
  try {
    return await work();
  } catch (error) {
    const output = messageOf(error);
    await session.commit({ events: [{ type: "exec_finished", command, exitCode: null, output, quiet: true }] });
    throw error;
  }
}

async function runLogged(
  engine: Engine,
  session: ExclusiveSession,
  request: Exec,
  signal: AbortSignal,
): Promise<CommandResult & { seq: number }> {
  const { timeoutMs = engine.settings.shellTimeoutMs, quiet, pristine } = request;
  const before = await checkpointOutsideChanges(engine, session, "run").catch((error: unknown): SessionEvent[] => {
    // The command may be what frees the disk.
    if (!isDiskFull(error)) throw error;
    session.resources.wakeNotes.push(NO_CHECKPOINT);
    return [];
  });
  const woke = session.resources.wakeNotes.splice(0).map(engine.mask);
  if (woke.length > 0) before.push({ type: "notice", audience: "both", text: woke.join("\n") });
  await session.commit({ events: before });
  const result = await (await session.resources.workspace()).run(request.command, { timeoutMs, signal, pristine });
  const { checkpoint, events } = await checkpointAfterStep(session);
  const stored = await storeOutput(engine, [result.output, ...result.notes].join("\n"), SHOWN_CHARACTERS);
  const finished = { command: request.command, exitCode: result.exitCode, ...stored, quiet, checkpoint };
  const [entry] = await session.commit({ events: [{ type: "exec_finished", ...finished }, ...events] });
  const notes = [...woke, ...result.notes.map(engine.mask)];
  return { ...result, output: engine.mask(result.output), notes, seq: entry?.seq ?? session.header.head };
}

export function exec(
  engine: Engine,
  header: Header,
  request: Exec,
  signal?: AbortSignal,
): Promise<CommandResult & { seq: number }> {
  const what = "run a command";
  checkTextSize(engine, "The command", request.command);
  if (isAtWork(header)) throw stillAtWork(what);
  return engine.scheduler.hold(header.id, (session) => {
    const stop = AbortSignal.any([session.signal, ...(signal ? [signal] : [])]);
    return asCommand(session, request.command, what, () => runLogged(engine, session, request, stop));
  });
}
