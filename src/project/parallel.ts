import { settlesWithin } from "../base/wait.js";
import { newSessionId } from "../session/family.js";
import { sharesPorts } from "./checks.js";
import type { Feature } from "./feature-list.js";
import { type Harness, orMissing, Stop } from "./harness.js";
import { work } from "./job.js";
import type { Job } from "./state.js";

/** Gives each feature a copy of the directory, and a session that knows nothing of the others. */
export async function startForks(harness: Harness, features: readonly Feature[]): Promise<void> {
  const { sessions, state } = harness;
  const origin = await harness.session(newSessionId(), "forks");
  for (const { id } of features) state.forks.push(await harness.fork(origin.id, id));
  await harness.save();
  await sessions.delete(origin.id);
}

/** The merge is a job in the directory like any other, whose first try has been made already. */
async function mergeFork(harness: Harness, fork: Job): Promise<void> {
  const { feature, session, failures, reply, proposed } = fork;
  harness.state.forks = harness.state.forks.filter((other) => other !== fork);
  await work(harness, await harness.begin({ kind: "feature", feature, fork: session, failures, reply, proposed }));
}

/**
 * Keeps forks at work, and merges each when it is ready, until all that are left wait for a person. `more` gives
 * features for free workers.
 */
export async function workInForks(harness: Harness, more: () => Feature[]): Promise<void> {
  const { state, sessions, waiting, signal, request } = harness;
  const running = new Map<Job, Promise<void>>();
  const errors: unknown[] = [];
  // A session that is at work refuses to sleep.
  const sleep = (session: string): Promise<unknown> => sessions.sleep(session).catch(() => {});

  async function attend(job: Job): Promise<void> {
    try {
      await work(harness, job);
    } catch (error) {
      if (!(error instanceof Stop && error.waiting)) return void errors.push(error);
      if (sharesPorts(harness)) await sleep(job.session);
      waiting.set(job.session, error);
    }
  }

  async function launch(): Promise<void> {
    for (const session of waiting.keys())
      if ((await sessions.get(session).catch(orMissing))?.status !== "waiting") waiting.delete(session);
    for (const job of state.forks) {
      if (job.phase === "ready" || running.has(job) || waiting.has(job.session)) continue;
      // After a stop, each is taken up only to end its turn.
      if (running.size >= (request.parallel ?? 1) && !signal.aborted) break;
      const attended = attend(job).finally(() => running.delete(job));
      running.set(job, attended);
    }
  }

  try {
    while (state.forks.length > 0 && errors.length === 0) {
      await harness.readNotes();
      await launch();
      signal.throwIfAborted();
      // Where ports are shared, no fork may be at work during a merge, or its server could answer the checks.
      const isAlone = sharesPorts(harness);
      const next = isAlone && state.forks.some(({ phase }) => phase === "ready") ? [] : more();
      if (next.length > 0) await startForks(harness, next).then(launch);
      if (state.run) state.run.waiting = [...waiting.keys()];
      const ready = state.forks.find((fork) => fork.phase === "ready" && !running.has(fork));
      if (ready && !(isAlone && running.size > 0)) await mergeFork(harness, ready);
      else if (running.size > 0) {
        const firstToEnd = Promise.race(running.values());
        await harness.save();
        await settlesWithin(firstToEnd, waiting.size > 0 ? 2000 : 60_000);
      } else if (state.forks.every(({ session }) => waiting.has(session))) break;
    }
  } catch (error) {
    errors.push(error);
  }
  await Promise.all(running.values());
  if (errors.length === 0) return;
  const error =
    errors.find((each) => !(each instanceof Stop)) ?? errors.find((each) => !(each as Stop).waiting) ?? errors[0];
  if (error instanceof Stop) for (const { session } of state.forks) if (!waiting.has(session)) await sleep(session);
  throw error;
}
