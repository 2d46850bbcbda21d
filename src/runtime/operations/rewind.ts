import { sep } from "node:path";
import type { Rewind } from "../../api/requests.js";
import type { Rewound } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { type RewindTarget, rewound } from "../../session/fold/rebase.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { Header } from "../../session/format/state.js";
import { statusOf } from "../../session/policy/status.js";
import type { Listed } from "../../store/store.js";
import type { Engine } from "../engine/engine.js";
import { checkpointAt, isSameCheckpoint } from "../resources/checkpoints.js";
import type { ExclusiveSession } from "../steps/step.js";
import { isAtWork, stillAtWork } from "./checks.js";
import { endWaitingRun } from "./control.js";
import { asCommand } from "./exec.js";
import { everyHeader } from "./find.js";
import { stateAt, stateOf } from "./state-at.js";
import { currentView } from "./view.js";

type Report = Rewound["rewind"];

async function checkNobodyElseIsThere(engine: Engine, header: Header): Promise<void> {
  const directory = engine.workspaces.pathOf(header.workspace) + sep;
  for await (const other of everyHeader(engine, { scope: "all", having: "work" })) {
    if (other.id === header.id || other.workspace.kind !== header.workspace.kind) continue;
    const theirs = engine.workspaces.pathOf(other.workspace) + sep;
    if (!theirs.startsWith(directory) && !directory.startsWith(theirs)) continue;
    const name = other.name ?? other.id;
    if (statusOf(other) === "running")
      throw new PerdureError("conflict", `${name} is running in the same directory. Wait for it, or cancel it.`);
    // The task of a session that nobody holds has died.
    if (other.tasks.length > 0 && (await engine.store.get(other.id))?.held)
      throw new PerdureError("conflict", `${name} has a task running in the same directory. Wait for it, or stop it.`);
  }
}

/** A task that went on would write into the restored files. */
async function stopTasks(session: ExclusiveSession): Promise<string[]> {
  const { tasks } = session.header;
  if (tasks.length === 0) return [];
  const { jobs } = await session.resources.workspace();
  for (const { name, kind } of session.resources.runningJobs()) if (kind === "task") await jobs.stop(name);
  await session.commit({ events: tasks.map((name) => ({ type: "task_ended", name })) });
  return [`Background tasks were stopped: ${tasks.join(", ")}.`];
}

async function rewindWithFiles(
  engine: Engine,
  session: ExclusiveSession,
  target: RewindTarget & { checkpoint: Checkpoint },
): Promise<Report> {
  const { head } = session.header;
  return asCommand(session, `perdure rewind ${target.state.header.head}`, "rewind", async () => {
    const stopped = await stopTasks(session);
    const workspace = await session.resources.workspace();
    const { checkpoint, notes: skipped } = await workspace.checkpoint();
    const edited = !isSameCheckpoint(checkpoint, session.header.checkpoint);
    const [saved] = await session.commit({
      events: edited ? [{ type: "checkpoint", checkpoint, reason: "hand_edits" }] : [],
    });
    const notes = (await workspace.restore(target.checkpoint)).map(engine.mask);
    await session.commit({ events: (current) => [rewound(current, target, engine.now())] });
    // They were about the state that has just been replaced.
    session.resources.wakeNotes.length = 0;
    if (notes.length > 0)
      await session.commit({ events: [{ type: "notice", audience: "model", text: notes.join("\n") }] });
    return { undo: saved?.seq ?? head, handEdits: saved?.seq ?? null, notes: [...stopped, ...skipped, ...notes] };
  });
}

async function rewindWithoutFiles(
  engine: Engine,
  session: string,
  target: Omit<RewindTarget, "checkpoint">,
): Promise<Report> {
  const [entry] = await engine.log.appendOnHeader(session, async (header) => {
    if (isAtWork(header)) throw stillAtWork("rewind");
    return [rewound(await stateOf(engine, header), { ...target, checkpoint: header.checkpoint }, engine.now())];
  });
  return { undo: (entry?.seq ?? 0) - 1, handEdits: null, notes: [] };
}

export async function rewind(
  engine: Engine,
  { header, held }: Listed,
  { to, scope = "all" }: Rewind,
): Promise<Rewound> {
  const { id } = header;
  const state = await stateAt(engine, header, to);
  const checkpoint = scope === "conversation" ? null : await checkpointAt(engine, header, state);
  if (checkpoint) await checkNobodyElseIsThere(engine, header);
  await endWaitingRun(engine, header, "rewind");
  const report = checkpoint
    ? await engine.scheduler.hold(id, (session) => rewindWithFiles(engine, session, { scope, state, checkpoint }))
    : await rewindWithoutFiles(engine, id, { scope, state });
  const awake = engine.scheduler.held(id);
  if (!held && awake && !isAtWork(awake.header)) await engine.scheduler.sleep(id, "when_idle");
  return { ...(await currentView(engine, id)), rewind: report };
}
