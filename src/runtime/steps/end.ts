import { roomOf } from "../../session/context/tokens.js";
import { lastTextOfRun } from "../../session/format/calls.js";
import type { SessionEvent } from "../../session/format/events.js";
import { reportsNothing } from "../../session/format/schedule.js";
import type { Header, Outcome, Run } from "../../session/format/state.js";
import type { HeldSession } from "../engine/leased-session.js";
import { storeOutput } from "../log/contents.js";
import { type Also, parentOf, toAncestors } from "../log/family.js";
import { changesBetween } from "../resources/checkpoints.js";

interface Ending {
  outcome: Outcome;
  error?: string;
}

/** A last reply that is committed together with the end of its run. */
interface LastReply {
  events: SessionEvent[];
  also: Also;
  text: string;
}

const MOST_FILES_NAMED = 50;
const SMALLEST_WINDOW = { window: 8000 };

/** A schedule whose key is refused would fail for ever, so it pauses. */
function pausedSchedule(header: Header, run: Run): SessionEvent[] {
  const schedule = header.schedules.find(({ id }) => id === run.schedule);
  if (!schedule || run.failure?.kind !== "auth") return [];
  return [{ type: "scheduled", schedule: { ...schedule, paused: run.failure.message } }];
}

function chatMessage(run: Run, { outcome, error }: Ending, text: string, paused: boolean): SessionEvent[] {
  const silent = text.trim() === "" || (run.schedule !== undefined && reportsNothing(text));
  if (!run.replyTo || outcome === "cancelled" || (outcome === "completed" && silent)) return [];
  const said = outcome === "completed" ? text : `${paused ? "A schedule is paused" : "The run failed"}: ${error}`;
  return [{ type: "outgoing", to: run.replyTo, message: { kind: "text", text: said } }];
}

async function changesOfFork({ engine, header }: HeldSession): Promise<string> {
  if (header.spawn?.mode !== "fork" || !header.checkpoint) return "";
  const files = await changesBetween(engine, header.origin, header.checkpoint);
  if (typeof files === "string") return `\n\n[${files}]`;
  if (files.length === 0) return "\n\n[It changed no files.]";
  const named = files.slice(0, MOST_FILES_NAMED).map(({ path, status }) => `${status} ${path}`);
  const more = files.length > named.length ? [`and ${files.length - named.length} more`] : [];
  return `\n\n[Its copy has these changes. Merge them with task {"apply":"${header.id}"}.\n${[...named, ...more].join("\n")}]`;
}

/** A sub-agent's conclusion is its parent's result. One commit holds both, so the parent gets exactly one. */
async function reportToParent(held: HeldSession, { outcome, error }: Ending, text: string): Promise<Also> {
  const { header, engine, kit } = held;
  const session = parentOf(header);
  if (!header.spawn || !session) return [];
  const said = { completed: text, failed: `The sub-agent failed: ${error}`, cancelled: "The sub-agent was stopped." };
  const result = await storeOutput(
    engine,
    said[outcome] + (await changesOfFork(held)),
    roomOf(kit?.model ?? SMALLEST_WINDOW),
  );
  const status = ({ completed: "ok", failed: "error", cancelled: "interrupted" } as const)[outcome];
  const withdrawn = header.pending.map(({ id }): SessionEvent => ({ type: "withdrawn", id }));
  return [
    ...toAncestors(header, withdrawn),
    { session, events: [{ type: "call_finished", call: header.spawn.call, status, ...result }] },
  ];
}

export async function endRun(held: HeldSession, ending: Ending, last?: LastReply): Promise<void> {
  const { header, state, engine } = held;
  const { run } = header;
  if (!run) return;
  const { outcome, error } = ending;
  const text = last?.text ?? lastTextOfRun(state);
  const paused = pausedSchedule(header, run);
  const stopped: SessionEvent = { type: "notice", audience: "model", text: "The user stopped the run here." };
  const events: SessionEvent[] = [
    ...(last?.events ?? []),
    ...paused,
    ...chatMessage(run, ending, text, paused.length > 0),
    ...(outcome === "cancelled" ? [stopped] : []),
    { type: "run_ended", outcome, inputs: run.inputs, error },
  ];
  await held.append(events, { also: [...(last?.also ?? []), ...(await reportToParent(held, ending, text))] });
  const parent = parentOf(header);
  if (parent) engine.scheduler.wake(parent);
}
