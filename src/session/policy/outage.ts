import { backoff } from "../../base/wait.js";
import type { SessionEvent } from "../format/events.js";
import type { Fallback, Header, Run, State } from "../format/state.js";
import { type Decision, fail, notice, type RuntimeState, record } from "./decision.js";

// What a run does while its provider is down: wait, let the fallback model take over, or give up.

type Failure = NonNullable<Run["failure"]>;

const LONGEST_BACKOFF_MS = 30_000;
/** In a long outage a pause may be this share of the time so far, so that days of it add few entries. */
const SHARE_OF_OUTAGE = 1 / 30;
const LONGEST_PAUSE_MS = 300_000;
/** After this many failures `Retry-After` can only lengthen a pause, or a server that says 0 would be called nonstop. */
const PROMPT_RETRIES = 6;
const TRIES_IF_NEVER_REACHED = 4;
const TRIES_PER_MODEL = 3;
/** An outage of this length is worth a chat message, or another model. */
const NOTICEABLE_MS = 10_000;

/** The model that gets the next request. */
export function modelOf({ run, model }: Header): string {
  return run?.fallback?.role === "active" ? run.fallback.model : model;
}

export function backoffMs(failures: number): number {
  return backoff(failures, LONGEST_BACKOFF_MS);
}

function pauseAfter({ at, retryAfterMs }: Failure, failures: number, since: number): number {
  const longest = Math.min(Math.max(LONGEST_BACKOFF_MS, (at - since) * SHARE_OF_OUTAGE), LONGEST_PAUSE_MS);
  // The failure's own time spreads sessions apart, and gives the same answer after a restart.
  if (retryAfterMs === undefined) return Math.ceil(backoff(failures, longest) * (1 + (at % 64) / 256));
  return Math.ceil(Math.max(retryAfterMs, failures > PROMPT_RETRIES ? backoff(failures - PROMPT_RETRIES, longest) : 0));
}

function inWords(ms: number): string {
  if (ms < 90_000) return `${Math.ceil(ms / 1000)} s`;
  return ms < 5_400_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

/** Records the events, and tells the run's chat and a sub-agent's ancestors. Nobody is waiting for a schedule's run. */
function announce({ replyTo, schedule }: Run, events: SessionEvent[], text: string): Decision {
  const toChat: SessionEvent[] =
    replyTo && schedule === undefined ? [{ type: "outgoing", to: replyTo, message: { kind: "text", text } }] : [];
  return { kind: "record", events: [...events, ...toChat], forAncestors: [notice("people", `A sub-agent: ${text}`)] };
}

function switchModel(header: Header, run: Run, { model, role }: Fallback, cause: string): Decision {
  const text = `${cause} ${role === "active" ? `${model} takes over for this run` : `Going back to ${header.model}`}.`;
  const events: SessionEvent[] = [{ type: "fallback", model, role }, notice("people", text)];
  return run.fallback ? record(...events) : announce(run, events, text);
}

/** A fallback that can't work must not end a run that could still wait for its own model. */
export function failOrDropFallback(header: Header, run: Run, error: string): Decision {
  if (run.fallback?.role !== "active") return fail(error);
  return switchModel(header, run, { ...run.fallback, role: "dropped" }, error);
}

function wasNeverReached({ header, context }: State, run: Run, failure: Failure): boolean {
  if (!failure.unreachable || run.failures < TRIES_IF_NEVER_REACHED) return false;
  // An earlier process chose to wait longer, so the address had answered that one.
  if ((run.outage?.tries ?? 0) >= TRIES_IF_NEVER_REACHED) return false;
  const replies = context.items.filter((item) => item.kind === "reply");
  return replies.length > 0 ? !replies.some(({ model }) => model === modelOf(header)) : context.summary === null;
}

function waitFor(run: Run, failure: Failure, times: { since: number; retryAt: number; until: number }): Decision {
  const { since, retryAt, until } = times;
  const scheduled: SessionEvent = { type: "retry_scheduled", cause: failure.message, ...times };
  const wasNoticeable = run.outage !== undefined && run.outage.retryAt - since >= NOTICEABLE_MS;
  if (wasNoticeable || retryAt - since < NOTICEABLE_MS) return record(scheduled);
  const plan = `Trying again in ${inWords(retryAt - failure.at)}, and for up to ${inWords(until - failure.at)}.`;
  return announce(run, [scheduled], `${failure.message} ${plan}`);
}

/** Undefined when it is time for the next try. */
export function afterTransient(state: State, run: Run, failure: Failure, runtime: RuntimeState): Decision | undefined {
  const { header } = state;
  const { failures, fallback, outage } = run;
  if (outage?.tries === failures) return undefined;
  const since = outage?.since ?? failure.at;
  const until = since + (header.outageMs ?? runtime.outageMs);
  const pause = pauseAfter(failure, failures, since);
  const isOver = failures > runtime.limits.modelRetries || failure.at >= until;
  const asksTooLong = failure.at + (failure.retryAfterMs ?? 0) > until;

  const model = runtime.fallbackModel;
  const needsFallback = isOver || asksTooLong || failures >= TRIES_PER_MODEL || pause >= NOTICEABLE_MS;
  if (!fallback && model !== undefined && model !== header.model && needsFallback) {
    return switchModel(header, run, { model, role: "active" }, failure.message);
  }
  const tried = `${failure.message} (${failures} ${failures === 1 ? "try" : "tries"})`;
  if (failures > runtime.limits.modelRetries) return fail(tried);
  if (isOver) return fail(`${tried} The run waited ${inWords(failure.at - since)}, and PERDURE_OUTAGE allows no more.`);
  if (wasNeverReached(state, run, failure)) return failOrDropFallback(header, run, tried);
  if (asksTooLong) {
    const asked = `It asks for a wait of ${inWords(pause)}, which is more than PERDURE_OUTAGE allows.`;
    return failOrDropFallback(header, run, `${failure.message} ${asked}`);
  }
  if (fallback && fallback.role !== "dropped" && failures - fallback.after >= TRIES_PER_MODEL) {
    const other = fallback.role === "active" ? "standby" : "active";
    return switchModel(header, run, { ...fallback, role: other }, failure.message);
  }
  const retryAt = Math.min(failure.at + pause, until);
  return retryAt > runtime.now ? waitFor(run, failure, { since, retryAt, until }) : undefined;
}
