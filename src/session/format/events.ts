import { z } from "zod";
import { Checkpoint, WorkspaceRef } from "./checkpoint.js";
import {
  Attachment,
  BlobId,
  Finish,
  JsonObject,
  ModelFailure,
  ReplyPart,
  Seq,
  Time,
  Todo,
  ToolSpec,
  Usage,
} from "./content.js";
import { Address, Schedule } from "./schedule.js";
import {
  AgentState,
  Approve,
  Briefing,
  CallId,
  CallResult,
  Delivery,
  Fallback,
  OperationPlan,
  OutageTimes,
  Outcome,
  Pending,
  ProjectRef,
  Reasoning,
  Result,
  RewindScope,
  Said,
  SeenFile,
  Spawn,
  State,
  Verdict,
  Wait,
} from "./state.js";

// The stored format. Old entries must load for ever: add event types and optional fields, and change nothing else.

function event<const T extends string, S extends z.ZodRawShape>(
  type: T,
  shape: S,
): z.ZodObject<{ type: z.ZodLiteral<T>; seq: typeof Seq; at: typeof Time } & S> {
  return z.object({ type: z.literal(type), seq: Seq, at: Time, ...shape });
}

export const Outgoing = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("text"), text: z.string() }),
  z.object({ kind: z.literal("pending"), pending: Pending }),
  z.object({ kind: z.literal("file"), file: Attachment }),
]);
export type Outgoing = z.infer<typeof Outgoing>;

const lifecycle = [
  event("created", {
    id: z.string(),
    owner: z.string(),
    name: z.string().nullable(),
    agent: z.string().optional(),
    model: z.string(),
    approve: Approve,
    tools: z.array(z.string()),
    customTools: z.array(z.string()).optional(),
    instructions: z.string().optional(),
    workspace: WorkspaceRef,
    project: ProjectRef.nullable(),
    maxCost: z.number().optional(),
    outageMs: z.number().optional(),
    reasoning: Reasoning.optional(),
    /** Several people talk here, so it gets none of its owner's memory, other sessions or rules. */
    group: z.boolean().optional(),
    spawn: Spawn.optional(),
  }),
  event("configured", {
    name: z.string().nullable().optional(),
    title: z.string().optional(),
    /** Null is the built-in agent. */
    agent: z.string().nullable().optional(),
    model: z.string().optional(),
    approve: Approve.optional(),
    tools: z.array(z.string()).optional(),
    customTools: z.array(z.string()).optional(),
    instructions: z.string().nullable().optional(),
    /** Tools that the caller runs. A call of one waits for `call_finished`. */
    callerTools: z.array(ToolSpec).optional(),
    maxCost: z.number().nullable().optional(),
    outageMs: z.number().nullable().optional(),
    reasoning: Reasoning.nullable().optional(),
    workspace: WorkspaceRef.optional(),
    project: ProjectRef.nullable().optional(),
  }),
  /** A fork's first entry of its own. */
  event("forked", {
    id: z.string(),
    parent: z.string(),
    name: z.string().nullable(),
    workspace: WorkspaceRef,
    checkpoint: Checkpoint.nullable(),
  }),
  event("woke", {}),
  /** The process that held the session died during a run. */
  event("recovered", {}),
  /** Another process needs the session. Its holder puts it to sleep once it is idle. */
  event("handover_requested", {}),
] as const;

const conversation = [
  /** It starts a run at once unless it is `queued`, which the store sets. */
  event("input", {
    ...Said.shape,
    key: z.string().optional(),
    delivery: Delivery,
    replyTo: Address.optional(),
    queued: z.boolean().optional(),
    /** The pending item that its writer saw, or null for none. It settles no other. */
    answers: z.string().nullable().optional(),
  }),
  /** A queued input is held until a person releases it, goes back into the inbox, or is withdrawn for good. */
  event("queue_changed", { input: Seq, change: z.enum(["held", "released", "withdrawn"]) }),
  /** A queued input enters the conversation. As an `answer`, the model gets it as the result of its question. */
  event("delivered", {
    ...Said.shape,
    input: Seq,
    arrivedAt: Time,
    replyTo: Address.optional(),
    answer: z.boolean().optional(),
  }),
  /** History from elsewhere. It starts no run. */
  event("said", Said.shape),
  event("reply", {
    model: z.string(),
    parts: z.array(ReplyPart),
    finish: Finish,
    usage: Usage,
    /** The next reply continues its text. */
    unfinished: z.boolean().optional(),
    /** The positions, among its calls, of those to tools that the caller had when it was asked for. */
    forCaller: z.array(z.int()).optional(),
  }),
  event("agent_saved", { saved: AgentState }),
  event("model_failed", { failure: ModelFailure }),
  event("retry_scheduled", { cause: z.string(), ...OutageTimes.shape }),
  event("fallback", Fallback.shape),
  /** What the provider refused, from this position on, stays out of later requests. */
  event("turn_refused", { from: Seq }),
  /** Blocks that a provider refused stay out of later requests. */
  event("set_aside", { what: z.enum(["media", "reasoning"]) }),
  event("notice", {
    text: z.string(),
    audience: z.enum(["model", "people", "both"]),
    /** The files that it says the model was not shown. */
    unseen: z.array(BlobId).optional(),
  }),
  event("briefed", { briefing: Briefing }),
  event("todos_set", { todos: z.array(Todo) }),
  /** `text` is null to unpin. */
  event("pinned", { message: Seq, text: z.string().nullable() }),
  event("cancel_requested", {}),
  /** The model ended its turn without the result that its agent's `output` asks for. */
  event("result_requested", {}),
  event("result_given", { result: Result }),
  /** A project's Stop hooks must be asked before the run ends, have sent the model back to work, or let it end. */
  event("stop_hooks", { status: z.enum(["due", "blocked", "passed"]) }),
  event("run_ended", {
    outcome: Outcome,
    inputs: z.array(Seq),
    error: z.string().optional(),
    usage: Usage.optional(),
    result: Result.optional(),
  }),
] as const;

const calls = [
  event("call_reviewed", { call: CallId, verdict: Verdict }),
  event("call_started", { call: CallId }),
  /** The result will come from outside: from a sub-agent, or from the caller. */
  event("call_deferred", { call: CallId, child: z.string().optional(), deadline: Time.optional() }),
  event("call_finished", {
    call: CallId,
    ...CallResult.shape,
    checkpoint: Checkpoint.optional(),
    seen: z.array(SeenFile).optional(),
    /** Folders with conventions that the call was the first to reach. */
    folders: z.array(z.string()).optional(),
  }),
  /** `basis` is a digest of the tool, and of the state that the preview shows. */
  event("asked", { pending: Pending, basis: z.string().optional(), progress: z.string().optional() }),
  event("answered", { id: z.string(), allow: z.boolean(), text: z.string().optional() }),
  /** A sub-agent's question that no longer stands. */
  event("withdrawn", { id: z.string() }),
  /** Model use outside the conversation: a summariser's, a sub-agent's, or a failed call's. */
  event("spent", { usage: Usage }),
] as const;

const inCall = { call: CallId, name: z.string() };
/** A value is kept as JSON text, so that it comes back exactly. With none, it is undefined. */
const json = z.string().optional();

/** What a durable tool does between its start and its result. */
const durable = [
  event("step_started", inCall),
  event("step_finished", {
    ...inCall,
    json,
    error: z.object({ name: z.string(), message: z.string(), code: z.string().optional() }).optional(),
  }),
  /** `json` is the loop's next state or its result. The call's entries in `forgets` are never read again. */
  event("round_ended", {
    ...inCall,
    round: z.number(),
    json,
    done: z.boolean(),
    forgets: z.object({ after: Seq, through: Seq }),
  }),
  event("wait_started", { call: CallId, wait: Wait }),
  /** With no `emit`, its time ran out. */
  event("wait_ended", { ...inCall, json, emit: z.string().optional() }),
  /** No process runs the call until one of these waits ends. */
  event("call_suspended", { call: CallId, waits: z.array(z.string()) }),
  event("call_resumed", { call: CallId }),
] as const;

const workspace = [
  /** With `since`, it also stands for the entries from there on, since no step had changed a file yet. */
  event("checkpoint", {
    checkpoint: Checkpoint,
    reason: z.enum(["run", "hand_edits", "task", "sleep", "import", "cut_off", "turn"]),
    since: Seq.optional(),
  }),
  /** A command that a person or a harness runs, with no model. An `operation` is a rewind of files or an apply. */
  event("exec_started", { command: z.string(), operation: z.boolean().optional() }),
  /** The files are saved, and are about to change. `rewound` or `exec_finished` ends the operation. */
  event("operation_planned", { plan: OperationPlan }),
  /** Stored before an operation that was cut off goes on, which bounds the attempts. */
  event("operation_resumed", {}),
  event("exec_finished", {
    command: z.string(),
    exitCode: z.number().nullable(),
    output: z.string(),
    blob: BlobId.optional(),
    /** Kept from the model. */
    quiet: z.boolean().optional(),
    checkpoint: Checkpoint.optional(),
  }),
  event("task_started", { name: z.string() }),
  event("task_ended", { name: z.string() }),
] as const;

/** `state` is the whole state just after the entry, so a fold can start there. Followers get these without it. */
const context = [
  event("compaction_requested", { focus: z.string().optional() }),
  /** Stored before the summariser is called, which bounds the attempts across crashes. */
  event("compaction_started", {}),
  event("compaction_skipped", {}),
  event("pruned", { before: Seq }),
  event("compacted", {
    summary: z.string(),
    by: z.enum(["model", "extract", "import"]),
    tokensBefore: z.number(),
    tokensAfter: z.number(),
    state: State.optional(),
  }),
  event("cleared", { state: State.optional() }),
  event("rewound", { to: Seq, scope: RewindScope, state: State.optional() }),
] as const;

const outside = [
  /** Adds a schedule, or replaces the one with its id. */
  event("scheduled", { schedule: Schedule }),
  event("unscheduled", { id: z.string() }),
  event("outgoing", { to: Address, message: Outgoing }),
  event("outgoing_settled", { outgoing: Seq, error: z.string().optional() }),
  /** A surface's own bookkeeping, kept with the session and ignored by the agent. */
  event("annotated", { topic: z.string(), data: JsonObject }),
] as const;

export const Entry = z.discriminatedUnion("type", [
  ...lifecycle,
  ...conversation,
  ...calls,
  ...durable,
  ...workspace,
  ...context,
  ...outside,
]);
export type Entry = z.infer<typeof Entry>;
export type EntryType = Entry["type"];
export type EntryOf<T extends EntryType> = Extract<Entry, { type: T }>;

type Unplaced<E> = E extends unknown ? Omit<E, "seq" | "at"> & { at?: number } : never;

/** An entry before the store gives it a position. `at` is set only for history from elsewhere. */
export type SessionEvent = Unplaced<Entry>;
export type EventOf<T extends EntryType> = Extract<SessionEvent, { type: T }>;

export type BaseEntry = EntryOf<"compacted" | "cleared" | "rewound">;

/** Whether a fold can start at this entry. */
export function isBase(entry: Entry): entry is BaseEntry {
  return entry.type === "compacted" || entry.type === "cleared" || entry.type === "rewound";
}
