import { oneLine } from "../../base/text.js";
import { callsOf } from "../format/calls.js";
import type { Context, ReplyItem, Run } from "../format/state.js";
import { type Decision, fail, notice, record } from "./decision.js";

// A model that answers, but gets nowhere, is told so and then stopped.

export const MOST_UNUSABLE = 4;
const MOST_PIECES = 5;
const REPEATS_TO_WARN = 3;
const MOST_REPEATS = 5;
/** An error that changes may be progress, or may only hold a time. */
const MOST_REPEATS_WITH_NEW_ERRORS = 10;

const NO_ANSWER =
  "Your last reply held no answer and no valid call. Think only briefly, then answer the user or call a tool.";
const REPEATING = "This call has failed again and again. Do something else, or tell the user what is in the way.";

/** Anthropic documents that the same request gets the same empty reply, so the next one says what was wrong. */
export function afterUnusable({ items }: Context, run: Run, message: string, retries: number): Decision | undefined {
  const tries = run.unusable ?? 0;
  if (tries >= MOST_UNUSABLE || tries > retries) return fail(`${message} (${tries} tries)`);
  const last = items.at(-1);
  return last?.kind === "notice" && last.text === NO_ANSWER ? undefined : record(notice("model", NO_ANSWER));
}

/** The newest steps in which every call failed, newest first. Any input starts the count again. */
function failedSteps({ items }: Context, run: Run): ReplyItem[] {
  const steps: ReplyItem[] = [];
  for (let at = items.length - 1; at >= 0; at--) {
    const item = items[at];
    if (item?.kind === "notice") continue;
    if (item?.kind !== "reply" || item.seq < run.id || item.results.some((result) => result?.status === "ok")) break;
    if (item.results.length > 0) steps.push(item);
  }
  return steps;
}

function callsKey({ parts }: ReplyItem): string {
  return JSON.stringify(callsOf(parts).map(({ name, args }) => [name, args]));
}

function repeating(context: Context, run: Run): Decision | undefined {
  const steps = failedSteps(context, run);
  const [last] = steps;
  if (!last) return undefined;
  const key = callsKey(last);
  const repeats = steps.filter((step) => callsKey(step) === key);
  const exact = repeats.filter(({ results }) => results.every((each, at) => each?.output === last.results[at]?.output));
  if (exact.length >= MOST_REPEATS || repeats.length >= MOST_REPEATS_WITH_NEW_ERRORS) {
    const what = `The model made the same failing call of ${callsOf(last.parts)[0]?.name} ${repeats.length} times`;
    return fail(`${what}, so the run was stopped. Its last result: ${oneLine(last.results[0]?.output ?? "", 300)}`);
  }
  return exact.length === REPEATS_TO_WARN && context.items.at(-1) === last
    ? record(notice("model", REPEATING))
    : undefined;
}

/** Undefined while the run is getting somewhere. */
export function withoutProgress(context: Context, run: Run): Decision | undefined {
  if ((run.pieces?.length ?? 0) < MOST_PIECES) return repeating(context, run);
  return fail(`The reply was cut off at the model's output limit ${MOST_PIECES} times. Ask for the rest, or for less.`);
}
