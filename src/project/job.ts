import { hasCode } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { takeTurn, tell } from "./agent.js";
import { briefing } from "./briefing.js";
import { checksOf, setUp } from "./checks.js";
import { SETUP } from "./files.js";
import { land, park } from "./finish.js";
import { SET_ASIDE } from "./git.js";
import { type Harness, Stop } from "./harness.js";
import { judge } from "./judge.js";
import { type Job, trackOf } from "./state.js";
import { markFlaky, verify } from "./verify.js";
import { mayStepAside, stepAside } from "./waiting.js";

// A job goes from phase to phase, each in the log before it starts. A killed run's job is taken up by the same loop.

function labelOf(harness: Harness, job: Job): string {
  const feature = harness.backlog.get(job.feature);
  return feature ? oneLine(`${feature.id} ${feature.description}`, 100) : `the repair of ${SETUP}`;
}

/** Ends a job for which no agent was needed. */
export async function dismiss(harness: Harness, job: Job): Promise<void> {
  await harness.rest(job.session);
  if (!job.base) await harness.git.setAside(SET_ASIDE, "Left behind by checks");
  await harness.end(job);
}

async function merge(harness: Harness, job: Job, fork: string): Promise<void> {
  // A kill may have left half of it applied.
  await harness.git.setAside(SET_ASIDE, "Part of a merge");
  try {
    await harness.sessions.apply(fork, { to: harness.directory });
    await harness.update(job, { phase: "judging" });
  } catch (error) {
    if (!hasCode(error, "conflict", "not_found")) throw error;
    const note = `The work in ${fork} could not be merged. ${error.message}`;
    trackOf(harness.state, job.feature ?? "").note = note;
    harness.say(`${note} ${job.feature} starts again from the merged files.`);
    await harness.update(job, { fork: undefined, reply: "", proposed: undefined, told: undefined });
  }
}

async function prepare(harness: Harness, job: Job): Promise<void> {
  if (!job.base) await harness.session(job.session, labelOf(harness, job));
  if (job.fork) return merge(harness, job, job.fork);
  const feature = harness.backlog.get(job.feature);
  const track = feature && trackOf(harness.state, feature.id);
  // What was found broken in a clean clone may well pass in the directory.
  const failure = await (!track || track.regressed
    ? verify(harness, harness.git, harness.state.good ?? "", checksOf([feature]))
    : setUp(harness, job.session, checksOf([feature])));
  await harness.readNotes();
  if (failure && !failure.feature) {
    if (job.base) {
      // Most often another fork's server has the port.
      harness.solo.add(job.feature ?? "");
      return dismiss(harness, job);
    }
    Object.assign(job, { kind: "setup", feature: undefined, failures: 0 });
    harness.say(`${SETUP} ${failure.how}. Repairing it in ${job.session}`);
    return tell(harness, job, briefing(harness, undefined, failure));
  }
  if (!feature || !track) return dismiss(harness, job);
  if (track.regressed && !failure && feature.verify) {
    if (!feature.passes) return harness.update(job, { phase: "judging" });
    track.regressed = undefined;
    markFlaky(harness, feature);
    harness.plot();
    return dismiss(harness, job);
  }
  if (feature.verify && !track.regressed) track.passedBeforeWork = !failure;
  harness.say(`${track.regressed ? "Repairing" : "Working on"} ${labelOf(harness, job)} in ${job.session}`);
  await tell(harness, job, briefing(harness, feature, failure));
}

async function giveTurn(harness: Harness, job: Job): Promise<void> {
  // init.sh runs again, because a kill or a review stops its servers.
  const isDown = job.kind === "feature" && !harness.setUp.has(job.session);
  if (isDown && (await harness.sessions.get(job.session)).status === "idle") {
    await harness.rest(job.session);
    await setUp(harness, job.session);
  }
  await takeTurn(harness, job);
}

function step(harness: Harness, job: Job): Promise<void> {
  if (job.parking) return park(harness, job, job.parking);
  if (job.landing) return land(harness, job, job.landing);
  if (job.kind === "chore") return dismiss(harness, job);
  if (job.phase === "preparing") return prepare(harness, job);
  return job.phase === "agent" ? giveTurn(harness, job) : judge(harness, job);
}

/** Takes a job to its end, or a fork's until it can be merged. A stop leaves the directory clean, unless a person is awaited. */
export async function work(harness: Harness, job: Job): Promise<void> {
  const { state } = harness;
  try {
    while (state.job === job || (state.forks.includes(job) && job.phase !== "ready")) await step(harness, job);
  } catch (error) {
    if (error instanceof Stop && error.waiting && mayStepAside(harness, job, error.waiting))
      return stepAside(harness, job);
    if (error instanceof Stop && !error.waiting && !job.base) {
      const parking = { why: `This try was not finished. ${error.message}`, blocks: false };
      await harness.update(job, { phase: "parking", parking, change: undefined });
      await park(harness, job, parking);
    }
    throw error;
  }
}
