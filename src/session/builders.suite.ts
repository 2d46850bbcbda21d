import { foldAll } from "./fold/fold.js";
import { project } from "./fold/projection.js";
import { NO_USAGE } from "./format/content.js";
import type { Entry, EventOf, SessionEvent } from "./format/events.js";
import type { Schedule } from "./format/schedule.js";
import type { State } from "./format/state.js";
import type { CallPlan, PreparedRun, RuntimeState } from "./policy/decision.js";

// The inputs of the table tests for `fold` and `decide`. A log begins with `created`, so a row's first event is entry 2.

/** A multiple of 64, so that a retry's jitter is zero. */
export const NOW = 64_000;

/** A function stands for an event that carries the state before it, such as a clear. */
export type Step = SessionEvent | ((state: State) => SessionEvent);

const CREATED: SessionEvent = {
  type: "created",
  id: "s",
  owner: "admin",
  name: null,
  model: "m",
  approve: "ask",
  tools: [],
  instructions: "Work.",
  workspace: { kind: "managed", name: "s" },
  project: null,
};

/** Places the events as a store does, so input to a busy session is queued. */
export function logOf(steps: readonly Step[]): Entry[] {
  const { entries } = project(undefined, [CREATED], NOW);
  for (const step of steps) {
    const state = foldAll(entries);
    const event = typeof step === "function" ? step(state) : step;
    const [entry] = project(state.header, [event], NOW).entries;
    if (!entry) throw new Error(`A store would drop this ${event.type} after entry ${state.header.head}.`);
    entries.push(entry);
  }
  return entries;
}

export const stateOf = (steps: readonly Step[]) => foldAll(logOf(steps));

const run = (more: object = {}): CallPlan => ({
  kind: "run",
  readOnly: false,
  rerun: false,
  needsApproval: false,
  ...more,
});

/** A call's plan follows from the name of its tool. */
const PLANS = {
  write: run(),
  edit: run({ changesFiles: true }),
  retryEdit: run({ changesFiles: true, rerun: true }),
  retry: run({ rerun: true }),
  read: run({ readOnly: true, rerun: true }),
  guarded: run({ needsApproval: true }),
  guardedRead: run({ readOnly: true, needsApproval: true }),
  question: { kind: "question" },
  caller: { kind: "caller" },
  unknown: { kind: "invalid", error: "No such tool." },
} satisfies Record<string, CallPlan>;

export interface Given {
  now?: number;
  liveTasks?: string[];
  checkpointed?: boolean;
  prepared?: boolean;
  window?: number;
  cost?: PreparedRun["cost"];
  refusal?: string;
  steps?: number;
  modelRetries?: number;
  fallbackModel?: string;
}

/** What the runtime would tell `decide` about this session. */
export function runtimeStateOf({ context }: State, given: Given = {}): RuntimeState {
  const { now = NOW, liveTasks, checkpointed = false, prepared = true, window = 10_000, cost, refusal } = given;
  const reply = context.items.findLast((item) => item.kind === "reply");
  const names = reply?.parts.flatMap((part) => (part.type === "call" ? (part.name as keyof typeof PLANS) : [])) ?? [];
  const preparedRun = {
    capacity: { window, maxOutput: window / 10 },
    tools: [],
    plans: new Map(names.map((name, at) => [`${reply?.seq}.${at}`, PLANS[name]])),
    cost: cost ?? { spent: 0, limit: undefined },
    refusal,
  };
  return {
    now,
    limits: { steps: given.steps ?? 4, modelRetries: given.modelRetries ?? 2, recoveries: 1 },
    outageMs: 900_000,
    fallbackModel: given.fallbackModel,
    liveTasks: new Set(liveTasks),
    checkpointed,
    prepared: prepared ? preparedRun : undefined,
  };
}

export const times = <T>(count: number, item: T): T[] => Array(count).fill(item);

export function input(text = "Hello", more: Partial<EventOf<"input">> = {}): EventOf<"input"> {
  return { type: "input", text, source: { kind: "person" }, delivery: "queue", ...more };
}

export function delivered(seq: number, more: Partial<EventOf<"delivered">> = {}): SessionEvent {
  return { type: "delivered", input: seq, text: "Later", source: { kind: "person" }, arrivedAt: NOW, ...more };
}

export function reply(text = "Done.", usage: object = {}): EventOf<"reply"> {
  const parts = [{ type: "text" as const, text }];
  return { type: "reply", model: "m", parts, finish: "stop", usage: { ...NO_USAGE, ...usage } };
}

export function calls(...names: (keyof typeof PLANS)[]): EventOf<"reply"> {
  const parts = names.map((name, at) => ({ type: "call" as const, nativeId: `c${at}`, name, args: { at } }));
  return { ...reply(), parts, finish: "calls" };
}

export const started = (call: string): SessionEvent => ({ type: "call_started", call });

export function deferred(call: string, more: Partial<EventOf<"call_deferred">> = {}): SessionEvent {
  return { type: "call_deferred", call, ...more };
}

export function finished(call: string, more: Partial<EventOf<"call_finished">> = {}): SessionEvent {
  return { type: "call_finished", call, status: "ok", output: "Fine.", ...more };
}

export function asked(more: Partial<EventOf<"asked">["pending"]>): SessionEvent {
  return { type: "asked", pending: { id: "p", kind: "approval", tool: "guarded", args: {}, ...more } };
}

export const answered = (allow: boolean, text?: string): SessionEvent => ({ type: "answered", id: "p", allow, text });

export function failed(kind: EventOf<"model_failed">["failure"]["kind"], retryAfterMs?: number): SessionEvent {
  return { type: "model_failed", failure: { kind, message: "Refused.", retryAfterMs } };
}

export function ended(outcome: EventOf<"run_ended">["outcome"] = "completed", error?: string): Step {
  return ({ header }) => ({ type: "run_ended", outcome, inputs: header.run?.inputs ?? [], error });
}

export function scheduled(nextAt: number, more: Partial<Schedule> = {}): EventOf<"scheduled"> {
  const timing = { kind: "interval", everyMs: 1000 } as const;
  return { type: "scheduled", schedule: { id: "tick", prompt: "Tick", timing, nextAt, ...more } };
}

export const CANCEL: SessionEvent = { type: "cancel_requested" };
export const RECOVERED: SessionEvent = { type: "recovered" };
/** A whole run, as entries 2 to 4 when it comes first. */
export const TURN: Step[] = [input(), reply(), ended()];
