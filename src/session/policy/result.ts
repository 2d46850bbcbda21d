import { callsOf, textOf } from "../format/calls.js";
import { type OpenCall, RESULT_TOOL, type Run, type State } from "../format/state.js";
import { type Decision, fail, notice, record } from "./decision.js";

// A run of an agent that declares an `output` ends when the model gives a result that fits it.

const MOST_REMINDERS = 2;
const REMINDER = `You have not given your result. Call ${RESULT_TOOL} now, and don't repeat your answer.`;
const NOT_ALONE = `The result was not taken. Read the other calls' results first, then call ${RESULT_TOOL} by itself.`;

/** The model has had the last word, or has given its result. */
export function afterLastWord({ header }: State, { result, reminders = 0 }: Run): Decision {
  const needsResult = header.agent !== undefined && header.tools.includes(RESULT_TOOL);
  if (result || !needsResult) return { kind: "end", outcome: "completed" };
  if (reminders >= MOST_REMINDERS) return fail(`The model did not call ${RESULT_TOOL}, so the run has no output.`);
  return record({ type: "result_requested" }, notice("model", REMINDER));
}

export function takeResult({ header, context }: State, { id: call }: OpenCall, output: unknown): Decision {
  const replies = context.items
    .filter((item) => item.kind === "reply")
    .filter(({ seq }) => seq > (header.run?.id ?? 0));
  const [last, before] = [replies.at(-1)?.parts ?? [], replies.at(-2)?.parts ?? []];
  if (callsOf(last).length > 1) return record({ type: "call_finished", call, status: "error", output: NOT_ALONE });
  // A model that had to be reminded gave its answer in the reply before.
  const text = textOf(last) || (callsOf(before).length === 0 ? textOf(before) : "");
  return record(
    { type: "call_finished", call, status: "ok", output: "The result was taken." },
    { type: "result_given", result: { output, text } },
  );
}
