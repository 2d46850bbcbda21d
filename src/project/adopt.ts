import { existsSync } from "node:fs";
import { join } from "node:path";
import { PerdureError } from "../base/errors.js";
import { carried } from "./backlog.js";
import { SPEC_NAMES } from "./briefing.js";
import { LIST, LOCAL_FILES } from "./files.js";
import { park, recordLanding, trailerOf } from "./finish.js";
import { commitsUrlOf, type RepositoryState, SET_ASIDE } from "./git.js";
import { outsideChanges } from "./handover.js";
import { type Harness, orMissing } from "./harness.js";
import { named } from "./prompts.js";
import type { Job } from "./state.js";
import { listIn } from "./status.js";

// Taking over the directory at the start of a run: from a person, or from a run that did not end.

export function uncommitted(paths: string[], advice = "Commit or stash it, then run this again."): PerdureError {
  return new PerdureError("conflict", `There is uncommitted work, which was left as it is: ${named(paths)}. ${advice}`);
}

/** Refuses a person's uncommitted work, apart from the file `allowed`, and protects their git-ignored files. */
export async function requireClean({ git }: Harness, allowed?: string): Promise<RepositoryState> {
  const repository = await git.state();
  const dirty = repository.dirty.filter((path) => path !== allowed);
  const flagged = "Git hides it, through assume-unchanged, skip-worktree or a sparse checkout. Work in another clone.";
  if (dirty.length > 0) throw uncommitted(dirty, repository.hidesChanges ? flagged : undefined);
  await git.noteIgnored();
  return repository;
}

export function anchorAt({ state }: Harness, { branch, head, origin }: RepositoryState): void {
  if (branch === "")
    throw new PerdureError("invalid", "HEAD is detached. Switch to the branch that the work should go on.");
  Object.assign(state, { branch, good: head, commitsUrl: commitsUrlOf(origin) });
}

/** A job can't resume in a deleted session. A session that was killed during a command must first recover. */
async function revive({ sessions }: Harness, job: Job): Promise<boolean> {
  const session = await sessions.get(job.session).catch(orMissing);
  if (!session) return job.turn === 0 && !job.base;
  if (job.phase !== "agent") await sessions.wait(session.id);
  return true;
}

/** Leaves the job in the state if it can go on. */
export async function recover(harness: Harness, job: Job): Promise<void> {
  const { state, git } = harness;
  // The job's session was never created, so the job changed nothing.
  if (job.phase === "preparing" && !(await harness.sessions.get(job.session).catch(orMissing))) return harness.end(job);
  // The directory may have moved, or the project to another node.
  for (const id of [job.session, job.review?.session])
    if (id) await harness.sessions.update(id, { cwd: harness.directory }).catch(orMissing);
  const { repository, theirs, moved } = await outsideChanges(harness, job);
  if (theirs.length > 0) {
    const advice = "the other changes are an agent's. Commit or move just your own, then run this again.";
    throw uncommitted(theirs, `That changed after the last run stopped, and ${advice}`);
  }
  const landed = job.landing && (await git.successorWith(trailerOf(job)));
  const isOurs = repository.branch === state.branch && repository.head === (landed ?? state.good);
  const hasMoved = !isOurs && (landed !== undefined || moved);
  if (landed) await recordLanding(harness, job, landed);
  if (hasMoved) anchorAt(harness, repository);
  const canGoOn = (await revive(harness, job)) && (!hasMoved || job.kind === "init");
  if (!landed && !canGoOn) {
    const why = hasMoved
      ? "A person committed while this try was interrupted."
      : "The session of this try was deleted.";
    Object.assign(job, { phase: "parking", parking: { why, blocks: false }, change: undefined });
  }
  harness.heartbeat.start();
  await harness.save();
  const session = await harness.sessions.get(job.session).catch(orMissing);
  if (!(session?.awake && session.status === "running")) await git.dropLocks();
  if (landed) await git.setAside(SET_ASIDE, "Left behind by checks");
  else if (job.parking) await park(harness, job, job.parking);
}

/** Takes the repository as a person left it, with their committed edits to the list. */
export async function adopt(harness: Harness): Promise<void> {
  const { state, directory } = harness;
  const list = listIn(directory);
  const advice = `Commit ${LIST} and the rest of the project, then run this again.`;
  if (!existsSync(join(directory, ".git")))
    throw new PerdureError("invalid", `${directory} is no git repository. Run git init. ${advice}`);
  const repository = await requireClean(harness);
  if (!repository.tracksList) throw new PerdureError("invalid", `Git ignores ${LIST}. ${advice}`);
  anchorAt(harness, repository);
  const isSameList = harness.list?.bytes.equals(list.bytes) ?? false;
  for (const fork of [...state.forks]) {
    if ((await revive(harness, fork)) && isSameList) continue;
    await harness.rest(fork.session);
    await harness.end(fork);
  }
  if (!isSameList) {
    if (harness.list) harness.say(`Took over the committed changes to ${LIST}.`);
    state.tracks = carried(state.tracks, harness.list?.features ?? [], list.features);
    harness.trust(list);
  }
  state.specFile = [state.specFile, ...SPEC_NAMES].find((name) => name && existsSync(join(directory, name)));
  for (const warning of list.warnings) harness.say(warning);
  if (harness.isNewRun && existsSync(join(directory, ".env")) && !existsSync(join(directory, LOCAL_FILES)))
    harness.say(
      `Checks run in a clean clone. If they need an ignored .env, name it in ${LOCAL_FILES} and commit that.`,
    );
  harness.heartbeat.start();
  await harness.save();
}

/** Gives the job that the last run left, if it can go on. */
export async function leftJob(harness: Harness): Promise<Job | undefined> {
  const { state } = harness;
  if (state.job) await recover(harness, state.job);
  if (state.job?.kind !== "init") return state.job;
  const advice = "Finish it first, by running the same project init again.";
  throw new PerdureError("conflict", `This project's init was interrupted. ${advice}`);
}
