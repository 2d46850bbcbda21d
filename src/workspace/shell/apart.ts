import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { CommandResult } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { SandboxManager, type SandboxManagerOptions } from "../sandbox/manager.js";
import { removeTree } from "../session-folder.js";
import { removeAll } from "../snapshots/durable.js";
import type { RunOptions } from "../workspace.js";
import { LEFT_BEHIND, Shell } from "./shell.js";
import type { ShellState } from "./state.js";

const ENDED = "A process that the command left in the background was ended.";
/** The exit code does not tell: a pipe hides it, and most failures have other causes. */
const HINDERED =
  /read-only file system|EROFS|network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED|resolve host|name resolution|connection refused/i;

/** Runs one command in a sandbox of its own, which ends with it. Its shell state is not kept. */
export async function runApart(
  place: SandboxManagerOptions,
  state: ShellState,
  command: string,
  { timeoutMs, signal, onOutput }: RunOptions,
): Promise<CommandResult> {
  const controls = join(place.controls, `apart-${randomUUID()}`);
  const manager = new SandboxManager({ ...place, controls });
  try {
    const shell = new Shell(state, manager, place.layout.visibleRoot, place.settings.limits.outputBytes);
    const result = await shell.run(command, { timeoutMs, signal, onOutput });
    return { ...result, notes: result.notes.map((note) => (note === LEFT_BEHIND ? ENDED : note)) };
  } finally {
    await manager.close();
    await removeAll(controls);
  }
}

/** It has no network, since a request can change things too. */
export async function runReadOnly(
  place: SandboxManagerOptions,
  state: ShellState,
  command: string,
  options: RunOptions,
): Promise<CommandResult> {
  if (!place.choice.sandbox.confines)
    throw new PerdureError("forbidden", "Nothing ran: only a real sandbox can keep a command from changing files.");
  const settings = { ...place.settings, network: false };
  const result = await runApart({ ...place, settings, frozen: true }, state, command, options);
  const note = "This command could write only to $TMPDIR, and had no network.";
  return HINDERED.test(result.output) ? { ...result, notes: [...result.notes, note] } : result;
}

export async function runWithEmptyHome(
  place: SandboxManagerOptions,
  state: ShellState,
  command: string,
  options: RunOptions,
): Promise<CommandResult> {
  const folder = join(place.controls, `home-${randomUUID()}`);
  const home = { folder, shared: false, privatePaths: [] };
  return runApart({ ...place, home }, state, command, options).finally(() => removeTree(folder));
}
