import { headAndTail, oneLine } from "../base/text.js";
import { type FeatureList, parseList } from "./feature-list.js";
import { LIST, replaceFile, SETUP } from "./files.js";
import type { Harness } from "./harness.js";
import { marked } from "./mark.js";
import { paragraphs } from "./prompts.js";
import { planned, summaryOf } from "./proposal.js";
import { type Job, type PendingCommit, trackOf } from "./state.js";

// The two ends of a job: one commit on the branch, or none and a side ref.

const NOTE_CHARACTERS = 2000;

function quoted(text: string): string {
  return headAndTail(text.trim(), NOTE_CHARACTERS).replace(/^/gm, "> ");
}

function changesIn({ change }: Job): string[] {
  return change ? summaryOf(change).map((line) => `Plan changed after a review. ${line}`) : [];
}

/** The trusted list, with the change that a reviewer has agreed to. */
function listWith({ list, backlog }: Harness, { feature: id, change }: Job): FeatureList | undefined {
  const feature = backlog.get(id);
  return list && feature && change ? planned(list, feature, change.proposal) : list;
}

export function landingFor(harness: Harness, job: Job, tree: string): PendingCommit {
  const feature = harness.backlog.get(job.feature);
  const notes = job.reply.trim() && quoted(job.reply);
  if (!feature) return { tree, subject: `Repair ${SETUP}`, body: notes };
  const { regressed, passedBeforeWork, flaky } = trackOf(harness.state, feature.id);
  const verify = listWith(harness, job)?.features[feature.index]?.verify;
  const proof = verify ? `Verified with: ${oneLine(verify, 300)}` : "Reviewed by a separate session, not verified.";
  const doubt = passedBeforeWork && !regressed && "This check passed before any work was done.";
  return {
    tree,
    subject: oneLine(`${regressed ? "Repair" : "Feature"} ${feature.id}: ${feature.description}`, 72),
    body: paragraphs(proof, doubt, flaky && "This check is flaky.", ...changesIn(job), notes),
    mark: verify ? "verified" : "reviewed",
  };
}

/** In the commit's message, where a later run finds it. */
export function trailerOf({ fork, session }: Job): string {
  return `Perdure-Session: ${fork ?? session}`;
}

function listAfter(harness: Harness, job: Job): Buffer | undefined {
  const list = listWith(harness, job);
  const feature = list?.features.find(({ id }) => id === job.feature);
  const mark = job.landing?.mark;
  return list && feature && mark ? marked(list, feature, mark === "verified" || mark === "reviewed") : list?.bytes;
}

/** Takes a commit that is on the branch into the state, and ends the job in the same write. */
export function recordLanding(harness: Harness, job: Job, commit: string): Promise<void> {
  const { state } = harness;
  const bytes = listAfter(harness, job);
  const mark = job.landing?.mark;
  if (job.feature !== undefined && mark) {
    const track = trackOf(state, job.feature);
    const cleared = { regressed: undefined, blocked: undefined, note: undefined, advice: undefined, proof: undefined };
    if (mark === "reverted") Object.assign(track, cleared, { commits: [], passedBeforeWork: undefined });
    else if (mark !== "reopened")
      Object.assign(track, cleared, { proof: mark, checkedAt: Date.now(), commits: [...track.commits, commit] });
  }
  if (job.feature !== undefined && job.change) {
    const track = trackOf(state, job.feature);
    track.changes = [...(track.changes ?? []), ...summaryOf(job.change)];
  }
  if (job.kind === "setup") state.setupNote = undefined;
  state.good = commit;
  if (bytes) harness.trust(parseList(bytes));
  return harness.end(job);
}

export async function land(harness: Harness, job: Job, { tree, subject, body }: PendingCommit): Promise<void> {
  const bytes = listAfter(harness, job);
  if (bytes) replaceFile(harness.directory, LIST, bytes);
  const featureTrailer = job.feature === undefined ? "" : `Perdure-Feature: ${oneLine(job.feature, 200)}\n`;
  const message = paragraphs(subject, body, featureTrailer + trailerOf(job));
  const entry = `\n## ${new Date().toISOString().slice(0, 10)} ${subject}\n${body && `\n${body}\n`}`;
  const commit = await harness.git.commit(tree, `${message}\n`, entry);
  await recordLanding(harness, job, commit);
  const line = `${commit.slice(0, 7)} ${subject}`;
  harness.say(line);
  await harness.announce([line, ...changesIn(job)].join("\n"));
}

/** Keeps the attempt on a side ref with a note for the next try, and returns to the good commit. */
export async function park(harness: Harness, job: Job, { why, blocks }: NonNullable<Job["parking"]>): Promise<void> {
  const { state } = harness;
  for (const session of [job.session, job.review?.session]) if (session) await harness.rest(session);
  const name = job.feature ?? (job.kind === "chore" ? "checks" : "setup");
  const ref = `refs/perdure/attempts/${name.replace(/[^\w-]+/g, "-").slice(0, 60)}-${job.session.slice(8, 16)}`;
  const reply = job.reply.trim() && `The agent said:\n${quoted(job.reply)}`;
  const told = paragraphs(headAndTail(why, NOTE_CHARACTERS), reply);
  const kept = await harness.git.setAside(ref, paragraphs(`Unfinished attempt at ${oneLine(name, 50)}`, told));
  const note = paragraphs(told, kept && `The attempt is kept at ${ref}.`);
  if (job.kind === "setup") state.setupNote = note;
  else if (job.kind === "feature" && (blocks || kept)) Object.assign(trackOf(state, name), { note, blocked: blocks });
  if (job.change?.proposal.split?.length) {
    const landing = {
      tree: state.good ?? "",
      subject: oneLine(`Split feature ${name}`, 72),
      body: changesIn(job).join("\n\n"),
    };
    return harness.update(job, { phase: "landing", parking: undefined, landing });
  }
  await harness.end(job);
  if (blocks || kept)
    harness.say(`${blocks ? "Gave up on" : "Left"} ${name}.${kept ? ` The attempt is kept at ${ref}.` : ""}`);
  if (blocks)
    await harness.announce(`${name} is blocked. ${headAndTail(why, 1000)}\nTo help, write "${name}: " and a note.`);
}
