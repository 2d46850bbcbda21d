import type { Settlement } from "../api/requests.js";
import type { RunResult } from "../api/views.js";
import { LIMIT_QUESTION, type Pending } from "../session/format/state.js";
import { type Harness, Stop } from "./harness.js";
import { GO_ON, ONLY_UNDONE, UNATTENDED } from "./prompts.js";
import { splitReply } from "./proposal.js";
import { type Job, trackOf } from "./state.js";
import { announceWait } from "./waiting.js";

// Talking to one agent's session.

const LONGEST_OUTAGE_MS = 366 * 86_400_000;
const OUTAGE_NOTICE_MS = 10_000;

/** `atLimit` is set when the limit on steps ended it. */
type Turn = RunResult & { atLimit?: boolean };

async function charge(harness: Harness, job: Job, session: string): Promise<void> {
  const { cost } = (await harness.sessions.get(session)).usage;
  const more = cost - (job.charged[session] ?? 0);
  job.charged[session] = cost;
  harness.state.cost += more;
  if (job.feature !== undefined) trackOf(harness.state, job.feature).cost += more;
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
  const share = harness.budget / Math.max(1, harness.state.forks.filter(({ phase }) => phase !== "ready").length);
  const { maxCost } = harness.request.session ?? {};
  return share > 0 && share <= (maxCost ?? Number.MAX_VALUE)
    ? { maxCost: share, isOwn: true }
    : { maxCost, isOwn: false };
}

/** Says what a wait is for, if that is the provider. */
function watchOutage(harness: Harness, session: string): NodeJS.Timeout {
  let told: string | undefined;
  async function look(): Promise<void> {
    const { outage } = await harness.sessions.get(session);
    if (!outage || outage.since === told) return;
    told = outage.since;
    const line = `Waiting for the model's provider: ${outage.cause}`;
    harness.say(line);
    await harness.announce(line);
  }
  return setInterval(() => look().catch(() => {}), OUTAGE_NOTICE_MS);
}

async function attend(harness: Harness, job: Job, session: string, text: string, key: string): Promise<Turn> {
  const { sessions, signal } = harness;
  // The run's own limit on time is what ends a wait for the provider.
  const { approve, toolchain, outageMs = LONGEST_OUTAGE_MS, model: given } = harness.request.session ?? {};
  const model = (await sessions.get(session)).agent === null ? given : undefined;
  let input: number | undefined;
  for (let gaveUp = false; ; ) {
    harness.checkLimits();
    const { maxCost, isOwn } = costLimit(harness);
    const updated = await sessions.update(session, { model, approve, toolchain, outageMs, maxCost: maxCost ?? null });
    if (updated.model === "offline" && given === undefined) throw new Stop("No model is configured.");
    input ??= (await sessions.send(session, { text, key, automated: true })).seq;
    const result = await sessions.wait(session, { input, signal });
    await charge(harness, job, session);
    if (result.status !== "waiting") return gaveUp ? { ...result, outcome: "completed", atLimit: true } : result;
    harness.checkLimits();
    const [pending] = result.pending;
    const answer = pending && answerTo(harness, pending, updated.approve === "auto", isOwn);
    if (!pending || !answer) {
      await announceWait(harness, job, result);
      throw new Stop("A session is waiting for a person.", result);
    }
    gaveUp = "allow" in answer && !answer.allow && !pending.child;
    await sessions.settle(session, pending.id, answer);
  }
}

/** The agent is woken when a task ends, so the turn lasts until then, though not for ever. */
async function afterTasks(harness: Harness, job: Job, result: Turn): Promise<Turn> {
  const { sessions } = harness;
  const { tasks, status } = await sessions.get(result.session);
  if (tasks.length === 0 && status !== "running") return result;
  const late = AbortSignal.timeout(harness.checkTimeoutMs);
  const signal = AbortSignal.any([harness.signal, late]);
  const last = await sessions.wait(result.session, { tasks: true, signal }).catch((error) => {
    if (!late.aborted) throw error;
  });
  if (!last || last.status === "waiting") await harness.rest(result.session);
  await charge(harness, job, result.session);
  return last?.outcome === "completed" ? last : result;
}

/** Sends `text` unless `key` was sent before, and waits for the agent's last words. */
export async function ask(harness: Harness, job: Job, session: string, text: string, key: string): Promise<Turn> {
  const watching = watchOutage(harness, session);
  try {
    const result = await attend(harness, job, session, text, key);
    if (result.outcome === "failed") throw new Stop(`The model failed in ${session}: ${result.error}`);
    if (result.outcome === "cancelled") throw new Stop(`The run in ${session} was cancelled.`);
    return await afterTasks(harness, job, result);
  } catch (caught) {
    const error = harness.signal.aborted ? harness.signal.reason : caught;
    if (error instanceof Stop && !error.waiting) {
      await harness.rest(session);
      await charge(harness, job, session);
    }
    throw error;
  } finally {
    clearInterval(watching);
  }
}

/** Stores what the job's agent is told next. */
export function tell(harness: Harness, job: Job, message: string): Promise<void> {
  if (job.turn === 0) harness.state.sessions++;
  if (job.feature !== undefined) trackOf(harness.state, job.feature).session = job.session;
  return harness.update(job, { phase: "agent", turn: job.turn + 1, message, review: undefined });
}

export async function takeTurn(harness: Harness, job: Job): Promise<void> {
  try {
    const { text, atLimit } = await ask(harness, job, job.session, job.message, `turn-${job.turn}`);
    const { reply, proposed } = splitReply(text);
    const kept = job.message.startsWith(ONLY_UNDONE) ? job.reply : reply;
    // The job is stored at each change, and a briefing is by far its largest part.
    await harness.update(job, { phase: "judging", message: "", reply: kept, proposed, atLimit });
  } catch (error) {
    if (!(error instanceof Stop) || error.waiting) throw error;
    // The last turn's run has ended, so a resumed job needs a new turn. The agent may never have had the message.
    const wasSent = (await harness.sessions.messages(job.session, { limit: 1000 })).messages.some(
      ({ text }) => text === job.message,
    );
    await harness.update(job, { turn: job.turn + 1, message: wasSent ? GO_ON : job.message });
    throw error;
  }
}
