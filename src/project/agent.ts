import type { Settlement } from "../api/requests.js";
import type { RunResult } from "../api/views.js";
import { LIMIT_QUESTION, type Pending } from "../session/format/state.js";
import { type Harness, orMissing, Stop } from "./harness.js";
import { type Job, trackOf } from "./ledger.js";
import { GO_ON, ONLY_UNDONE, UNATTENDED } from "./prompts.js";

// Talking to one agent's session.

async function charge(harness: Harness, job: Job, session: string): Promise<void> {
  const { cost } = (await harness.sessions.get(session)).usage;
  const more = cost - (job.charged[session] ?? 0);
  job.charged[session] = cost;
  harness.ledger.cost += more;
  if (job.feature !== undefined) trackOf(harness.ledger, job.feature).cost += more;
}

/** Ends the session's run and its processes, and leaves nothing that would wake it. */
export async function rest(harness: Harness, id: string): Promise<void> {
  const { sessions } = harness;
  harness.setUp.delete(id);
  let session = await sessions.get(id).catch(orMissing);
  if (!session) return;
  for (const schedule of await sessions.schedules(id)) await sessions.unschedule(schedule.id);
  while (session.status === "running" || session.status === "waiting" || session.tasks.length > 0) {
    session = await sessions.cancel(id);
    const isIdle = session.status === "idle" || session.status === "failed";
    // Restoring the files as they are stops the tasks, and changes nothing else.
    if (isIdle && session.tasks.length > 0) {
      const { seq } = await sessions.exec(id, { command: "true", pristine: true, quiet: true });
      session = await sessions.rewind(id, { to: seq, scope: "files" });
    }
  }
  await sessions.sleep(id);
}

/** What the harness answers in a person's place. The step limit ends the try, and the checks then judge it. */
function answerTo(
  harness: Harness,
  { kind, tool, args, once, by }: Pending,
  isAuto: boolean,
  ownsCostLimit: boolean,
): Settlement | undefined {
  if (tool === LIMIT_QUESTION && args.limit === "steps") return { allow: false };
  if (tool === LIMIT_QUESTION) return ownsCostLimit && harness.budget > 0 ? { allow: true } : undefined;
  if (!isAuto || once || by) return undefined;
  return kind === "approval" ? { allow: true } : { answer: UNATTENDED };
}

/** Forks that run in parallel share the remaining budget. */
function costLimit(harness: Harness): { maxCost: number | undefined; isOwn: boolean } {
  const share = harness.budget / Math.max(1, harness.ledger.forks.filter(({ phase }) => phase !== "ready").length);
  const { maxCost } = harness.options.session;
  return share > 0 && share <= (maxCost ?? Number.MAX_VALUE)
    ? { maxCost: share, isOwn: true }
    : { maxCost, isOwn: false };
}

async function attend(harness: Harness, job: Job, session: string, text: string, key: string): Promise<RunResult> {
  const { sessions, signal, options } = harness;
  const { model, approve, toolchain } = options.session;
  let input: number | undefined;
  for (let gaveUp = false; ; ) {
    harness.checkLimits();
    const { maxCost, isOwn } = costLimit(harness);
    const updated = await sessions.update(session, { model, approve, toolchain, maxCost: maxCost ?? null });
    input ??= (await sessions.send(session, { text, key, automated: true })).seq;
    const result = await sessions.wait(session, { input, signal });
    await charge(harness, job, session);
    if (result.status !== "waiting") return gaveUp ? { ...result, outcome: "completed" } : result;
    harness.checkLimits();
    const [pending] = result.pending;
    const answer = pending && answerTo(harness, pending, updated.approve === "auto", isOwn);
    if (!pending || !answer) throw new Stop("A session is waiting for a person.", result);
    gaveUp = "allow" in answer && !answer.allow && !pending.child;
    await sessions.settle(session, pending.id, answer);
  }
}

/** The agent is woken when a task ends, so the turn lasts until then, though not for ever. */
async function afterTasks(harness: Harness, job: Job, result: RunResult): Promise<RunResult> {
  const { sessions } = harness;
  const { tasks, status } = await sessions.get(result.session);
  if (tasks.length === 0 && status !== "running") return result;
  const late = AbortSignal.timeout(harness.checkTimeoutMs);
  const signal = AbortSignal.any([harness.signal, late]);
  const last = await sessions.wait(result.session, { tasks: true, signal }).catch((error) => {
    if (!late.aborted) throw error;
  });
  if (!last || last.status === "waiting") await rest(harness, result.session);
  await charge(harness, job, result.session);
  return last?.outcome === "completed" ? last : result;
}

/** Sends `text` unless `key` was sent before, and returns the agent's last words. */
export async function ask(harness: Harness, job: Job, session: string, text: string, key: string): Promise<string> {
  try {
    const result = await attend(harness, job, session, text, key);
    if (result.outcome === "failed") throw new Stop(`The model failed in ${session}: ${result.error}`);
    if (result.outcome === "cancelled") throw new Stop(`The run in ${session} was cancelled.`);
    return (await afterTasks(harness, job, result)).text;
  } catch (caught) {
    const error = harness.signal.aborted ? harness.signal.reason : caught;
    if (error instanceof Stop && !error.waiting) {
      await rest(harness, session);
      await charge(harness, job, session);
    }
    throw error;
  }
}

/** Stores what the job's agent is told next. */
export function tell(harness: Harness, job: Job, message: string): void {
  if (job.turn === 0) harness.ledger.sessions++;
  if (job.feature !== undefined) trackOf(harness.ledger, job.feature).session = job.session;
  harness.update(job, { phase: "agent", turn: job.turn + 1, message, review: undefined });
}

export async function takeTurn(harness: Harness, job: Job): Promise<void> {
  try {
    const reply = await ask(harness, job, job.session, job.message, `turn-${job.turn}`);
    harness.update(job, { phase: "judging", reply: job.message.startsWith(ONLY_UNDONE) ? job.reply : reply });
  } catch (error) {
    if (!(error instanceof Stop) || error.waiting) throw error;
    // The last turn's run has ended, so a resumed job needs a new turn. The agent may never have had the message.
    const wasSent = (await harness.sessions.messages(job.session, { limit: 1000 })).messages.some(
      ({ text }) => text === job.message,
    );
    harness.update(job, { turn: job.turn + 1, message: wasSent ? GO_ON : job.message });
    throw error;
  }
}
