import { realpath } from "node:fs/promises";
import type { ApplyPreview } from "../../api/comparison.js";
import type { Apply, PreviewApply } from "../../api/requests.js";
import type { Applied } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { parentOf } from "../../session/family.js";
import { Checkpoint } from "../../session/format/checkpoint.js";
import type { Header, PlanOf } from "../../session/format/state.js";
import { statusOf } from "../../session/policy/status.js";
import type { Engine } from "../engine/engine.js";
import { checkpointNow, checkpointOutsideChanges } from "../resources/checkpoints.js";
import { APPLIED, earlierApply, merge } from "../steps/merge.js";
import type { ExclusiveSession } from "../steps/step.js";
import { requireAdmin, stillAtWork } from "./checks.js";
import { afterCutOffCommand, asCommand, sleepIfAtRest } from "./command.js";
import { checkNotStale, directoryOf, NO_CHANGES, stampOf } from "./preview.js";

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

interface Sides {
  fork: Header;
  /** The session whose log records the apply: the parent, or with `directory` the fork. */
  target: Header;
  directory: string | undefined;
  changed: Checkpoint | null;
}

async function sidesOf(engine: Engine, found: Header, to: string | undefined): Promise<Sides> {
  const fork = await afterCutOffCommand(engine, found);
  checkFork(fork);
  if (to !== undefined) requireAdmin(fork.owner, "name a directory");
  const directory = to === undefined ? undefined : await existing(to);
  const target = directory ? fork : await parentAtRest(engine, fork);
  return { fork, target, directory, changed: fork.origin && (await checkpointNow(engine, fork)) };
}

async function previewOf(engine: Engine, sides: Sides, path?: string): Promise<ApplyPreview> {
  const { fork, target, changed } = sides;
  if (!changed) {
    const directory = sides.directory ?? engine.workspaces.pathOf(target.workspace);
    return { ...NO_CHANGES, stamp: stampOf(directory), directory, conflicts: [] };
  }
  // A parent that is itself an unused fork has no files to merge into until it wakes.
  const directory =
    sides.directory ??
    (await directoryOf(engine, target)) ??
    (await engine.scheduler.hold(target.id, async ({ resources }) => (await resources.workspace()).root));
  const { earlier } = await earlierApply(engine, fork.id, target.id, sides.directory);
  const from = { snapshot: changed, directory: await directoryOf(engine, fork) };
  const planned = await engine.workspaces.previewApply(fork.origin, from, { directory, earlier }, { path });
  return { ...planned, directory, stamp: stampOf(directory, planned.stamp) };
}

export async function previewApply(engine: Engine, fork: Header, { to, path }: PreviewApply): Promise<ApplyPreview> {
  return previewOf(engine, await sidesOf(engine, fork, to), path);
}

/** It is logged in the parent, whose files it changes. With `to`, there is only the fork's log. */
export async function apply(engine: Engine, found: Header, { to, expect }: Apply): Promise<Applied> {
  const sides = await sidesOf(engine, found, to);
  const { fork, directory, changed } = sides;
  const { id, workspace } = sides.target;
  if (expect !== undefined) checkNotStale(expect, await previewOf(engine, sides), "apply");
  if (!changed) return { directory: directory ?? engine.workspaces.pathOf(workspace), files: [] };
  const plan: Plan = { kind: "apply", fork: fork.id, changed, directory, node: directory && engine.peers?.node };
  const started = { command: `perdure apply ${fork.name ?? fork.id}`, operation: true };
  const wasHeld = engine.scheduler.held(id) !== undefined;
  const applied = await asCommand(engine, id, started, directory ? checkFork : checkParent, (session, tip) =>
    planAndMerge(engine, session, plan, tip),
  );
  if (!wasHeld) await sleepIfAtRest(engine, id);
  return applied;
}
