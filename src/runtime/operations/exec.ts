import type { Exec } from "../../api/requests.js";
import type { CommandResult } from "../../api/workspace-views.js";
import { messageOf } from "../../base/errors.js";
import type { Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import type { HeldSession } from "../engine/leased-session.js";
import { storeOutput } from "../log/contents.js";
import { checkpointAfterStep, checkpointOutsideChanges } from "../resources/checkpoints.js";
import { checkTextSize, isAtWork, stillAtWork } from "./checks.js";

const SHOWN_CHARACTERS = 8000;

/**
 * Does `work` outside any run. Input that comes meanwhile is queued, and a crash is reported under `command`.
 * `work` must append the entry that ends it.
 */
export async function asCommand<T>(
  held: HeldSession,
  command: string,
  what: string,
  work: () => Promise<T>,
): Promise<T> {
  do {
    if (isAtWork(held.header)) throw stillAtWork(what);
  } while ((await held.append([{ type: "exec_started", command }], { ifHead: held.header.head })).length === 0);
  try {
    return await work();
  } catch (error) {
    const output = held.engine.mask(messageOf(error));
    await held.append([{ type: "exec_finished", command, exitCode: null, output, quiet: true }]);
    throw error;
  }
}

async function runLogged(
  held: HeldSession,
  request: Exec,
  signal: AbortSignal,
): Promise<CommandResult & { seq: number }> {
  const { engine } = held;
  const { timeoutMs = engine.settings.shellTimeoutMs, quiet, pristine } = request;
  const before = await checkpointOutsideChanges(held, "run");
  const woke = held.resources.wakeNotes.splice(0).map(engine.mask);
  if (woke.length > 0) before.push({ type: "notice", audience: "both", text: woke.join("\n") });
  if (before.length > 0) await held.append(before);
  const result = await (await held.resources.workspace()).run(request.command, { timeoutMs, signal, pristine });
  const { checkpoint, events } = await checkpointAfterStep(held);
  const stored = await storeOutput(engine, [result.output, ...result.notes].join("\n"), SHOWN_CHARACTERS);
  const finished = { command: engine.mask(request.command), exitCode: result.exitCode, ...stored, quiet, checkpoint };
  const [entry] = await held.append([{ type: "exec_finished", ...finished }, ...events]);
  const notes = [...woke, ...result.notes.map(engine.mask)];
  return { ...result, output: engine.mask(result.output), notes, seq: entry?.seq ?? held.header.head };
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
  return engine.scheduler.hold(header.id, (held) => {
    const stop = AbortSignal.any([held.beginStep(), ...(signal ? [signal] : [])]);
    return asCommand(held, engine.mask(request.command), what, () => runLogged(held, request, stop));
  });
}
