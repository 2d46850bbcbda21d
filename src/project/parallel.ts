import { newSessionId } from "../session/family.js";
import { rest } from "./agent.js";
import type { Feature } from "./feature-list.js";
import { type Harness, Stop } from "./harness.js";
import { work } from "./job.js";
import { type Job, newJob } from "./ledger.js";

/** Gives each feature a copy of the directory, and a session that knows nothing of the others. */
export async function startForks(harness: Harness, features: readonly Feature[]): Promise<void> {
  const { sessions, ledger } = harness;
  const origin = await harness.session(newSessionId(), "forks");
  for (const { id, description } of features) {
    const fork = await sessions.fork(origin.id, { name: harness.nameFor(newSessionId(), `${id} ${description}`) });
    ledger.forks.push(newJob({ kind: "feature", feature: id, session: fork.id, base: ledger.good ?? "" }));
    // A fork is filled at first use, which must come while the directory's ignored files match its commit.
    await sessions.exec(fork.id, { command: "true", pristine: true, quiet: true });
  }
  harness.save();
  await sessions.delete(origin.id);
}

/** The merge is a job in the directory like any other, whose first try has been made already. */
function mergeJob({ feature, session, failures, reply }: Job): Job {
  return newJob({ kind: "feature", feature, session: newSessionId(), fork: session, failures, reply });
}

/**
 * Lets the forks work side by side, then merges and verifies them one at a time. All are asleep by then, so that no
 * fork's server answers a check.
 */
export async function finishForks(harness: Harness): Promise<void> {
  const { ledger } = harness;
  const outcomes = await Promise.allSettled(ledger.forks.map((job) => work(harness, job)));
  const errors: unknown[] = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
  const waiting = errors.map((error) => error instanceof Stop && error.waiting?.session);
  for (const { session } of ledger.forks) if (!waiting.includes(session)) await rest(harness, session);
  if (errors.length > 0) throw errors.find((error) => !(error instanceof Stop)) ?? errors[0];
  for (const fork of [...ledger.forks]) {
    harness.signal.throwIfAborted();
    ledger.forks = ledger.forks.filter((other) => other !== fork);
    await work(harness, harness.begin(mergeJob(fork)));
  }
}
