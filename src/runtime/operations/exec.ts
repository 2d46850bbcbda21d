import type { Exec } from "../../api/requests.js";
import type { CommandResult } from "../../api/workspace-views.js";
import { isDiskFull } from "../../base/errors.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { withProgress } from "../log/call-progress.js";
import { storeOutput } from "../log/contents.js";
import { maskLong } from "../log/mask-long.js";
import { checkpointAfterStep, checkpointOutsideChanges } from "../resources/checkpoints.js";
import { toolsUse } from "../services.js";
import type { ExclusiveSession } from "../steps/step.js";
import { noticeOfNotes } from "../steps/warnings.js";
import { checkIsAtRest, checkTextSize, requireAdmin } from "./checks.js";
import { afterCutOffCommand, asCommand } from "./command.js";

const SHOWN_CHARACTERS = 8000;
const NO_CHECKPOINT = "The disk was full, so no checkpoint was taken before this command. A rewind may not undo it.";

async function runLogged(
  engine: Engine,
  session: ExclusiveSession,
  request: Exec,
  signal: AbortSignal,
): Promise<CommandResult & { seq: number }> {
  const { timeoutMs = engine.settings.shellTimeoutMs, quiet, pristine, emptyHome, host } = request;
  const before = await checkpointOutsideChanges(engine, session, "run").catch((error: unknown): SessionEvent[] => {
    // The command may be what frees the disk.
    if (!isDiskFull(error)) throw error;
    session.resources.wakeNotes.push(NO_CHECKPOINT);
    return [];
  });
  const woke = session.resources.wakeNotes.splice(0).map(engine.mask);
  await session.commit({ events: [...before, ...noticeOfNotes(woke)] });
  const workspace = await session.resources.workspace();
  const result = await withProgress(engine, session.id, null, (onOutput) =>
    workspace.run(request.command, { timeoutMs, signal, pristine, emptyHome, host, onOutput }),
  );
  const { checkpoint, events } = await checkpointAfterStep(session);
  const stored = await storeOutput(engine, [result.output, ...result.notes].join("\n"), SHOWN_CHARACTERS);
  const finished = { command: request.command, exitCode: result.exitCode, ...stored, quiet, checkpoint };
  const [entry] = await session.commit({ events: [{ type: "exec_finished", ...finished }, ...events] });
  const output = await maskLong(result.output, engine.mask);
  const notes = [...woke, ...result.notes.map(engine.mask)];
  return { ...result, output, notes, seq: entry?.seq ?? session.header.head };
}

export function checkHasShell(engine: Engine, header: Header): void {
  if (header.agent !== undefined && !toolsUse(engine, header, "commands"))
    requireAdmin(header.owner, "run a command in the session of an agent that has no shell");
}

export async function exec(
  engine: Engine,
  header: Header,
  request: Exec,
  signal?: AbortSignal,
): Promise<CommandResult & { seq: number }> {
  const check = (current: Header): void => checkIsAtRest(current, "run a command");
  checkHasShell(engine, header);
  checkTextSize(engine, "The command", request.command);
  if (request.host) requireAdmin(header.owner, "run a command outside the sandbox");
  check(await afterCutOffCommand(engine, header));
  return asCommand(engine, header.id, { command: request.command }, check, (session) => {
    const stop = AbortSignal.any([session.signal, ...(signal ? [signal] : [])]);
    return runLogged(engine, session, request, stop);
  });
}
