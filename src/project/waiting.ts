import type { RunResult } from "../api/views.js";
import { oneLine } from "../base/text.js";
import { LIMIT_QUESTION } from "../session/format/state.js";
import { SETUP } from "./files.js";
import { park } from "./finish.js";
import type { Harness } from "./harness.js";
import { ASK_AGAIN } from "./prompts.js";
import { type Job, trackOf } from "./state.js";

// A feature that waits for a person must not keep the directory from the others.

/** A session's own limit on cost is not asked about twice. While there is a regression, nothing else could go on. */
export function mayStepAside(harness: Harness, job: Job, { session, pending }: RunResult): boolean {
  const { state, backlog, solo } = harness;
  if (job !== state.job || job.kind !== "feature" || session !== job.session) return false;
  if (pending[0]?.tool === LIMIT_QUESTION || solo.has(job.feature ?? "") || backlog.regressed().length > 0)
    return false;
  return state.forks.length > 0 || (harness.unstarted().length > 0 && harness.sessionsLeft > 0);
}

export async function announceWait(harness: Harness, job: Job, result: RunResult): Promise<void> {
  if (mayStepAside(harness, job, result)) return;
  const what = result.pending.slice(0, 1).map(({ tool, args }) => `${tool} ${oneLine(JSON.stringify(args), 500)}`);
  const line = `${job.feature ?? SETUP} waits for you in ${result.session}: ${what.join("")}`;
  harness.say(line);
  await harness.announce(line);
}

/**
 * Moves the job's conversation and files to a fork, where its agent asks again: an answer would start the call at once,
 * in a directory that is another feature's by then. A kill on the way leaves an unfinished attempt on a side ref.
 */
export async function stepAside(harness: Harness, job: Job): Promise<void> {
  const { sessions, state } = harness;
  const { feature = "", failures, extensions, told, turn } = job;
  const parking = { why: "This try needed a person, and was moved to a fork.", blocks: false };
  await harness.update(job, { phase: "parking", parking, change: undefined });
  await harness.rest(job.session);
  const { seq } = await harness.exec(job.session, "true");
  await park(harness, job, parking);
  // A merge brings in what changed since the fork began, so it begins at the good commit and then gets the work back.
  const fork = await harness.fork(job.session, feature);
  await sessions.rewind(fork.session, { to: seq, scope: "files" });
  state.forks.push({ ...fork, failures, extensions, told, phase: "agent", turn: turn + 1, message: ASK_AGAIN });
  trackOf(state, feature).session = fork.session;
  await harness.save();
  harness.say(`${feature} needs a person, and goes on in the fork ${fork.session}`);
}
