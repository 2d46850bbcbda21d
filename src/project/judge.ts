import { fenced, oneLine } from "../base/text.js";
import { newSessionId } from "../session/family.js";
import { ask, rest, tell } from "./agent.js";
import { checksOf, rotation, runChecks, SETUP_CHECK } from "./checks.js";
import type { Feature } from "./feature-list.js";
import { PROGRESS, SETUP } from "./files.js";
import { landingFor } from "./finish.js";
import { Git, SET_ASIDE } from "./git.js";
import type { Harness } from "./harness.js";
import { type Job, trackOf } from "./ledger.js";
import { briefing, failureText, feedback, isApproval, ONLY_UNDONE, reviewRequest, undoneText } from "./prompts.js";
import { violationsIn } from "./tampering.js";

// Judges an agent's work by the files and the checks alone, never by what the agent says.

const ROTATION_CHECKS = 20;

function countAttempt(harness: Harness, job: Job): void {
  if (job.feature !== undefined) trackOf(harness.ledger, job.feature).attempts++;
}

function reject(harness: Harness, job: Job, problem: string, undone?: string): void {
  const triesLeft = harness.maxAttempts - job.failures - 1;
  // A fork's last try is judged again when it is merged, and is kept on a side ref from there.
  if (triesLeft <= 0 && job.base) {
    harness.update(job, { phase: "ready" });
    return;
  }
  job.failures++;
  countAttempt(harness, job);
  harness.say(`Try ${job.failures} at ${job.feature ?? SETUP} failed: ${oneLine(problem.split("\n")[0] ?? "", 160)}`);
  if (triesLeft <= 0) {
    harness.update(job, {
      phase: "parking",
      parking: { why: [problem, undone].filter(Boolean).join("\n\n"), blocks: true },
    });
    return;
  }
  const message = feedback(problem, undone, triesLeft);
  const merged = "Another session's work on it has been merged into the files.";
  job.told ||= undone !== undefined;
  tell(
    harness,
    job,
    job.turn > 0
      ? message
      : `${briefing(harness, harness.backlog.get(job.feature), undefined)}\n\n${merged} ${message}`,
  );
}

function accept(harness: Harness, job: Job, tree: string): void {
  countAttempt(harness, job);
  harness.update(job, { phase: "landing", review: undefined, landing: landingFor(harness, job, tree) });
}

async function review(
  harness: Harness,
  job: Job,
  feature: Feature,
  { session, tree }: NonNullable<Job["review"]>,
): Promise<void> {
  await rest(harness, job.session);
  const { status } = await harness.session(session, `review of ${feature.id}`);
  if (status === "idle") await runChecks(harness, session, [SETUP_CHECK]);
  const verdict = await ask(harness, job, session, reviewRequest(feature), "review");
  await rest(harness, session);
  await harness.git.setAside(SET_ASIDE, `Left behind by the review in ${session}`, tree);
  harness.ledger.sessions++;
  if (isApproval(verdict)) accept(harness, job, tree);
  else reject(harness, job, `A separate session reviewed the feature and did not pass it.\n${fenced(verdict)}`);
}

export async function judge(harness: Harness, job: Job): Promise<void> {
  const { backlog, sessions, ledger } = harness;
  const feature = backlog.get(job.feature);
  if (job.review && feature) return review(harness, job, feature, job.review);

  const git = job.base ? new Git(sessions, job.session, { branch: ledger.branch, good: job.base }) : harness.git;
  const first = await git.stage();
  const violations = violationsIn(first.changes, backlog, feature);
  // Every fork's notes would conflict with the others'. Its last message is what goes into the progress file.
  const undo = [...violations, ...first.changes.filter(({ path }) => job.base && path === PROGRESS)];
  const { tree, changes } = undo.length > 0 ? await git.stage(undo) : first;
  const undone = undoneText(violations);
  if (undone) harness.say(`Undid changes to ${oneLine(violations.map(({ path }) => path).join(", "), 160)}.`);

  const restarts = !harness.setUp.has(job.session) || changes.some(({ path }) => path === SETUP);
  if (restarts) await rest(harness, job.session);
  const dependencies = (feature?.dependsOn ?? []).map((id) => backlog.get(id));
  const required = [...(restarts ? [SETUP_CHECK] : []), ...checksOf([feature, ...dependencies])];
  // While init.sh is being repaired, what else fails is not this agent's doing.
  const others = job.base || !feature ? [] : rotation(harness, required).slice(0, ROTATION_CHECKS);
  const failure = await runChecks(harness, job.session, required, others);

  if (failure) {
    const broken = failure.feature?.id;
    if (broken !== undefined && broken !== job.feature) harness.suspects.set(broken, job.feature);
    return reject(
      harness,
      job,
      `${changes.length === 0 ? "No file was changed. " : ""}${failureText(failure)}`,
      undone,
    );
  }
  if (undone && !job.told && job.turn > 0) {
    job.told = true;
    return tell(harness, job, `${ONLY_UNDONE} ${undone}`);
  }
  if (job.base) {
    await rest(harness, job.session);
    await git.setAside(SET_ASIDE, "Left behind by checks", tree);
    return harness.update(job, { phase: "ready" });
  }
  if (feature && !feature.verify) return harness.update(job, { review: { session: newSessionId(), tree } });
  accept(harness, job, tree);
}
