import { refusedFrom } from "../context/refusal.js";
import type { SessionEvent } from "../format/events.js";
import { reportsNothing } from "../format/schedule.js";
import type { CallResult, Header, Outcome, Run, State } from "../format/state.js";
import { notice } from "./decision.js";

interface Ending {
  outcome: Outcome;
  error?: string;
  /** The model's last words, with any earlier pieces of them. */
  text: string;
}

/** A schedule whose key is refused would fail for ever, so it pauses. */
function pausedSchedule(header: Header, run: Run): SessionEvent[] {
  const schedule = header.schedules.find(({ id }) => id === run.schedule);
  if (!schedule || run.failure?.kind !== "auth") return [];
  return [{ type: "scheduled", schedule: { ...schedule, paused: run.failure.message } }];
}

function chatMessage(run: Run, { outcome, error, text }: Ending, paused: boolean): SessionEvent[] {
  const silent = text.trim() === "" || (run.schedule !== undefined && reportsNothing(text));
  if (!run.replyTo || outcome === "cancelled" || (outcome === "completed" && silent)) return [];
  const failure = `${paused ? "A schedule is paused" : "The run failed"}: ${error}`;
  const said = outcome === "completed" ? text : run.pieces ? `${text}\n\n${failure}` : failure;
  return [{ type: "outgoing", to: run.replyTo, message: { kind: "text", text: said } }];
}

export function endingEvents(state: State, ending: Ending): SessionEvent[] {
  const { run } = state.header;
  if (!run) return [];
  const { outcome, error } = ending;
  const paused = pausedSchedule(state.header, run);
  const text = run.atLimit ? `The run stopped here, at its limit on ${run.atLimit}.` : "The user stopped the run here.";
  return [
    ...paused,
    ...chatMessage(run, ending, paused.length > 0),
    ...(run.failure?.kind === "refused" ? [{ type: "turn_refused", from: refusedFrom(state.context) } as const] : []),
    ...(outcome === "cancelled" ? [notice("model", text)] : []),
    {
      type: "run_ended",
      outcome,
      inputs: run.inputs,
      error,
      usage: run.usage,
      result: outcome === "completed" ? run.result : undefined,
    },
  ];
}

/** A sub-agent's conclusion, as the result of its parent's call. */
export function conclusionOf({ outcome, error, text }: Ending): CallResult {
  if (outcome === "completed") return { status: "ok", output: text };
  if (outcome === "failed") return { status: "error", output: `The sub-agent failed: ${error}` };
  return { status: "interrupted", output: "The sub-agent was stopped." };
}
