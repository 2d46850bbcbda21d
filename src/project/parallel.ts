import { settlesWithin } from "../base/wait.js";
import { newSessionId } from "../session/family.js";
import type { Feature } from "./feature-list.js";
import { type Harness, orMissing, Stop } from "./harness.js";
import { work } from "./job.js";
import { rest } from "./rest.js";
import { type Job, newJob } from "./state.js";

/** Gives each feature a copy of the directory, and a session that knows nothing of the others. */
export async function startForks(harness: Harness, features: readonly Feature[]): Promise<void> {
  const { sessions, state } = harness;
  const origin = await harness.session(newSessionId(), "forks");
  for (const { id, description } of features) {
    const fork = await sessions.fork(origin.id, { name: harness.nameFor(newSessionId(), `${id} ${description}`) });
    // A fork is filled at first use, which must come while the directory's ignored files match its commit.
    await sessions.exec(fork.id, { command: "true", pristine: true, quiet: true });
    state.forks.push(newJob({ kind: "feature", feature: id, session: fork.id, base: state.good ?? "" }));
  }
  await harness.save();
  await sessions.delete(origin.id);
}

/** The merge is a job in the directory like any other, whose first try has been made already. */
function mergeJob({ feature, session, failures, reply, proposed }: Job): Job {
  return newJob({ kind: "feature", feature, session: newSessionId(), fork: session, failures, reply, proposed });
}

/** Keeps forks at work until none is left, and merges each when it is ready. `more` gives features for free workers. */
export async function workInForks(harness: Harness, workers: number, more: (room: number) => Feature[]): Promise<void> {
  const { state, sessions, waiting } = harness;
  const running = new Map<Job, Promise<void>>();
  const errors: unknown[] = [];
  const unready = (): Job[] => state.forks.filter(({ phase }) => phase !== "ready");

  async function launch(): Promise<void> {
    for (const session of waiting.keys())
      if ((await sessions.get(session).catch(orMissing))?.status !== "waiting") waiting.delete(session);
    for (const job of unready().filter((fork) => !running.has(fork) && !waiting.has(fork.session))) {
      const note = (error: unknown): void =>
        void (error instanceof Stop && error.waiting ? waiting.set(job.session, error) : errors.push(error));
      running.set(
        job,
        work(harness, job)
          .catch(note)
          .finally(() => void running.delete(job)),
      );
    }
    if (state.run) state.run.waiting = [...waiting.keys()];
  }

  try {
    while (state.forks.length > 0 && errors.length === 0) {
      harness.signal.throwIfAborted();
      await harness.readNotes();
      await launch();
      // Forks share the machine's ports. So where init.sh starts a server, none may be awake to answer a merge's checks.
      const isDraining = state.hasServers && unready().length < state.forks.length;
      const next = isDraining ? [] : more(Math.min(workers - unready().length, 2 * workers - state.forks.length));
      if (next.length > 0) await startForks(harness, next).then(launch);
      const ready = state.forks.find((fork) => fork.phase === "ready" && !running.has(fork));
      if (ready && !(state.hasServers && running.size > 0)) {
        for (const session of waiting.keys()) await sessions.sleep(session).catch(() => {});
        state.forks = state.forks.filter((other) => other !== ready);
        await work(harness, await harness.begin(mergeJob(ready)));
      } else if (running.size > 0) {
        await harness.save();
        await settlesWithin(Promise.race(running.values()), waiting.size > 0 ? 2000 : 60_000);
      } else if (waiting.size > 0) errors.push(...waiting.values());
    }
  } catch (error) {
    errors.push(error);
  }
  await Promise.all(running.values());
  if (errors.length === 0) return;
  const error =
    errors.find((each) => !(each instanceof Stop)) ?? errors.find((each) => !(each as Stop).waiting) ?? errors[0];
  if (error instanceof Stop)
    for (const { session } of state.forks) if (!waiting.has(session)) await rest(harness, session);
  throw error;
}
