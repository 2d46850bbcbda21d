import { z } from "zod";
import { Attachment, Delta, JsonObject, Seq, Todo, Usage } from "../session/format/content.js";
import type { Entry } from "../session/format/events.js";
import { Timing } from "../session/format/schedule.js";
import { Approve, Outcome, Pending, ProjectRef, Reasoning, RewindScope, Source } from "../session/format/state.js";

const Instant = z.string().describe("ISO 8601");

export const Status = z.enum(["idle", "running", "waiting", "failed"]);

/** The provider is failing. The run tries again at `retryAt`, and gives up at `until`. */
export const Outage = z.object({
  cause: z.string(),
  tries: z.number(),
  since: Instant,
  retryAt: Instant,
  until: Instant,
});

/** What a running session is busy with. */
export const Activity = z.object({
  kind: z.enum(["model", "calls", "command", "compacting", "stopping"]),
  /** The calls that have begun and have no result yet. */
  calls: z.array(z.string()),
  /** Why the model's last try failed. */
  failure: z.string().optional(),
});

export const Session = z.object({
  id: z.string(),
  name: z.string().nullable(),
  title: z.string(),
  owner: z.string(),
  /** Null for a session that has its own model, tools and instructions. */
  agent: z.string().nullable(),
  model: z.string(),
  /** Set when the session has its own, in place of the `reasoning` setting. */
  reasoning: Reasoning.optional(),
  approve: Approve,
  workspace: z.string(),
  project: ProjectRef.nullable(),
  head: Seq,
  parent: z.object({ id: z.string(), at: Seq }).nullable(),
  /** For a sub-agent, the session that started it. */
  spawnedBy: z.string().nullable(),
  status: Status,
  /** Why the last run failed. */
  error: z.string().nullable(),
  outage: Outage.nullable(),
  activity: Activity.optional(),
  /** The model that has taken over this run from `model`. */
  fallback: z.string().nullable(),
  awake: z.boolean(),
  /** The process that holds it, if that is not the one answering. Only the admin's own sessions say. */
  heldBy: z.string().optional(),
  pending: z.array(Pending),
  /** Background tasks that will wake the agent when they end. */
  tasks: z.array(z.string()),
  todos: z.array(Todo),
  usage: Usage,
  createdAt: Instant,
  updatedAt: Instant,
});
export type Session = z.infer<typeof Session>;

export const SessionPage = z.object({ sessions: z.array(Session), next: z.string().nullable() });
export type SessionPage = z.infer<typeof SessionPage>;

/** `given` is set when the model got only the head and tail of the file, or nothing of it. */
export const ShownFile = Attachment.extend({ given: z.enum(["part", "nothing"]).optional() });
export type ShownFile = z.infer<typeof ShownFile>;

export const Call = z.object({
  id: z.string(),
  name: z.string(),
  args: JsonObject,
  status: z.enum(["pending", "ok", "error", "denied", "interrupted"]),
  output: z.string(),
  /** The entry that holds the result. */
  seq: Seq.optional(),
  /** The output is only the head and tail. `Sessions.content` has the whole. */
  truncated: z.boolean().optional(),
  media: z.array(ShownFile).optional(),
  /** The sub-agent that it started. */
  child: z.string().optional(),
});
export type Call = z.infer<typeof Call>;

export const Message = z.object({
  seq: Seq,
  /** The last entry of this step: where to fork or rewind to keep all of it. */
  end: Seq,
  at: Instant,
  role: z.enum(["user", "assistant", "notice", "summary"]),
  text: z.string(),
  calls: z.array(Call).optional(),
  reasoning: z.string().optional(),
  model: z.string().optional(),
  attachments: z.array(ShownFile).optional(),
  /** For an input: who sent it, and the `seq` that acknowledged it. */
  source: Source.optional(),
  input: Seq.optional(),
  /** Stored, but the agent has not taken it yet. */
  queued: z.boolean().optional(),
  /** Of a queued message: it joins the run at its next step, or it does not run until it is released. */
  steers: z.boolean().optional(),
  held: z.boolean().optional(),
  pinned: z.boolean().optional(),
  /** The session had slept before this. */
  woke: z.boolean().optional(),
  /** What a notice is about. */
  about: z.enum(["recovered", "failed", "cancelled", "cleared", "exec", "undelivered"]).optional(),
});
export type Message = z.infer<typeof Message>;

export const MessagePage = z.object({
  messages: z.array(Message),
  /** Pass as `before` for the older page. */
  next: Seq.nullable(),
  /** The newest page shows the log up to here, so follow from here. */
  head: Seq,
  /** With the newest page: the queued messages that are not on it. */
  queued: z.array(Message).optional(),
});
export type MessagePage = z.infer<typeof MessagePage>;

export const RunResult = z.object({
  session: z.string(),
  status: Status,
  text: z.string(),
  head: Seq,
  /** Null while the run waits. */
  outcome: Outcome.nullable(),
  error: z.string().nullable(),
  pending: z.array(Pending),
  /** This run's tokens and cost, with those of its sub-agents. */
  usage: Usage,
  /** The result of a completed run, where the agent declares an `output`. */
  output: z.unknown().optional(),
});
export type RunResult = z.infer<typeof RunResult>;

/**
 * A delta belongs to the reply that comes next. Drop what has gathered at a `reply`, `model_failed`, `recovered` or
 * `run_ended`, and at `caught_up`, after which a reply that is under way is sent from its start.
 */
export const DeltaItem = Delta.extend({ type: z.literal("delta") });
export const CaughtUp = z.object({ type: z.literal("caught_up"), head: Seq });
export type StreamItem = Entry | z.infer<typeof DeltaItem> | z.infer<typeof CaughtUp>;

/**
 * How a call is going. It replaces the call's earlier one, and is never stored. Drop it at the call's `call_finished`,
 * and all of them at `exec_finished`, `recovered`, `run_ended` and `caught_up`.
 */
export const ProgressItem = z.object({
  type: z.literal("progress"),
  /** Null for a command that `exec` runs. */
  call: z.string().nullable(),
  elapsedMs: z.number(),
  /** A command's last lines, as plain text. */
  output: z.string().optional(),
  /** What the call's sub-agent is doing. */
  step: z.string().optional(),
});
export type ProgressItem = z.infer<typeof ProgressItem>;

/** What `follow` gives: progress comes only to a follower that asks for it. */
export type Followed<Progress extends boolean> = Progress extends true ? StreamItem | ProgressItem : StreamItem;

export const Hit = z.object({ session: z.string(), seq: Seq, snippet: z.string() });
export type Hit = z.infer<typeof Hit>;

/** A result has no `hit` when only its name or title matches. */
export const FoundSessions = z.object({
  results: z.array(z.object({ session: Session, hit: Hit.optional() })),
  next: z.string().nullable(),
});
export type FoundSessions = z.infer<typeof FoundSessions>;

export const Identity = z.object({
  owner: z.string(),
  limits: z.object({ attachmentBytes: z.number(), requestBytes: z.number() }),
});
export type Identity = z.infer<typeof Identity>;

export const ContextView = z.object({
  model: z.string(),
  window: z.number(),
  /** The size at which it is compacted. */
  budget: z.number(),
  tokens: z.number(),
  saved: z.number(),
  parts: z.array(z.object({ name: z.string(), tokens: z.number(), preview: z.string() })),
});
export type ContextView = z.infer<typeof ContextView>;

export const Rewound = Session.extend({
  /** Rewind to `undo` to get everything back, hand edits included. */
  rewind: z.object({ undo: Seq, handEdits: Seq.nullable(), notes: z.array(z.string()) }),
});
export type Rewound = z.infer<typeof Rewound>;

export const Cancelled = Session.extend({
  /** What was not stopped, if anything. */
  notes: z.array(z.string()).optional(),
});
export type Cancelled = z.infer<typeof Cancelled>;

export const Point = z.object({
  /** The entry to rewind to, or to fork at. */
  seq: Seq,
  kind: z.enum(["start", "turn", "command", "hand_edits", "files", "tip", "rewind", "apply", "clear", "fork"]),
  label: z.string(),
  at: Instant,
  /** The point that it follows. For a rewind of the conversation, the last one at or before `to`, or the turn whose last reply that is. */
  parent: Seq.nullable(),
  /** It is not on the current branch. */
  abandoned: z.boolean(),
  /** Of a rewind. */
  to: Seq.optional(),
  scope: RewindScope.optional(),
});
export type Point = z.infer<typeof Point>;

export const History = z.object({ points: z.array(Point) });
export type History = z.infer<typeof History>;

export const Applied = z.object({ directory: z.string(), files: z.array(z.string()) });
export type Applied = z.infer<typeof Applied>;

export const Rule = z.object({
  id: z.string(),
  /** The project where it holds, or null when it holds for one session. */
  project: z.string().nullable(),
  session: z.string().nullable(),
  tool: z.string(),
  pattern: z.string(),
  createdAt: Instant,
});
export type Rule = z.infer<typeof Rule>;

export const ScheduleView = z.object({
  id: z.string(),
  session: z.string(),
  prompt: z.string(),
  timing: Timing,
  nextAt: Instant,
  paused: z.string().nullable(),
});
export type ScheduleView = z.infer<typeof ScheduleView>;

export const ModelList = z.object({
  default: z.string(),
  models: z.array(z.string()),
  /** How to connect a provider, when none is. */
  advice: z.string().nullable(),
});
export type ModelList = z.infer<typeof ModelList>;

/** `problem` says why it listed no models. */
export const ProviderView = z.object({ name: z.string(), models: z.array(z.string()), problem: z.string().nullable() });
export type ProviderView = z.infer<typeof ProviderView>;

export const CommandView = z.object({
  /** Without its slash. */
  name: z.string(),
  description: z.string(),
  /** What its arguments are, such as `[issue]`. */
  hint: z.string(),
  source: z.enum(["file", "skill", "mcp"]),
});
export type CommandView = z.infer<typeof CommandView>;

/** `warnings` name the files that could not be read. */
export const CommandList = z.object({ commands: z.array(CommandView), warnings: z.array(z.string()) });
export type CommandList = z.infer<typeof CommandList>;

export const Expansion = z.object({
  /** The command that the text began with. Null if none, and the text is then as it was. */
  command: z.string().nullable(),
  text: z.string(),
  attachments: z.array(z.object({ name: z.string(), mediaType: z.string(), data: z.string() })),
});
export type Expansion = z.infer<typeof Expansion>;

export const AgentView = z.object({
  name: z.string(),
  description: z.string(),
  /** It is another program, which chooses its own model. */
  hosted: z.literal(true).optional(),
});
export type AgentView = z.infer<typeof AgentView>;

export const Collected = z.object({ blobs: z.number(), bytes: z.number() });
export type Collected = z.infer<typeof Collected>;
