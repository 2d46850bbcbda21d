import type { Cut } from "../context/compaction.js";
import type { Capacity } from "../context/tokens.js";
import type { JsonObject, ToolSpec } from "../format/content.js";
import type { EventOf, SessionEvent } from "../format/events.js";
import type { Schedule } from "../format/schedule.js";
import type { OpenCall, OperationPlan, Outcome, Pending } from "../format/state.js";

/** What the runtime's tools make of a call. */
export type CallPlan = {
  /** What a person is asked about, where the arguments were repaired. */
  repaired?: JsonObject;
  /** There is a hook before calls, whose verdict must be stored first. */
  needsReview?: boolean;
  /** Not even a verdict can allow it. */
  needsPerson?: boolean;
} & (
  | { kind: "invalid"; error: string; denied?: boolean }
  | { kind: "question" }
  | { kind: "result"; output: unknown }
  /** A tool that the caller runs. */
  | { kind: "caller" }
  | { kind: "run"; readOnly: boolean; rerun: boolean; needsApproval: boolean; changesFiles?: boolean }
);

/** What a run needs beyond the log. */
export interface PreparedRun {
  capacity: Capacity;
  tools: readonly ToolSpec[];
  /** One for each open call. */
  plans: ReadonlyMap<string, CallPlan>;
  /** Dollars spent by the run whose budget this one uses: its own, or for a sub-agent the top session's. */
  cost: { spent: number; limit: number | undefined };
  /** Why the owner may spend no more. */
  refusal: string | undefined;
}

/** What `decide` needs to know that is not in the log. */
export interface RuntimeState {
  now: number;
  limits: { steps: number; modelRetries: number; recoveries: number };
  /** How long to wait out an outage, unless the session says. */
  outageMs: number;
  /** Undefined unless one is set, and this process can call it. */
  fallbackModel: string | undefined;
  /** The background tasks whose processes are running. */
  liveTasks: ReadonlySet<string>;
  /** Whether the last checkpoint is known to match the files. */
  checkpointed: boolean;
  /** Undefined until the session is prepared. */
  prepared: PreparedRun | undefined;
}

export type Decision =
  | { kind: "wait"; until: number | null }
  | { kind: "record"; events: SessionEvent[]; forAncestors?: SessionEvent[] }
  | { kind: "deliver"; input: number }
  /** A person's message settles what was pending before it. */
  | { kind: "settle"; pending: Pending; input: number }
  | { kind: "prepare" }
  | { kind: "generate" }
  | { kind: "review"; calls: string[] }
  | { kind: "stop_hooks" }
  | { kind: "ask"; pending: Pending }
  /** The files must be saved before these calls may change them. */
  | { kind: "checkpoint"; calls: string[] }
  | { kind: "execute"; calls: string[] }
  /** A suspended call's sleep or timeout is over. */
  | { kind: "resume"; call: string }
  /** The call was under way when its process died, and may not run again. */
  | { kind: "report_crash"; call: string }
  /** The call gets this result in place of its own, and its sub-agent is stopped. */
  | { kind: "abandon"; call: OpenCall; status: "error" | "interrupted"; output: string }
  | { kind: "report_exec"; command: string }
  /** A rewind or an apply was cut off while it changed files. */
  | { kind: "finish_operation"; plan: OperationPlan }
  | { kind: "report_task"; name: string }
  | { kind: "fire"; schedule: Schedule }
  | { kind: "compact"; cut: Cut; useModel: boolean }
  | { kind: "end"; outcome: Outcome; error?: string };

export type DecisionOf<K extends Decision["kind"]> = Extract<Decision, { kind: K }>;
export type Step = Exclude<Decision, { kind: "wait" }>;

export function record(...events: SessionEvent[]): Step {
  return { kind: "record", events };
}

export function notice(audience: EventOf<"notice">["audience"], text: string): SessionEvent {
  return { type: "notice", audience, text };
}

export function fail(error: string): Step {
  return { kind: "end", outcome: "failed", error };
}
