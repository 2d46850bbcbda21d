import { realpath } from "node:fs/promises";
import type { Apply } from "../../api/requests.js";
import type { Applied } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { parentOf } from "../../session/family.js";
import { Checkpoint } from "../../session/format/checkpoint.js";
import type { Header, PlanOf } from "../../session/format/state.js";
import { statusOf } from "../../session/policy/status.js";
import type { Engine } from "../engine/engine.js";
import { checkpointNow, checkpointOutsideChanges } from "../resources/checkpoints.js";
import { APPLIED, merge } from "../steps/merge.js";
import type { ExclusiveSession } from "../steps/step.js";
import { requireAdmin, stillAtWork } from "./checks.js";
import { afterCutOffCommand, asCommand, sleepIfAtRest } from "./command.js";

type Plan = PlanOf<"apply">;

/** An apply from before these were logged left only its record, so `gc` asks for them. */
export async function appliedCheckpoints({ store }: Engine): Promise<Checkpoint[]> {
  return (await store.records.list(APPLIED)).flatMap(({ value }) => Checkpoint.safeParse(value).data ?? []);
}

function checkFork(fork: Header): void {
  if (statusOf(fork) === "running") throw stillAtWork("apply its changes");
}

function checkParent(parent: Header): void {
  if (statusOf(parent) === "running")
    throw new PerdureError("conflict", "The parent session is running. Apply when it is idle.");
}

function existing(directory: string): Promise<string> {
  return realpath(directory).catch(() => {
    throw new PerdureError("invalid", `${directory} does not exist. Name the directory to change with --to.`);
  });
}

async function parentAtRest(engine: Engine, fork: Header): Promise<Header> {
  const id = fork.parent?.id ?? parentOf(fork);
  const found = id === undefined ? undefined : (await engine.store.get(id))?.header;
  if (!found) {
    const why = id === undefined ? "This session is no fork" : "This fork's parent was deleted";
    throw new PerdureError("invalid", `${why}, so name the directory to change with --to.`);
  }
  if (found.workspace.kind === "directory") await existing(found.workspace.path);
  const parent = await afterCutOffCommand(engine, found);
  checkParent(parent);
  return parent;
}

async function planAndMerge(engine: Engine, session: ExclusiveSession, given: Plan, tip: number): Promise<Applied> {
  const edits = given.directory ? [] : await checkpointOutsideChanges(engine, session, "hand_edits");
  const saved = (await session.commit({ events: edits })).find(({ type }) => type === "checkpoint");
  const plan = given.directory ? given : { ...given, undo: saved?.seq ?? tip };
  await session.commit({ events: [{ type: "operation_planned", plan }] });
  const { commit, applied } = await merge(engine, session, plan);
  await session.commit(commit);
  return applied;
}

/** It is logged in the parent, whose files it changes. With `to`, there is only the fork's log. */
export async function apply(engine: Engine, found: Header, { to }: Apply): Promise<Applied> {
  const fork = await afterCutOffCommand(engine, found);
  checkFork(fork);
  if (to !== undefined) requireAdmin(fork.owner, "name a directory");
  const directory = to === undefined ? undefined : await existing(to);
  const { id, workspace } = directory ? fork : await parentAtRest(engine, fork);
  const changed = fork.origin && (await checkpointNow(engine, fork));
  if (!changed) return { directory: directory ?? engine.workspaces.pathOf(workspace), files: [] };
  const plan: Plan = { kind: "apply", fork: fork.id, changed, directory, node: directory && engine.peers?.node };
  const started = { command: `perdure apply ${fork.name ?? fork.id}`, operation: true };
  const wasHeld = engine.scheduler.held(id) !== undefined;
  const applied = await engine.scheduler.hold(id, (session) => {
    const tip = session.header.head;
    return asCommand(session, started, directory ? checkFork : checkParent, () =>
      planAndMerge(engine, session, plan, tip),
    );
  });
  if (!wasHeld) await sleepIfAtRest(engine, id);
  return applied;
}
