import { createHash } from "node:crypto";
import { realpath } from "node:fs/promises";
import type { Apply, Compare } from "../../api/requests.js";
import type { Applied } from "../../api/views.js";
import type { Diff, Job, ShellView } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { parentOf } from "../../session/family.js";
import { Checkpoint } from "../../session/format/checkpoint.js";
import type { Header } from "../../session/format/state.js";
import { statusOf } from "../../session/policy/status.js";
import type { Listed } from "../../store/store.js";
import type { Engine } from "../engine/engine.js";
import { checkpointAt, checkpointNow, checkpointOutsideChanges } from "../resources/checkpoints.js";
import { sessionFilesOf } from "../resources/session-resources.js";
import { requireAdmin, stillAtWork } from "./checks.js";
import { findSession } from "./find.js";
import { stateAt } from "./state-at.js";

// Looking at a session's files, shell and jobs, and bringing a fork's changes back.

const NO_CHANGES: Diff = { files: [], patch: "", truncated: false };

/** Records of what a session last merged into a directory, from which its next apply there goes on. */
const APPLIED = "applied";

/** No entry need name these, so `gc` asks for them. */
export async function appliedCheckpoints({ store }: Engine): Promise<Checkpoint[]> {
  return (await store.records.list(APPLIED)).flatMap(({ value }) => Checkpoint.safeParse(value).data ?? []);
}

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

/** `parent` is the session whose directory it is, by which an earlier apply is found after a move. */
async function mergeInto(engine: Engine, header: Header, given: string, parent?: string): Promise<Applied> {
  const directory = await realpath(given).catch(() => {
    throw new PerdureError("invalid", `${given} does not exist. Name the directory to change with --to.`);
  });
  const changed = header.origin && (await checkpointNow(engine, header));
  if (!changed) return { directory, files: [] };
  const { records } = engine.store;
  const key = `${header.id} ${parent ?? createHash("sha256").update(directory).digest("hex")}`;
  const earlier = Checkpoint.safeParse((await records.get(APPLIED, key))?.value).data;
  const { files, conflicts } = await engine.workspaces.apply(header.origin, changed, directory, earlier);
  if (conflicts.length > 0)
    throw new PerdureError("conflict", `Nothing was changed, because these files conflict: ${conflicts.join(", ")}`);
  await records.put(APPLIED, key, changed, { session: header.id });
  return { directory, files };
}

export async function apply(engine: Engine, header: Header, { to }: Apply): Promise<Applied> {
  if (statusOf(header) === "running") throw stillAtWork("apply its changes");
  if (to !== undefined) {
    requireAdmin(header.owner, "name a directory");
    return mergeInto(engine, header, to);
  }
  const parentId = header.parent?.id ?? parentOf(header);
  const parent = parentId === undefined ? undefined : (await engine.store.get(parentId))?.header;
  if (!parent) {
    const why = parentId === undefined ? "This session is no fork" : "This fork's parent was deleted";
    throw new PerdureError("invalid", `${why}, so name the directory to change with --to.`);
  }
  if (statusOf(parent) === "running")
    throw new PerdureError("conflict", "The parent session is running. Apply when it is idle.");
  if (parent.workspace.kind === "directory") return mergeInto(engine, header, parent.workspace.path, parent.id);
  // Managed files follow their checkpoint from machine to machine, so the change must be in one.
  return engine.scheduler.hold(parent.id, async (held) => {
    const applied = await mergeInto(engine, header, (await held.resources.workspace()).root, parent.id);
    await held.commit({ events: await checkpointOutsideChanges(engine, held, "hand_edits") });
    return applied;
  });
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
