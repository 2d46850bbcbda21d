import type { ApplyPreview, Comparison, RewindPreview } from "./comparison.js";
import type * as requests from "./requests.js";
import { admin, automation, context, type Route, sessions, workspace } from "./route.js";
import type * as views from "./views.js";
import type { CommandResult, Diff, FileView, Job, ShellView } from "./workspace-views.js";

export interface Abortable {
  signal?: AbortSignal;
}

export interface FollowOptions<Progress extends boolean = false> extends Abortable {
  after?: number;
  /** Also send how running commands and sub-agents are going. */
  progress?: Progress;
}

/** `ready` opens each connection: list the sessions then, and no later change is missed. */
export type SessionChange =
  { type: "ready" } | { type: "changed"; session: views.Session } | { type: "deleted"; id: string };

/**
 * One owner's sessions, in this process or behind a gateway. `session` is an id, a name, or a unique prefix of the id's
 * random part. Methods check their arguments and reject with a `PerdureError`. Reading wakes nothing.
 */
export interface Sessions {
  create(options?: requests.CreateSession): Promise<views.Session>;
  get(session: string): Promise<views.Session>;
  list(query?: requests.ListSessions): Promise<views.SessionPage>;
  update(session: string, changes: requests.UpdateSession): Promise<views.Session>;
  /** Stops it, and removes it with its sub-agents. Its forks stay whole. */
  delete(session: string): Promise<void>;

  /** Resolves once the message is stored. */
  send(session: string, message: requests.NewMessage): Promise<{ seq: number }>;
  /**
   * Resolves when the run that took `input` ends or waits. With no `input`, it finishes whatever is under way, and with
   * `tasks` it also waits for background tasks and the runs that they start.
   */
  wait(session: string, options?: { input?: number; tasks?: boolean } & Abortable): Promise<views.RunResult>;
  /** Stops the current run, command or compaction, and resolves when it has ended. Queued messages still run, unless held. */
  cancel(session: string, request?: requests.Cancel): Promise<views.Cancelled>;
  /** Holds, releases or withdraws a queued message. Rejects with `conflict` once the agent has taken it. */
  changeQueue(session: string, request: requests.ChangeQueue): Promise<views.Session>;
  /** A repeat changes nothing. */
  settle(session: string, pendingId: string, settlement: requests.Settlement): Promise<views.Session>;
  /** Runs a logged command in the session's sandbox, with no model. Refused during a run. */
  exec(session: string, request: requests.Exec, options?: Abortable): Promise<CommandResult & { seq: number }>;
  /** Ends its processes now. Refused while it is running. */
  sleep(session: string): Promise<views.Session>;

  messages(session: string, query?: requests.ListMessages): Promise<views.MessagePage>;
  /** Stored entries after `after`, a `caught_up` marker, then live entries and deltas. It ends on abort or deletion. */
  follow<Progress extends boolean = false>(
    session: string,
    options?: FollowOptions<Progress>,
  ): AsyncIterable<views.Followed<Progress>>;
  /** The whole output in entry `seq`, or its attachment or image at `index`. */
  content(
    session: string,
    seq: number,
    index?: number,
  ): Promise<{ bytes: Uint8Array; mediaType: string; name: string }>;
  search(text: string, options?: { limit?: number }): Promise<views.Hit[]>;
  /** Each session whose name, title or text matches, once, the most recently updated first. */
  searchSessions(query: requests.SearchSessions): Promise<views.FoundSessions>;

  /** The Markdown commands and skills that a message can begin with, as `/name`. */
  commands(session: string): Promise<views.CommandList>;
  /** The message to `send` for what a person typed: a leading `/name` is expanded, and each `@path` attached. */
  expand(session: string, request: requests.Expand): Promise<views.Expansion>;
  /** The workspace's files and folders that match, best first. A folder ends in a slash. */
  paths(session: string, request?: requests.FindPaths): Promise<string[]>;
  /** `commands` and `paths` for a session that is yet to be made. */
  commandsIn(request?: requests.InDirectory): Promise<views.CommandList>;
  pathsIn(request?: requests.InDirectory & requests.FindPaths): Promise<string[]>;

  context(session: string): Promise<views.ContextView>;
  /** Resolves when the summary is stored. */
  compact(session: string, request?: requests.Compact): Promise<views.Session>;
  clear(session: string): Promise<views.Session>;
  /** `seq` is a message's. */
  pin(session: string, seq: number, pinned: boolean): Promise<views.Session>;

  fork(session: string, request?: requests.Fork): Promise<views.Session>;
  rewind(session: string, request: requests.Rewind): Promise<views.Rewound>;
  /** Every point that the session can go back to, oldest first, abandoned branches included. */
  history(session: string): Promise<views.History>;
  diff(session: string, request?: requests.Compare): Promise<Diff>;
  /** The changed files between two moments. With `path`, one file's patch. */
  compare(session: string, request?: requests.Sides): Promise<Comparison>;
  /** What `rewind` would do now. With `path`, only that file's change and patch. */
  previewRewind(session: string, request: requests.PreviewRewind): Promise<RewindPreview>;
  /** What `apply` would do now, and what conflicts. With `path`, one file's patch. */
  previewApply(session: string, request?: requests.PreviewApply): Promise<ApplyPreview>;
  /** Rejects with `conflict`, naming the files, when the changes don't merge. */
  apply(session: string, request?: requests.Apply): Promise<views.Applied>;
  state(session: string, at?: number): Promise<ShellView>;
  /** A file or a directory listing. The empty path is the root. */
  file(session: string, path: string): Promise<FileView>;
  /** The same, from the checkpoint of an entry. */
  fileAt(session: string, request: requests.FileAt): Promise<FileView>;
  jobs(session: string): Promise<Job[]>;
  /** These two are logged, and refused during a run, like `exec`. */
  startJob(session: string, request: requests.NewJob): Promise<Job>;
  stopJob(session: string, name: string): Promise<Job>;
  jobLog(session: string, name: string): Promise<string>;

  schedules(session?: string): Promise<views.ScheduleView[]>;
  schedule(session: string, request: requests.NewSchedule): Promise<views.ScheduleView>;
  pauseSchedule(id: string, paused: boolean): Promise<views.ScheduleView>;
  unschedule(id: string): Promise<void>;

  rules(): Promise<views.Rule[]>;
  removeRule(id: string): Promise<void>;
  /** The rules that "always" would add for a pending approval. Nothing is stored. */
  rulesFor(session: string, pendingId: string): Promise<views.Rule[]>;
  /** Whose sessions these are, and how much one message may carry. */
  me(): Promise<views.Identity>;
  /** What `create` takes as `agent`. The first is the default. */
  agents(): Promise<views.AgentView[]>;
  models(): Promise<views.ModelList>;
  /** Asks each provider that is set up for all the models that its key can reach. */
  providers(): Promise<views.ProviderView[]>;
  /** Frees what no session refers to. Only for the admin. */
  gc(): Promise<views.Collected>;
}

/** These stream, retry or reshape their arguments, so the gateway and the client each have code for them. */
type Custom = "send" | "wait" | "follow" | "content" | "search" | "pin" | "models";

export const SESSION_ROUTES: Record<Exclude<keyof Sessions, Custom>, Route> = {
  create: sessions("POST /v1/sessions", "Create a session. Only the admin may choose `cwd`", {
    body: (s) => s.CreateSession,
    result: (s) => s.Session,
    status: 201,
  }),
  agents: sessions("GET /v1/agents", "List the agents that a session can have, the default first", {
    result: (s) => s.AgentView.array(),
    wrap: "agents",
  }),
  providers: sessions("GET /v1/providers", "Ask each provider that is set up for its models", {
    result: (s) => s.ProviderView.array(),
    wrap: "providers",
  }),
  list: sessions("GET /v1/sessions", "List sessions, most recently updated first", {
    query: (s) => s.ListSessions,
    result: (s) => s.SessionPage,
  }),
  get: sessions("GET /v1/sessions/:id", "Read a session, without waking it", { result: (s) => s.Session }),
  update: sessions("PATCH /v1/sessions/:id", "Rename or configure a session", {
    body: (s) => s.UpdateSession,
    result: (s) => s.Session,
  }),
  delete: sessions("DELETE /v1/sessions/:id", "Delete a session and its sub-agents. Its forks stay whole", {
    node: "preferred",
  }),
  messages: sessions("GET /v1/sessions/:id/messages", "Read the newest page of messages, oldest first", {
    query: (s) => s.ListMessages,
    result: (s) => s.MessagePage,
  }),
  cancel: sessions("POST /v1/sessions/:id/cancel", "Stop the current run, command or compaction", {
    body: (s) => s.Cancel,
    result: (s) => s.Cancelled,
    node: "preferred",
  }),
  changeQueue: sessions("POST /v1/sessions/:id/queue", "Hold, release or withdraw a queued message", {
    body: (s) => s.ChangeQueue,
    result: (s) => s.Session,
  }),
  searchSessions: sessions("GET /v1/search/sessions", "List the sessions whose name, title or text matches", {
    query: (s) => s.SearchSessions,
    result: (s) => s.FoundSessions,
  }),
  me: sessions("GET /v1/me", "Say whose token this is, and how much one message may carry", {
    result: (s) => s.Identity,
  }),
  settle: sessions("POST /v1/sessions/:id/pending/:pendingId", "Approve, deny or answer. A repeat changes nothing", {
    body: (s) => s.Settlement,
    result: (s) => s.Session,
  }),
  sleep: sessions("POST /v1/sessions/:id/sleep", "End a session's processes now", {
    result: (s) => s.Session,
    node: "preferred",
  }),

  commands: sessions("GET /v1/sessions/:id/commands", "List the commands and skills that a message can begin with", {
    result: (s) => s.CommandList,
    node: "preferred",
  }),
  expand: sessions(
    "POST /v1/sessions/:id/expand",
    "Expand a text's leading `/name` and its `@path`s. Nothing is sent",
    {
      body: (s) => s.Expand,
      result: (s) => s.Expansion,
      node: "preferred",
    },
  ),
  paths: workspace("GET /v1/sessions/:id/paths", "Complete a path of the workspace", {
    query: (s) => s.FindPaths,
    result: (s) => s.z.string().array(),
    wrap: "paths",
    node: "preferred",
  }),
  commandsIn: sessions("GET /v1/commands", "List a new session's commands. Only the admin may choose `cwd`", {
    query: (s) => s.InDirectory,
    result: (s) => s.CommandList,
  }),
  pathsIn: workspace("GET /v1/paths", "Complete a path for a new session. Only the admin may choose `cwd`", {
    query: (s) => s.FindPaths.extend(s.InDirectory.shape),
    result: (s) => s.z.string().array(),
    wrap: "paths",
  }),

  context: context("GET /v1/sessions/:id/context", "See what the next request holds", {
    result: (s) => s.ContextView,
    node: "preferred",
  }),
  compact: context("POST /v1/sessions/:id/compact", "Summarise the context now", {
    body: (s) => s.Compact,
    result: (s) => s.Session,
  }),
  clear: context("POST /v1/sessions/:id/clear", "Empty the context. The log keeps everything", {
    result: (s) => s.Session,
  }),

  exec: workspace(
    "POST /v1/sessions/:id/exec",
    "Run a logged command in the session's sandbox, with no model. Hanging up stops it",
    { body: (s) => s.Exec, result: (s) => s.CommandResult.extend({ seq: s.Seq }), node: "required" },
  ),
  fork: workspace(
    "POST /v1/sessions/:id/fork",
    "Fork the conversation, files and shell as they were after entry `at`",
    { body: (s) => s.Fork, result: (s) => s.Session, node: "preferred" },
  ),
  rewind: workspace("POST /v1/sessions/:id/rewind", "Go back to just after entry `to`", {
    body: (s) => s.Rewind,
    result: (s) => s.Rewound,
    node: "required",
  }),
  history: workspace("GET /v1/sessions/:id/history", "List the points that a session can go back to, as a tree", {
    result: (s) => s.History,
  }),
  diff: workspace(
    "GET /v1/sessions/:id/diff",
    "Compare the files with the session's start, with another session's, or with an entry's",
    { query: (s) => s.Compare, result: (s) => s.Diff, node: "preferred" },
  ),
  compare: workspace("GET /v1/sessions/:id/compare", "List the files that differ, or read one's patch", {
    query: (s) => s.Sides,
    result: (s) => s.Comparison,
    node: "preferred",
  }),
  previewRewind: workspace("GET /v1/sessions/:id/rewind", "See what a rewind would do", {
    query: (s) => s.PreviewRewind,
    result: (s) => s.RewindPreview,
    node: "required",
  }),
  previewApply: workspace("GET /v1/sessions/:id/apply", "See what an apply would do", {
    query: (s) => s.PreviewApply,
    result: (s) => s.ApplyPreview,
    node: "required",
  }),
  fileAt: workspace("GET /v1/sessions/:id/snapshot", "Read a file or list a directory as it was after entry `at`", {
    query: (s) => s.FileAt,
    result: (s) => s.FileView,
    node: "preferred",
  }),
  startJob: workspace("POST /v1/sessions/:id/jobs", "Start a service or a task", {
    body: (s) => s.NewJob,
    result: (s) => s.Job,
    status: 201,
    node: "required",
  }),
  stopJob: workspace("POST /v1/sessions/:id/jobs/:name/stop", "Stop a job", { result: (s) => s.Job, node: "required" }),
  apply: workspace("POST /v1/sessions/:id/apply", "Merge a fork's changes back. On a conflict nothing changes", {
    body: (s) => s.Apply,
    result: (s) => s.Applied,
    node: "required",
  }),
  state: workspace("GET /v1/sessions/:id/state", "Read a checkpoint's directory, variables and services", {
    query: (s) => s.z.object({ at: s.Seq.optional() }),
    field: "at",
    result: (s) => s.ShellView,
  }),
  file: workspace(
    "GET /v1/sessions/:id/files",
    "Read a file or list a directory. With no `path`, the workspace's root",
    {
      query: (s) => s.z.object({ path: s.z.string().max(4096).optional() }),
      field: "path",
      result: (s) => s.FileView,
      node: "required",
    },
  ),
  jobs: workspace("GET /v1/sessions/:id/jobs", "List services and tasks", {
    result: (s) => s.Job.array(),
    wrap: "jobs",
    node: "preferred",
  }),
  jobLog: workspace("GET /v1/sessions/:id/jobs/:name/log", "Read a job's log", {
    result: (s) => s.z.string(),
    wrap: "log",
    node: "required",
  }),

  schedules: automation("GET /v1/schedules", "List schedules", {
    query: (s) => s.z.object({ session: s.z.string().optional() }),
    field: "session",
    result: (s) => s.ScheduleView.array(),
    wrap: "schedules",
  }),
  schedule: automation(
    "POST /v1/sessions/:id/schedules",
    "Schedule a prompt, with exactly one of `at`, `every` and `cron`",
    { body: (s) => s.NewSchedule, result: (s) => s.ScheduleView, status: 201 },
  ),
  pauseSchedule: automation("PATCH /v1/schedules/:scheduleId", "Pause or resume a schedule", {
    body: (s) => s.z.strictObject({ paused: s.z.boolean() }),
    field: "paused",
    result: (s) => s.ScheduleView,
  }),
  unschedule: automation("DELETE /v1/schedules/:scheduleId", "Remove a schedule"),
  rules: automation("GET /v1/rules", 'List the "always allow" rules', { result: (s) => s.Rule.array(), wrap: "rules" }),
  rulesFor: automation("GET /v1/sessions/:id/pending/:pendingId/rules", 'List the rules that "always" would add', {
    result: (s) => s.Rule.array(),
    wrap: "rules",
  }),
  removeRule: automation("DELETE /v1/rules/:ruleId", "Remove a rule"),

  gc: admin("POST /v1/gc", "Free what no session refers to", { result: (s) => s.Collected }),
};
