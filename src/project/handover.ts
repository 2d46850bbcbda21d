import { lstatSync } from "node:fs";
import { dirname, join } from "node:path";
import type { RepositoryState } from "./git.js";
import { type Harness, orMissing } from "./harness.js";
import type { Job } from "./state.js";

// A run that was killed, or waits for a person, leaves an agent's work in the directory. This file tells a person's edits from that work.

/** A command that was running may write a little after the last heartbeat. */
const AFTERMATH_MS = 2000;

interface OutsideChanges {
  repository: RepositoryState;
  /** The uncommitted files that a person changed. */
  theirs: string[];
  /** Whether a person moved HEAD to where it is. */
  moved: boolean;
}

/** For a file that is gone, it is the time of its folder. */
function changedAt(path: string): number {
  try {
    return lstatSync(path).ctimeMs;
  } catch {
    return changedAt(dirname(path));
  }
}

/** What the checkpoints of the agent's session say. It may have gone on under a gateway, or after an approval. */
async function fromLog(
  harness: Harness,
  session: string,
  since: number,
): Promise<{ between: Set<string>; after: Set<string>; heads: Set<string | null>; midStep: boolean; seq?: number }> {
  const differing = async (to: number): Promise<string[]> =>
    (await harness.sessions.diff(session, { to })).files.map(({ path }) => path);
  const between = new Set<string>();
  const heads = new Set<string | null>();
  let midStep = false;
  let last: { seq: number; head: string | null } | undefined;
  const entries = await harness.sessions.entries(session, {});
  for (const entry of entries) {
    if (entry.type === "call_started" || entry.type === "exec_started") midStep = true;
    if (entry.type === "reply" || entry.type === "run_ended") midStep = false;
    if (!("checkpoint" in entry) || !entry.checkpoint) continue;
    const head = entry.checkpoint.git?.head ?? null;
    const isOutside = entry.type === "checkpoint" && entry.at > since && !midStep;
    if (isOutside && last) {
      const later = new Set(await differing(entry.seq));
      for (const path of await differing(last.seq)) if (!later.has(path)) between.add(path);
    }
    if (!isOutside && head !== last?.head) heads.add(head);
    if (entry.type !== "checkpoint") midStep = false;
    last = { seq: entry.seq, head };
  }
  return { between, after: new Set(last ? await differing(last.seq) : []), heads, midStep, seq: entries.at(-1)?.seq };
}

export async function outsideChanges(harness: Harness, job: Job): Promise<OutsideChanges> {
  const { directory, state, heartbeat, isNewRun } = harness;
  const repository = await harness.git.state();
  const none = { repository, theirs: [], moved: false };
  // The run never ended on its other node, so the directory was still its own.
  if (!isNewRun && heartbeat.wasElsewhere) return none;
  const lastAlive = heartbeat.last;
  const agent = job.phase === "agent" ? job.session : job.phase === "judging" ? job.review?.session : undefined;
  const log = agent ? await fromLog(harness, agent, lastAlive).catch(orMissing) : undefined;
  const since = lastAlive + (log?.midStep === false ? 0 : AFTERMATH_MS);
  const isLate = (path: string): boolean => changedAt(join(directory, path)) > since;
  // What a checkpoint found between the agent's steps is a person's, whatever the agent does next.
  const certain = repository.dirty.filter((path) => log?.between.has(path));
  const theirs = repository.dirty.filter(
    (path) => log?.between.has(path) || ((log?.after.has(path) ?? true) && isLate(path)),
  );
  const moved = !log?.heads.has(repository.head) && [".git/HEAD", `.git/${state.branch}`].some(isLate);
  if (!agent || !log || (theirs.length === 0 && !moved)) return { repository, theirs, moved };
  // A gateway may have taken the agent past the log that was read, or be in the middle of its call.
  const session = await harness.sessions.get(agent);
  const wentOn = session.head !== log.seq;
  if (wentOn && certain.length === 0) return outsideChanges(harness, job);
  const isLive = log.midStep && session.awake && session.status === "running";
  return wentOn || isLive ? { ...none, theirs: certain } : { repository, theirs, moved };
}
