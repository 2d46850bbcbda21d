import { lstatSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Harness, orMissing } from "./harness.js";
import type { Job } from "./state.js";

// A run that was killed, or waits for a person, leaves an agent's work in the directory. This file tells a person's edits from that work.

/** A command that was running may write a little after the last heartbeat. */
const AFTERMATH_MS = 2000;

export interface ManualChanges {
  /** Whether a person changed this file. */
  changed(path: string): boolean;
  /** Whether a person moved HEAD to this commit. */
  moved(head: string | null): boolean;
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
): Promise<{ between: Set<string>; after: Set<string>; heads: Set<string | null>; midStep: boolean }> {
  const differing = async (to: number): Promise<string[]> =>
    (await harness.sessions.diff(session, { to })).files.map(({ path }) => path);
  const between = new Set<string>();
  const heads = new Set<string | null>();
  let midStep = false;
  let last: { seq: number; head: string | null } | undefined;
  for (const entry of await harness.sessions.entries(session, {})) {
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
  return { between, after: new Set(last ? await differing(last.seq) : []), heads, midStep };
}

export async function outsideChanges(harness: Harness, job: Job): Promise<ManualChanges> {
  const { directory, state, heartbeat, isNewRun } = harness;
  // The run never ended on its other node, so the directory was still its own.
  if (!isNewRun && heartbeat.wasElsewhere) return { changed: () => false, moved: () => false };
  const lastAlive = heartbeat.last;
  const agent = job.phase === "agent" ? job.session : job.phase === "judging" ? job.review?.session : undefined;
  const log = agent ? await fromLog(harness, agent, lastAlive).catch(orMissing) : undefined;
  const since = lastAlive + (log?.midStep === false ? 0 : AFTERMATH_MS);
  const isLate = (path: string): boolean => changedAt(join(directory, path)) > since;
  // A gateway may be in the middle of the agent's call right now.
  const session = agent && log?.midStep ? await harness.sessions.get(agent) : undefined;
  const isLive = session?.awake === true && session.status === "running";
  return {
    changed: (path) => log?.between.has(path) || (!isLive && (log?.after.has(path) ?? true) && isLate(path)),
    moved: (head) => !isLive && !log?.heads.has(head) && [".git/HEAD", `.git/${state.branch}`].some(isLate),
  };
}
