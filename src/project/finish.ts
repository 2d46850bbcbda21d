import { headAndTail, oneLine } from "../base/text.js";
import { rest } from "./agent.js";
import { parseList } from "./feature-list.js";
import { LIST, replaceFile, SETUP } from "./files.js";
import type { Harness } from "./harness.js";
import { type Job, type PendingCommit, trackOf } from "./ledger.js";
import { marked } from "./mark.js";

// The two ends of a job: one commit on the branch, or none and a side ref.

const NOTE_CHARACTERS = 2000;

function quoted(text: string): string {
  return headAndTail(text.trim(), NOTE_CHARACTERS).replace(/^/gm, "> ");
}

export function landingFor(harness: Harness, job: Job, tree: string): PendingCommit {
  const feature = harness.backlog.get(job.feature);
  const notes = job.reply.trim() === "" ? [] : [quoted(job.reply)];
  if (!feature) return { tree, subject: `Repair ${SETUP}`, body: notes.join("") };
  const { regressed, passedBeforeWork } = trackOf(harness.ledger, feature.id);
  const proof = feature.verify
    ? `Verified with: ${oneLine(feature.verify, 300)}`
    : "Reviewed by a separate session, not verified.";
  const doubt = passedBeforeWork && !regressed ? ["This check passed before any work was done."] : [];
  return {
    tree,
    subject: oneLine(`${regressed ? "Repair" : "Feature"} ${feature.id}: ${feature.description}`, 72),
    body: [proof, ...doubt, ...notes].join("\n\n"),
    mark: feature.verify ? "verified" : "reviewed",
  };
}

/** In the commit's message, where a later run finds it. */
export function trailerOf({ fork, session }: Job): string {
  return `Perdure-Session: ${fork ?? session}`;
}

function listAfter(harness: Harness, job: Job): Buffer | undefined {
  const { list, backlog } = harness;
  const feature = backlog.get(job.feature);
  const mark = job.landing?.mark;
  return list && feature && mark ? marked(list, feature, mark === "verified" || mark === "reviewed") : list?.bytes;
}

/** Takes a commit that is on the branch into the ledger, and ends the job in the same write. */
export function recordLanding(harness: Harness, job: Job, commit: string): void {
  const { ledger } = harness;
  const bytes = listAfter(harness, job);
  const mark = job.landing?.mark;
  if (job.feature !== undefined && mark) {
    const track = trackOf(ledger, job.feature);
    const cleared = { regressed: undefined, blocked: undefined, note: undefined, proof: undefined };
    if (mark === "reverted") Object.assign(track, cleared, { commits: [], passedBeforeWork: undefined });
    else if (mark !== "reopened")
      Object.assign(track, cleared, { proof: mark, checkedAt: Date.now(), commits: [...track.commits, commit] });
  }
  if (job.kind === "setup") ledger.setupNote = undefined;
  ledger.good = commit;
  if (bytes) harness.trust(parseList(bytes));
  harness.end(job);
}

export async function land(harness: Harness, job: Job, { tree, subject, body }: PendingCommit): Promise<void> {
  if (job.kind !== "chore") await rest(harness, job.session);
  const bytes = listAfter(harness, job);
  if (bytes) replaceFile(harness.directory, LIST, bytes);
  const trailers = [
    ...(job.feature === undefined ? [] : [`Perdure-Feature: ${oneLine(job.feature, 200)}`]),
    trailerOf(job),
  ];
  const message = [subject, body, trailers.join("\n")].filter(Boolean).join("\n\n");
  const entry = `\n## ${new Date().toISOString().slice(0, 10)} ${subject}\n${body && `\n${body}\n`}`;
  const commit = await harness.git.commit(tree, `${message}\n`, entry);
  recordLanding(harness, job, commit);
  harness.say(`${commit.slice(0, 7)} ${subject}`);
}

/** Keeps the attempt on a side ref with a note for the next try, and returns to the good commit. */
export async function park(harness: Harness, job: Job, { why, blocks }: NonNullable<Job["parking"]>): Promise<void> {
  const { ledger } = harness;
  for (const session of [job.session, job.review?.session]) if (session) await rest(harness, session);
  const name = job.feature ?? (job.kind === "chore" ? "checks" : "setup");
  const ref = `refs/perdure/attempts/${name.replace(/[^\w-]+/g, "-").slice(0, 60)}-${job.session.slice(8, 16)}`;
  const told = [headAndTail(why, NOTE_CHARACTERS), job.reply.trim() && `The agent said:\n${quoted(job.reply)}`].filter(
    Boolean,
  );
  const kept = await harness.git.setAside(ref, [`Unfinished attempt at ${oneLine(name, 50)}`, ...told].join("\n\n"));
  const note = [...told, ...(kept ? [`The attempt is kept at ${ref}.`] : [])].join("\n\n");
  if (job.kind === "setup") ledger.setupNote = note;
  else if (job.kind === "feature" && (blocks || kept)) Object.assign(trackOf(ledger, name), { note, blocked: blocks });
  harness.end(job);
  if (blocks || kept)
    harness.say(`${blocks ? "Gave up on" : "Left"} ${name}.${kept ? ` The attempt is kept at ${ref}.` : ""}`);
}
