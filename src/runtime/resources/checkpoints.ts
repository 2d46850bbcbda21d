import type { Diff } from "../../api/workspace-views.js";
import { messageOf, PerdureError } from "../../base/errors.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { EventOf, SessionEvent } from "../../session/format/events.js";
import type { Header, State } from "../../session/format/state.js";
import type { TakeOptions } from "../../workspace/snapshots/snapshots.js";
import { boundElsewhere } from "../cluster/bound.js";
import type { Engine } from "../engine/engine.js";
import type { HeldSession } from "../engine/leased-session.js";
import { placeOf, usesWorkspace } from "./session-resources.js";

export function isSameCheckpoint(a: Checkpoint, b: Checkpoint | null): boolean {
  return a.files === b?.files && a.shell === b.shell && a.git?.head === b.git?.head && a.git?.branch === b.git?.branch;
}

function notices(notes: readonly string[]): SessionEvent[] {
  return notes.length > 0 ? [{ type: "notice", audience: "both", text: notes.join("\n") }] : [];
}

/** The checkpoint for a step's result. A step that has happened is recorded even when no snapshot can be taken. */
export async function checkpointAfterStep(
  held: HeldSession,
  options?: TakeOptions,
): Promise<{ checkpoint?: Checkpoint; events: SessionEvent[] }> {
  try {
    const { checkpoint, notes } = await (await held.resources.workspace()).checkpoint(options);
    held.checkpointed = true;
    return { checkpoint, events: notices(notes) };
  } catch (error) {
    held.checkpointed = false;
    return { events: notices([held.engine.mask(`No checkpoint was taken after this step: ${messageOf(error)}`)]) };
  }
}

/** For a report that must be made whatever became of the snapshots. A string says why there is no list. */
export async function changesBetween(
  engine: Engine,
  from: Checkpoint | null,
  to: Checkpoint,
): Promise<Diff["files"] | string> {
  try {
    return (await engine.workspaces.diff(from, to)).files;
  } catch (error) {
    return engine.mask(`The changed files could not be listed: ${messageOf(error)}`);
  }
}

/** Where the files as they are now have stood since: the run's start, unless one of its steps has a checkpoint. */
async function unchangedSince({ engine, header }: HeldSession): Promise<number | undefined> {
  if (!header.run) return undefined;
  const steps = await engine.store.read(header.id, { after: header.run.id, types: ["call_finished", "checkpoint"] });
  return steps.some((entry) => "checkpoint" in entry && entry.checkpoint) ? undefined : header.run.id;
}

/** Records changes that no step made, such as a person's edits. Empty when there are none. */
export async function checkpointOutsideChanges(
  held: HeldSession,
  reason: EventOf<"checkpoint">["reason"],
): Promise<SessionEvent[]> {
  const { checkpoint, notes } = await (await held.resources.workspace()).checkpoint();
  held.checkpointed = true;
  if (isSameCheckpoint(checkpoint, held.header.checkpoint)) return notices(notes);
  const since = reason === "run" ? await unchangedSince(held) : undefined;
  return [{ type: "checkpoint", checkpoint, reason, since }, ...notices(notes)];
}

/**
 * The files and shell at a past state. A run takes its first snapshot only when it is about to change something, and
 * that one stands for the run's earlier entries too. Null when the session has never taken one.
 */
export async function checkpointAt(engine: Engine, current: Header, { header }: State): Promise<Checkpoint | null> {
  const range = { after: header.head, limit: 1, types: ["checkpoint", "run_ended", "forked"] } as const;
  const [next] = header.run ? await engine.store.read(current.id, range) : [];
  if (next?.type === "checkpoint" && next.since !== undefined && next.since <= header.head) return next.checkpoint;
  if (header.checkpoint) return header.checkpoint;
  const [first] = current.origin
    ? await engine.store.read(current.id, { ...range, types: ["checkpoint", "forked"] })
    : [];
  return (first && "checkpoint" in first && first.checkpoint) || current.origin;
}

/** The files as they are now, waking nothing. When they are gone, the last checkpoint stands for them. */
export async function checkpointNow(engine: Engine, header: Header): Promise<Checkpoint | null> {
  if (!usesWorkspace(header)) return null;
  if (boundElsewhere(engine, header) !== undefined) return header.checkpoint;
  try {
    const { checkpoint } = await engine.workspaces.capture(placeOf(header));
    return checkpoint.files === null ? header.checkpoint : checkpoint;
  } catch (error) {
    if (error instanceof PerdureError && error.code === "not_found") return header.checkpoint;
    throw error;
  }
}
