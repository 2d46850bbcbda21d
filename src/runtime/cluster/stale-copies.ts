import { ignoring } from "../../base/errors.js";
import type { Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { sessionFilesOf } from "../resources/session-resources.js";

/** With a run or a task under way, a sub-agent may be using the session's files. */
async function hasMovedOn({ workspaces }: Engine, header: Header): Promise<boolean> {
  const { id, workspace, run, exec, tasks } = header;
  const isOwn = workspace.kind === "managed" && workspace.name === id;
  return isOwn && !run && exec === undefined && tasks.length === 0 && workspaces.isBehind(sessionFilesOf(header));
}

async function freeIfStale(engine: Engine, id: string): Promise<number> {
  const listed = await engine.store.get(id);
  if (!listed || listed.held || !(await hasMovedOn(engine, listed.header))) return 0;
  // Under the lease, so that no process here fills the directory meanwhile.
  const bytes = await engine.scheduler.hold(id, async ({ header }) =>
    (await hasMovedOn(engine, header)) ? engine.workspaces.dropCopy(id) : 0,
  );
  await engine.scheduler.sleep(id, "when_idle");
  return bytes;
}

/** Frees this node's copies of sleeping sessions whose files another node has changed since. Returns the bytes freed. */
export async function freeStaleCopies(engine: Engine): Promise<number> {
  let bytes = 0;
  for (const id of await engine.workspaces.copies()) {
    if (engine.scheduler.closed) break;
    bytes += (await freeIfStale(engine, id).catch(ignoring("conflict", "not_found"))) ?? 0;
  }
  return bytes;
}
