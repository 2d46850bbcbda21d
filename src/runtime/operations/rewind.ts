import { sep } from "node:path";
import type { Rewind } from "../../api/requests.js";
import type { Rewound } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { type RewindTarget, rewound } from "../../session/fold/rebase.js";
import type { EntryType } from "../../session/format/events.js";
import type { Header, PlanOf } from "../../session/format/state.js";
import { statusOf } from "../../session/policy/status.js";
import type { Listed } from "../../store/store.js";
import type { Engine } from "../engine/engine.js";
import { checkpointAt, isSameCheckpoint } from "../resources/checkpoints.js";
import { restore } from "../steps/restore.js";
import type { ExclusiveSession } from "../steps/step.js";
import { checkIsAtRest } from "./checks.js";
import { afterCutOffCommand, asCommand, sleepIfAtRest } from "./command.js";
import { endWaitingRun } from "./control.js";
import { everyHeader } from "./find.js";
import { checkNotStale, previewRewind } from "./preview.js";
import { stateAt, stateOf } from "./state-at.js";
import { currentView } from "./view.js";

type Report = Rewound["rewind"];
type Plan = PlanOf<"rewind">;
type Target = Pick<Plan, "to" | "scope">;

async function checkNobodyElseIsThere(engine: Engine, header: Header): Promise<void> {
  const directory = engine.workspaces.pathOf(header.workspace) + sep;
  for await (const other of everyHeader(engine, { scope: "all", having: "work" })) {
    if (other.id === header.id || other.workspace.kind !== header.workspace.kind) continue;
    const theirs = engine.workspaces.pathOf(other.workspace) + sep;
    if (!theirs.startsWith(directory) && !directory.startsWith(theirs)) continue;
    const name = other.name ?? other.id;
    if (statusOf(await afterCutOffCommand(engine, other)) === "running")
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

/** After one of these, a rewind is no repeat of the one before. */
const MOVES_ON: readonly EntryType[] = ["input", "said", "cleared", "forked", "exec_started"];
const MOST_TRIES_READ = 100;

/**
 * The plan of the try that this rewind repeats: one to the same place that failed or was cut off, or after which
 * nothing changed, as when the process died just before it could answer.
 */
async function earlierTry(engine: Engine, session: string, wanted: Target, edited: boolean): Promise<Plan | undefined> {
  const types = [...MOVES_ON, "operation_planned", "operation_resumed", "rewound", "checkpoint"] as const;
  const since = new Set<EntryType>();
  for (const entry of await engine.store.read(session, { newestFirst: true, limit: MOST_TRIES_READ, types })) {
    if (entry.type === "exec_started" && entry.operation) continue;
    if (MOVES_ON.includes(entry.type) || (entry.type === "rewound" && entry.scope === "conversation")) break;
    since.add(entry.type);
    if (entry.type !== "operation_planned") continue;
    const { plan } = entry;
    if (plan.kind !== "rewind" || plan.to !== wanted.to || plan.scope !== wanted.scope) break;
    const wasCutOff = !since.has("rewound") || since.has("operation_resumed");
    return wasCutOff || !(edited || since.has("checkpoint")) ? plan : undefined;
  }
  return undefined;
}

/** `tip` is the last entry before the rewind. */
async function rewindWithFiles(
  engine: Engine,
  session: ExclusiveSession,
  target: Target,
  tip: number,
): Promise<Report> {
  const stopped = await stopTasks(session);
  const { checkpoint, notes: skipped } = await (await session.resources.workspace()).checkpoint();
  const edited = !isSameCheckpoint(checkpoint, session.header.checkpoint);
  const [saved] = await session.commit({
    events: edited ? [{ type: "checkpoint", checkpoint, reason: "hand_edits" }] : [],
  });
  const earlier = await earlierTry(engine, session.id, target, edited);
  const plan = earlier ?? { kind: "rewind", ...target, undo: saved?.seq ?? tip, handEdits: saved?.seq ?? null };
  const later = earlier ? await editsSince(engine, session.id, earlier) : [];
  await session.commit({ events: [{ type: "operation_planned", plan }] });
  const { commit, notes } = await restore(engine, session, plan);
  await session.commit(commit);
  return { undo: plan.undo, handEdits: plan.handEdits, notes: [...stopped, ...skipped, ...later, ...notes] };
}

/** The undo point of a repeat is from before these, so they are named. */
async function editsSince(engine: Engine, session: string, { undo }: Plan): Promise<string[]> {
  const saved = await engine.store.read(session, { after: undo, types: ["checkpoint"] });
  return saved.map(({ seq }) => `What changed after the first try is saved in entry ${seq}.`);
}

async function rewindWithoutFiles(
  engine: Engine,
  session: string,
  target: Omit<RewindTarget, "checkpoint">,
): Promise<Report> {
  const [entry] = await engine.log.appendOnHeader(session, async (header) => {
    checkIsAtRest(header, "rewind");
    return [rewound(await stateOf(engine, header), { ...target, checkpoint: header.checkpoint }, engine.now())];
  });
  return { undo: (entry?.seq ?? 0) - 1, handEdits: null, notes: [] };
}

export async function rewind(
  engine: Engine,
  { header: found, held }: Listed,
  { to, scope = "all", expect }: Rewind,
): Promise<Rewound> {
  const header = await afterCutOffCommand(engine, found);
  const { id } = header;
  const state = await stateAt(engine, header, to);
  const checkpoint = scope === "conversation" ? null : await checkpointAt(engine, header, state);
  if (checkpoint) await checkNobodyElseIsThere(engine, header);
  if (expect !== undefined)
    checkNotStale(expect, await engine.gcHold.during(() => previewRewind(engine, header, { to, scope })), "rewind");
  await endWaitingRun(engine, header, "rewind");
  const started = { command: `perdure rewind ${to}`, operation: true };
  const check = (current: Header): void => checkIsAtRest(current, "rewind");
  const report = checkpoint
    ? await asCommand(engine, id, started, check, (session, tip) =>
        rewindWithFiles(engine, session, { to, scope }, tip),
      )
    : await rewindWithoutFiles(engine, id, { scope, state });
  if (!held) await sleepIfAtRest(engine, id);
  return { ...(await currentView(engine, id)), rewind: report };
}
