import { z } from "zod";
import { Checkpoint, WorkspaceRef } from "./checkpoint.js";
import {
  Attachment,
  BlobId,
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

// Compactions store this state, so it is part of the stored format: a new field must be optional or have a default.

export const ADMIN = "admin";

export const Reasoning = z.enum(["off", "low", "medium", "high"]);
export type Reasoning = z.infer<typeof Reasoning>;

export const Approve = z.enum(["ask", "sandbox", "auto", "plan"]);
export type Approve = z.infer<typeof Approve>;

export const Delivery = z.enum(["queue", "steer", "interrupt"]);
export type Delivery = z.infer<typeof Delivery>;

export const Outcome = z.enum(["completed", "failed", "cancelled"]);
export type Outcome = z.infer<typeof Outcome>;

/** `<seq of the reply>.<position among its calls>`. Providers' own ids repeat. */
export const CallId = z.string().regex(/^\d+\.\d+$/);

export const ProjectRef = z.object({ id: z.string(), root: z.string() });
export type ProjectRef = z.infer<typeof ProjectRef>;

/** Marks a sub-agent. `ancestors` runs from the top session down to the one whose `call` waits for it. */
export const Spawn = z.object({
  ancestors: z.array(z.string()).min(1),
  call: CallId,
  mode: z.enum(["read", "fork"]),
  /** It is an agent of its own among its parent's tools, and not a copy of the parent. */
  named: z.boolean().optional(),
});
export type Spawn = z.infer<typeof Spawn>;

export const Source = z.object({
  /** `agent` is a parent's brief to its sub-agent. `program` is text that a tool or harness wrote. */
  kind: z.enum(["person", "schedule", "job", "webhook", "agent", "program"]),
  /** Who spoke in a group, or which schedule, job or webhook it was. */
  name: z.string().optional(),
  /** A person who is not the session's owner, and so settles nothing. */
  guest: z.boolean().optional(),
});
export type Source = z.infer<typeof Source>;

export const Said = z.object({ text: z.string(), source: Source, attachments: z.array(Attachment).optional() });
export type Said = z.infer<typeof Said>;

export const CallResult = z.object({
  status: z.enum(["ok", "error", "denied", "interrupted"]),
  /** The whole output, or its head and tail when `blob` holds the whole. */
  output: z.string(),
  blob: BlobId.optional(),
  media: z.array(Attachment).optional(),
});
export type CallResult = z.infer<typeof CallResult>;

/** The `tool` of the question that a run asks at its step or cost limit. */
export const LIMIT_QUESTION = "continue";

/** What a call will change, where its arguments don't show it. */
export const Preview = z.object({
  note: z.string(),
  /** A unified diff. */
  diff: z.string().optional(),
  /** The argument that the diff stands in for. */
  covers: z.string().optional(),
});
export type Preview = z.infer<typeof Preview>;

/** A file in the workspace, and a digest of what it held when the model last read or wrote it. */
export const SeenFile = z.object({ path: z.string(), version: z.string() });
export type SeenFile = z.infer<typeof SeenFile>;

/** The tool that an agent with an `output` gives its result by. */
export const RESULT_TOOL = "result";

/** `output` is JSON that fitted the agent's schema, and `text` is the answer that went with it. */
export const Result = z.object({ output: z.unknown(), text: z.string() });
export type Result = z.infer<typeof Result>;

/** What an agent's `beforeTool` said of a call. `owner` and `operator` are who must approve it. */
export const Verdict = z.object({
  kind: z.enum(["none", "allow", "deny", "owner", "operator"]),
  reason: z.string().optional(),
});
export type Verdict = z.infer<typeof Verdict>;

export const Pending = z.object({
  id: z.string(),
  /** An `event` is a tool's wait, which no person settles. Its `args` are `event` and perhaps `timeoutAt`. */
  kind: z.enum(["approval", "question", "event"]),
  tool: z.string(),
  args: JsonObject,
  preview: Preview.optional(),
  /** It takes no "always", and no program answers it in a person's place. */
  once: z.boolean().optional(),
  /** `approve: "sandbox"` would have let it run, so the answer may turn that on for the project. */
  offersSandbox: z.boolean().optional(),
  call: CallId.optional(),
  /** Only the operator can settle it, and not the session's owner. */
  by: z.literal("operator").optional(),
  /** The sub-agent that is really asking. */
  child: z.string().optional(),
});
export type Pending = z.infer<typeof Pending>;

/** A tool's wait for an event, or with none its sleep. `name` is the same on each run of the tool. */
export const Wait = z.object({ name: z.string(), event: z.string().optional(), deadline: Time.optional() });
export type Wait = z.infer<typeof Wait>;

export const OpenCall = z.object({
  id: CallId,
  phase: z.enum(["new", "asked", "allowed", "denied", "started", "deferred", "suspended", "resumed"]),
  waits: z.array(Wait).optional(),
  /** A person's answer, or the reason for a denial. */
  said: z.string().optional(),
  verdict: Verdict.shape.kind.optional(),
  /** It is the caller's, even if they have dropped the tool since. */
  forCaller: z.boolean().optional(),
  /** What its approval holds for. */
  basis: z.string().optional(),
  /** How far its tool had come when it asked a question. */
  progress: z.string().optional(),
  child: z.string().optional(),
  deadline: Time.optional(),
});
export type OpenCall = z.infer<typeof OpenCall>;

/** `standby` gives the session's own model a turn. `dropped` is for the rest of the run. */
export const Fallback = z.object({ model: z.string(), role: z.enum(["active", "standby", "dropped"]) });
export type Fallback = z.infer<typeof Fallback>;

/** When the provider began to fail, when it is tried next, and when the run gives up. */
export const OutageTimes = z.object({ since: Time, retryAt: Time, until: Time });

export const Run = z.object({
  /** The seq of the entry that began it. */
  id: Seq,
  inputs: z.array(Seq),
  replyTo: Address.optional(),
  /** The schedule that began it. */
  schedule: z.string().optional(),
  /** The last reply's calls that have no result yet. */
  calls: z.array(OpenCall),
  /** The model has had the last word. */
  replied: z.boolean(),
  /** Steps and dollars since the run began, or since a person let it go on. */
  steps: z.number(),
  cost: z.number(),
  /** Failed model calls since the last reply. `failure` is the one that is not yet dealt with. */
  failures: z.number(),
  overflows: z.number(),
  failure: ModelFailure.extend({ at: Time }).optional(),
  /** How many of those failures were replies of no use. */
  unusable: z.number().optional(),
  /** The last wait, which followed failure number `tries`. */
  outage: OutageTimes.extend({ tries: z.number() }).optional(),
  /** It got its role after failure number `after`. */
  fallback: Fallback.extend({ after: z.number() }).optional(),
  /** The replies that were cut off, and that the next or last reply continues. */
  pieces: z.array(Seq).optional(),
  /** All that it has used, with its sub-agents and summaries. */
  usage: Usage.optional(),
  result: Result.optional(),
  /** How often the model was told to give a result. */
  reminders: z.number().optional(),
  /** Set when the project has Stop hooks. They are `due` until they let the run end. */
  stopHooks: z.object({ due: z.boolean(), blocks: z.number() }).optional(),
  /** Crashes since the last finished step. */
  recoveries: z.number(),
  stopping: z.boolean(),
  /** It is stopping at this limit, past which it was not allowed to go. */
  atLimit: z.string().optional(),
});
export type Run = z.infer<typeof Run>;

export const Waiting = z.object({
  seq: Seq,
  delivery: Delivery,
  fromOwner: z.boolean(),
  /** Its writer had not seen what is pending, so it settles nothing. */
  followsUp: z.boolean().optional(),
  schedule: z.string().optional(),
});
export type Waiting = z.infer<typeof Waiting>;

export const RewindScope = z.enum(["all", "conversation", "files"]);

/** All that is needed to finish a rewind or an apply. Entry `undo` has the files as they were before the first try. */
export const OperationPlan = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("rewind"), to: Seq, scope: RewindScope, undo: Seq, handEdits: Seq.nullable() }),
  /** Merges `changed`, the files of `fork`, into the session's workspace, or into `directory` on `node`. */
  z.object({
    kind: z.literal("apply"),
    fork: z.string(),
    changed: Checkpoint,
    undo: Seq.optional(),
    directory: z.string().optional(),
    node: z.string().optional(),
  }),
]);
export type OperationPlan = z.infer<typeof OperationPlan>;
export type PlanOf<K extends OperationPlan["kind"]> = Extract<OperationPlan, { kind: K }>;

/** The small half of the state. The store keeps it beside the log, so listing and waking read no entries. */
export const Header = z.object({
  id: z.string(),
  owner: z.string(),
  name: z.string().nullable(),
  title: z.string(),
  createdAt: Time,
  updatedAt: Time,
  head: Seq,
  /** Where a fold up to `head` can start. */
  base: Seq,
  /** The name of the agent whose deployed code gives it its model, tools and instructions. */
  agent: z.string().optional(),
  model: z.string(),
  approve: Approve,
  /** The mode that plan mode replaced, and that an accepted plan brings back. */
  beforePlan: Approve.optional(),
  tools: z.array(z.string()),
  /** Those of `tools` that a program defined. A session from format 1 does not say. */
  customTools: z.array(z.string()).optional(),
  /** The fingerprint of its own instructions, which tells a change without reading the context. */
  instructed: z.string().optional(),
  maxCost: z.number().optional(),
  outageMs: z.number().optional(),
  reasoning: Reasoning.optional(),
  group: z.boolean().optional(),
  workspace: WorkspaceRef,
  project: ProjectRef.nullable(),
  parent: z.object({ id: z.string(), at: Seq }).nullable(),
  spawn: Spawn.optional(),
  checkpoint: Checkpoint.nullable(),
  /** The files that `diff` and `apply` compare with: a session's first checkpoint, or a fork's starting one. */
  origin: Checkpoint.nullable(),
  inbox: z.array(Waiting),
  /** Inputs that left the inbox when a person stopped the run. None runs until it is released. */
  held: z.array(Waiting).optional(),
  run: Run.nullable(),
  /** How the last run ended. */
  last: z.object({ outcome: Outcome, error: z.string().optional() }).nullable(),
  pending: z.array(Pending.extend({ seq: Seq })),
  compaction: z.object({ requested: z.boolean(), focus: z.string().optional(), attempts: z.number() }).optional(),
  /** The command of an `exec` that has no result yet. */
  exec: z.string().optional(),
  /** Set when that command is a rewind or an apply. It changes no file before it has a plan. */
  operation: z.object({ plan: OperationPlan.optional(), resumptions: z.number() }).optional(),
  tasks: z.array(z.string()),
  /** The chat that the last run answered, which is where a finished task reports. */
  lastReplyTo: Address.optional(),
  schedules: z.array(Schedule),
  todos: z.array(Todo),
  usage: Usage,
});
export type Header = z.infer<typeof Header>;

/** The front of the context, section by section. */
export const Briefing = z.object({
  instructions: z.string(),
  environment: z.string(),
  conventions: z.string(),
  memory: z.string(),
  skills: z.string(),
});
export type Briefing = z.infer<typeof Briefing>;
export const BRIEFING_SECTIONS: readonly (keyof Briefing)[] = Briefing.keyof().options;

export const InputItem = Said.extend({ kind: z.literal("input"), seq: Seq, at: Time });
export type InputItem = z.infer<typeof InputItem>;

export const ReplyItem = z.object({
  kind: z.literal("reply"),
  seq: Seq,
  model: z.string(),
  parts: z.array(ReplyPart),
  /** One slot for each call in `parts`, so a result without a call, or a second result, has nowhere to be. */
  results: z.array(CallResult.extend({ seq: Seq }).nullable()),
});
export type ReplyItem = z.infer<typeof ReplyItem>;

export const Item = z.discriminatedUnion("kind", [
  InputItem,
  ReplyItem,
  z.object({
    kind: z.literal("notice"),
    seq: Seq,
    text: z.string(),
    /** It is shown ahead of the input that it follows. */
    ahead: z.boolean().optional(),
  }),
]);
export type Item = z.infer<typeof Item>;

/** A hosted agent's own session, as it was at the end of a turn. */
export const AgentState = z.object({
  agent: z.string(),
  /** The agent's id for it. */
  session: z.string(),
  /** The last message or note that it had been sent. */
  told: Seq,
  /** By their paths under `$HOME`. A file is its blobs, joined. */
  files: z.array(z.object({ path: z.string(), blobs: z.array(BlobId) })),
});
export type AgentState = z.infer<typeof AgentState>;

/** The large half of the state: what the model sees. */
export const Context = z.object({
  instructions: z.string().nullable(),
  callerTools: z.array(ToolSpec),
  /** `front` opens every request until the next compaction. Changes since then were appended, up to `latest`. */
  briefing: z.object({ front: Briefing, latest: Briefing }).nullable(),
  summary: z.string().nullable(),
  /** The pins and todos as they stood at the last compaction, worded once so that the prefix holds. */
  carried: z.string(),
  pins: z.array(z.object({ seq: Seq, text: z.string() })),
  items: z.array(Item),
  /** Oldest first. */
  seen: z.array(SeenFile).optional(),
  /** The folders below the workspace whose conventions are in the briefing, in the order that calls reached them. */
  folders: z.array(z.string()).optional(),
  /** It is part of the conversation, so a fork, a rewind and a clear treat both alike. */
  agentState: AgentState.extend({ seq: Seq }).optional(),
  /** Media and reasoning in items before these positions are left out. */
  mediaFrom: Seq,
  reasoningFrom: Seq,
  /** Prunings since the last compaction, and the tokens that all prunings and compactions have saved. */
  prunings: z.number(),
  saved: z.number(),
  /** The provider's count for the request that produced the reply at `seq`. */
  measured: z.object({ seq: Seq, tokens: z.number() }).nullable(),
});
export type Context = z.infer<typeof Context>;

export const State = z.object({ header: Header, context: Context });
export type State = z.infer<typeof State>;
