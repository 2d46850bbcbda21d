import { hashOf } from "../base/secrets.js";
import { fenced, oneLine } from "../base/text.js";
import { newSessionId } from "../session/family.js";
import { tell } from "./agent.js";
import { Backlog } from "./backlog.js";
import { briefing, specOf } from "./briefing.js";
import { checksOf, rotation } from "./checks.js";
import type { Feature, FeatureList } from "./feature-list.js";
import { PROGRESS, SETUP } from "./files.js";
import { landingFor } from "./finish.js";
import { Git, SET_ASIDE, type Staged } from "./git.js";
import type { Harness } from "./harness.js";
import {
  AT_LIMIT,
  failureText,
  feedback,
  ONLY_UNDONE,
  PASSED_BEFORE,
  paragraphs,
  proposalRequest,
  reviewRequest,
  undoneText,
} from "./prompts.js";
import { blockedBy, planned, readProposal, summaryOf } from "./proposal.js";
import { review } from "./review.js";
import { type Job, type PlanChange, trackOf } from "./state.js";
import { reliesOn, type Violation, violationsIn } from "./tampering.js";
import { verify } from "./verify.js";

// Judges an agent's work by the files and the checks alone, never by what the agent says.

const ROTATION_CHECKS = 20;
/** A reviewer gets the whole of a change to tests, so that nothing can hide in a part that is left out. */
const DIFF_CHARACTERS = 60_000;

function countAttempt(harness: Harness, job: Job): void {
  if (job.feature !== undefined) trackOf(harness.state, job.feature).attempts++;
}

function block(harness: Harness, job: Job, why: string): Promise<void> {
  return harness.update(job, { phase: "parking", parking: { why, blocks: true } });
}

async function reject(harness: Harness, job: Job, problem: string, undone?: string): Promise<void> {
  // A session that was cut off has not had its try.
  if (job.atLimit && job.extensions < harness.maxAttempts) {
    job.extensions++;
    harness.say(`The session of ${job.feature ?? SETUP} reached its limit on steps, and goes on.`);
    return tell(harness, job, paragraphs(`${AT_LIMIT} Go on with the same task.`, undone, problem));
  }
  const why = job.atLimit ? `${AT_LIMIT} ${problem}` : problem;
  const triesLeft = harness.maxAttempts - job.failures - 1;
  // A fork's last try is judged again when it is merged, and is kept on a side ref from there.
  if (triesLeft <= 0 && job.base) return harness.update(job, { phase: "ready" });
  job.failures++;
  countAttempt(harness, job);
  harness.say(`Try ${job.failures} at ${job.feature ?? SETUP} failed: ${oneLine(why.split("\n")[0] ?? "", 160)}`);
  if (triesLeft <= 0) return block(harness, job, paragraphs(why, undone));
  const message = feedback(why, undone, triesLeft);
  job.told ||= undone !== undefined;
  if (job.turn > 0) return tell(harness, job, message);
  const opening = briefing(harness, harness.backlog.get(job.feature), undefined);
  return tell(harness, job, `${opening}\n\nAnother session's work on it has been merged into the files. ${message}`);
}

function accept(harness: Harness, job: Job, tree: string): Promise<void> {
  countAttempt(harness, job);
  return harness.update(job, { phase: "landing", landing: landingFor(harness, job, tree) });
}

async function reviewFeature(harness: Harness, job: Job, feature: Feature, tree: string): Promise<void> {
  const { verdict, text } = await review(harness, job, reviewRequest(feature, specOf(harness)));
  if (verdict === "pass") return accept(harness, job, tree);
  if (verdict === "unsure") return block(harness, job, `Not judged: the reviewer could not try it.\n${fenced(text)}`);
  return reject(harness, job, `A separate session reviewed the feature and did not pass it.\n${fenced(text)}`);
}

async function propose(
  harness: Harness,
  job: Job,
  feature: Feature,
  { tree }: Staged,
  violations: Violation[],
): Promise<void> {
  const tests = violations.filter(({ isTest }) => isTest).map(({ path }) => path);
  const diff = await harness.git.diff(tree, tests);
  const proposal =
    diff.length > DIFF_CHARACTERS
      ? "The change to the tests is too large to review. Make it smaller."
      : readProposal(job.proposed ?? "", harness.list as FeatureList, feature, tests);
  job.proposed = undefined;
  if (typeof proposal === "string") return reject(harness, job, `The proposal can't be used. ${proposal}`);
  harness.say(`Reviewing a proposal of ${feature.id}: ${oneLine(proposal.why, 160)}`);
  const change = { proposal, tests, digest: hashOf(diff) };
  return harness.update(job, { change: undefined, review: { session: newSessionId(), tree, change } });
}

async function reviewProposal(
  harness: Harness,
  job: Job,
  feature: Feature,
  tree: string,
  change: PlanChange,
): Promise<void> {
  const { git, backlog, state } = harness;
  const { proposal, tests } = change;
  const diff = await git.diff(tree, tests);
  await git.setAside(SET_ASIDE, `Work of ${job.session}, during a review`);
  const request = proposalRequest(feature, touchedBy(backlog, change), proposal, diff, specOf(harness));
  const { verdict, text } = await review(harness, job, request);
  if (verdict !== "pass") {
    const violations = violationsIn((await git.stage()).changes, backlog, feature, state.specFile);
    await git.stage(violations);
    const what = verdict === "fail" ? "refused" : "could not judge";
    return reject(harness, job, `A reviewer ${what} the proposal.\n${fenced(text)}`, undoneText(violations));
  }
  if (!proposal.split?.length) return harness.update(job, { change });
  // The parts start from the last good commit, whose code the tests and checks must go on fitting.
  const parts = { ...change, tests: [], proposal: { ...proposal, checks: undefined } };
  const parking = { why: summaryOf(parts).join("\n"), blocks: false };
  return harness.update(job, { phase: "parking", parking, change: parts });
}

/** The features whose tests or checks it changes. */
function touchedBy({ features }: Backlog, change: PlanChange | undefined): Feature[] {
  const { tests = [], proposal } = change ?? {};
  return features.filter(
    (each) => Object.hasOwn(proposal?.checks ?? {}, each.id) || tests.some((path) => reliesOn(each, path)),
  );
}

export async function judge(harness: Harness, job: Job): Promise<void> {
  const { sessions, state, list } = harness;
  const given = harness.backlog.get(job.feature);
  if (job.review?.change && given) return reviewProposal(harness, job, given, job.review.tree, job.review.change);
  if (job.review && given) return reviewFeature(harness, job, given, job.review.tree);

  // From here on nothing that the agent started can change a file or answer a check.
  await harness.rest(job.session);
  const blocked = job.proposed === undefined && blockedBy(job.reply);
  if (job.base && (blocked || job.proposed !== undefined)) return harness.update(job, { phase: "ready" });
  if (blocked) return block(harness, job, `The agent is blocked: ${oneLine(blocked, 1000)}`);

  const git = job.base ? new Git(sessions, job.session, { branch: state.branch, good: job.base }) : harness.git;
  const first = await git.stage();
  const found = violationsIn(first.changes, harness.backlog, given, state.specFile);
  if (job.proposed !== undefined && given) return propose(harness, job, given, first, found);
  // Consent is for the tests as the reviewer saw them.
  if (job.change && hashOf(await git.diff(first.tree, job.change.tests)) !== job.change.digest) job.change = undefined;
  const violations = found.filter(({ path }) => !job.change?.tests.includes(path));
  // Every fork's notes would conflict with the others'. Its last message is what goes into the progress file.
  const undo = [...violations, ...first.changes.filter(({ path }) => job.base && path === PROGRESS)];
  const { tree, changes } = undo.length > 0 ? await git.stage(undo) : first;
  const undone = undoneText(violations);
  if (undone) harness.say(`Undid changes to ${oneLine(violations.map(({ path }) => path).join(", "), 160)}.`);

  const next = job.change && list && given && planned(list, given, job.change.proposal);
  const backlog = next ? new Backlog(next.features, state.tracks) : harness.backlog;
  const feature = backlog.get(job.feature);
  const dependencies = (feature?.dependsOn ?? []).map((id) => backlog.get(id));
  const touched = touchedBy(backlog, job.change).filter((other) => backlog.passes(other));
  const required = checksOf([...new Set([feature, ...dependencies, ...touched])]);
  // While init.sh is being repaired, what else fails is not this agent's doing.
  const others = job.base || !feature ? [] : rotation(harness, required).slice(0, ROTATION_CHECKS);
  const failure = await verify(harness, git, tree, required, others);

  if (failure) {
    const broken = failure.feature?.id;
    const isEarlier = broken !== undefined && broken !== job.feature;
    if (isEarlier && !job.base) harness.suspects.set(broken, job.feature);
    const problem = `${changes.length === 0 ? "No file was changed. " : ""}${failureText(failure)}`;
    return reject(harness, job, paragraphs(problem, isEarlier && PASSED_BEFORE), undone);
  }
  if (undone && !job.told && job.turn > 0) {
    job.told = true;
    return tell(harness, job, `${ONLY_UNDONE} ${undone}`);
  }
  if (job.base) return harness.update(job, { phase: "ready" });
  if (feature && !feature.verify) return harness.update(job, { review: { session: newSessionId(), tree } });
  return accept(harness, job, tree);
}
