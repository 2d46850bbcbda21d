import type { Compare } from "../../api/requests.js";
import type { Diff, Job, ShellView } from "../../api/workspace-views.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { Header } from "../../session/format/state.js";
import type { Listed } from "../../store/store.js";
import type { Engine } from "../engine/engine.js";
import { checkpointAt, checkpointNow } from "../resources/checkpoints.js";
import { sessionFilesOf } from "../resources/session-resources.js";
import { findSession } from "./find.js";
import { stateAt } from "./state-at.js";

// Looking at a session's files, shell and jobs.

const NO_CHANGES: Diff = { files: [], patch: "", truncated: false };

async function checkpointOfEntry(engine: Engine, header: Header, seq: number): Promise<Checkpoint | null> {
  return checkpointAt(engine, header, await stateAt(engine, header, seq));
}

export async function diff(engine: Engine, header: Header, request: Compare): Promise<Diff> {
  const { workspaces } = engine;
  if (request.with !== undefined) {
    const other = await findSession(engine, header.owner, request.with);
    return workspaces.diff(await checkpointNow(engine, header), await checkpointNow(engine, other.header));
  }
  const then = request.to === undefined ? header.origin : await checkpointOfEntry(engine, header, request.to);
  if (!then) return NO_CHANGES;
  const now = await checkpointNow(engine, header);
  return request.to === undefined ? workspaces.diff(then, now) : workspaces.diff(now, then);
}

export async function shellAt(engine: Engine, header: Header, at: number | undefined): Promise<ShellView> {
  const checkpoint = at === undefined ? header.checkpoint : await checkpointOfEntry(engine, header, at);
  return engine.workspaces.shellOf({ ...sessionFilesOf(header), checkpoint });
}

/** Only the process that holds a session sees its processes. Any other goes by the checkpoint. */
export async function jobsOf(engine: Engine, { header, held }: Listed): Promise<Job[]> {
  const here = engine.scheduler.held(header.id);
  if (here?.resources.opened) return here.resources.opened.jobs.list();
  const { services } = await engine.workspaces.shellOf(sessionFilesOf(header));
  const status = held && !here ? "running" : "stopped";
  return [
    ...services.map(({ name, command }): Job => ({ name, command, kind: "service", status, exitCode: null })),
    ...header.tasks.map((name): Job => ({ name, command: "", kind: "task", status, exitCode: null })),
  ];
}
