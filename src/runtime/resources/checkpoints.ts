import type { Diff } from "../../api/workspace-views.js";
import { ignoring, messageOf } from "../../base/errors.js";
import { pause } from "../../base/wait.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { EventOf, SessionEvent } from "../../session/format/events.js";
import type { Header, State } from "../../session/format/state.js";
import { StoreAway } from "../../store/errors.js";
import type { TakeOptions } from "../../workspace/snapshots/snapshots.js";
import { boundElsewhere } from "../cluster/bound.js";
import type { Uses } from "../services.js";
import type { SessionView } from "../steps/step.js";
import { noticeOfNotes } from "../steps/warnings.js";
import { sessionFilesOf, usesWorkspace } from "./session-resources.js";

export function isSameCheckpoint(a: Checkpoint, b: Checkpoint | null): boolean {
  return a.files === b?.files && a.shell === b.shell && a.git?.head === b.git?.head && a.git?.branch === b.git?.branch;
}

const RETRY_MS = 100;

/**
 * Work that has happened is recorded even when no snapshot can be taken, and `without` then says why. But it waits for a
 * database that is away: its append would too, and another node would then go on without its files.
 */
export async function savedIfPossible<T>(
  signal: AbortSignal,
  save: () => Promise<T>,
  without: (reason: string) => T,
): Promise<T> {
  for (;;) {
    try {
      return await save();
    } catch (error) {
      if (!(error instanceof StoreAway)) return without(messageOf(error));
      await pause(RETRY_MS, signal);
      if (signal.aborted) throw error;
    }
  }
}

export function checkpointAfterStep(
  { resources, signal }: SessionView,
  options?: TakeOptions,
): Promise<{ checkpoint?: Checkpoint; events: SessionEvent[] }> {
  async function save(): ReturnType<typeof checkpointAfterStep> {
    resources.checkpointed = false;
    const { checkpoint, notes } = await (await resources.workspace()).checkpoint(options);
    resources.checkpointed = true;
    return { checkpoint, events: noticeOfNotes(notes) };
  }
  return savedIfPossible(signal, save, (reason) => ({
    events: noticeOfNotes([`No checkpoint was taken after this step: ${reason}`]),
  }));
}

/** For a report that must be made whatever became of the snapshots. A string says why there is no list. */
export async function changesBetween(
  services: Uses<"workspaces">,
  from: Checkpoint | null,
  to: Checkpoint,
): Promise<Diff["files"] | string> {
  try {
    return (await services.workspaces.diff(from, to)).files;
  } catch (error) {
    return `The changed files could not be listed: ${messageOf(error)}`;
  }
}

/** Where the files as they are now have stood since: the run's start, unless one of its steps has a checkpoint. */
async function unchangedSince(services: Uses<"store">, header: Header): Promise<number | undefined> {
  if (!header.run) return undefined;
  const steps = await services.store.read(header.id, { after: header.run.id, types: ["call_finished", "checkpoint"] });
  return steps.some((entry) => "checkpoint" in entry && entry.checkpoint) ? undefined : header.run.id;
}

/** Records changes that no step made, such as a person's edits. Empty when there are none. */
export async function checkpointOutsideChanges(
  services: Uses<"store">,
  session: SessionView,
  reason: EventOf<"checkpoint">["reason"],
): Promise<SessionEvent[]> {
  const { checkpoint, notes } = await (await session.resources.workspace()).checkpoint();
  session.resources.checkpointed = true;
  if (isSameCheckpoint(checkpoint, session.header.checkpoint)) return noticeOfNotes(notes);
  const since = reason === "run" ? await unchangedSince(services, session.header) : undefined;
  return [{ type: "checkpoint", checkpoint, reason, since }, ...noticeOfNotes(notes)];
}

/**
 * The files and shell at a past state. A run takes its first snapshot only when it is about to change something, and
 * that one stands for the run's earlier entries too. Null when the session has never taken one.
 */
export async function checkpointAt(
  services: Uses<"store">,
  current: Header,
  { header }: State,
): Promise<Checkpoint | null> {
  const range = { after: header.head, limit: 1, types: ["checkpoint", "run_ended", "forked"] } as const;
  const [next] = header.run ? await services.store.read(current.id, range) : [];
  if (next?.type === "checkpoint" && next.since !== undefined && next.since <= header.head) return next.checkpoint;
  if (header.checkpoint) return header.checkpoint;
  const [first] = current.origin
    ? await services.store.read(current.id, { ...range, types: ["checkpoint", "forked"] })
    : [];
  return (first && "checkpoint" in first && first.checkpoint) || current.origin;
}

/** The files as they are now, waking nothing. When they are gone, the last checkpoint stands for them. */
export async function checkpointNow(
  services: Uses<"workspaces" | "peers" | "agents" | "tools">,
  header: Header,
): Promise<Checkpoint | null> {
  if (!(await usesWorkspace(services, header))) return null;
  if (boundElsewhere(services, header) !== undefined) return header.checkpoint;
  const taken = await services.workspaces.capture(sessionFilesOf(header)).catch(ignoring("not_found"));
  return taken?.checkpoint.files ? taken.checkpoint : header.checkpoint;
}
