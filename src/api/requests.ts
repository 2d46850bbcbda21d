import { z } from "zod";
import { Seq } from "../session/format/content.js";
import { Approve, Delivery, Reasoning } from "../session/format/state.js";
import { isSessionId, SESSION_ID } from "./session-id.js";
import { JobKind, Toolchain } from "./workspace-views.js";

export const SessionId = z.string().regex(SESSION_ID, "must be session-<uuid>, in lower case");

export const Name = z
  .string()
  .trim()
  .min(1, "must not be blank")
  .max(200)
  .refine((name) => !/[\p{Cc}\p{Cs}]/u.test(name), "must not hold control characters")
  .refine((name) => name !== "." && name !== ".." && !isSessionId(name), "is reserved");

const Path = z
  .string()
  .min(1)
  .max(4096)
  .refine((path) => !path.includes("\0"), "must not hold a NUL");

/** How long its runs wait out an outage, in place of PERDURE_OUTAGE. */
const OutageMs = z
  .number()
  .min(0)
  .max(366 * 86_400_000);

const Configuration = {
  model: z.string().min(1).max(200).optional(),
  approve: Approve.optional(),
  /** The names of the tools that it may use. `mcp__*` is every MCP tool, and `mcp__docs__*` one server's. */
  tools: z.array(z.string().max(200)).max(500).optional(),
  toolchain: Toolchain.optional(),
};

export const CreateSession = z.strictObject({
  id: SessionId.optional(),
  name: Name.optional(),
  /** One of `Sessions.agents`. What it declares outranks `model`, `tools` and `instructions`. */
  agent: z.string().min(1).max(64).optional(),
  cwd: Path.optional(),
  instructions: z.string().optional(),
  maxCost: z.number().positive().optional(),
  outageMs: OutageMs.optional(),
  /** Stands in for the runtime's `approve` setting. Unlike `approve`, an `ask` here yields to the project's choice. */
  defaultApprove: Approve.optional(),
  ...Configuration,
});
export type CreateSession = z.infer<typeof CreateSession>;

export const UpdateSession = z.strictObject({
  name: Name.nullable().optional(),
  instructions: z.string().nullable().optional(),
  maxCost: z.number().positive().nullable().optional(),
  outageMs: OutageMs.nullable().optional(),
  /** In place of the `reasoning` setting. */
  reasoning: Reasoning.nullable().optional(),
  /** Points a session at its directory's new place. */
  cwd: Path.optional(),
  ...Configuration,
});
export type UpdateSession = z.infer<typeof UpdateSession>;

export const ListSessions = z.strictObject({
  limit: z.number().int().min(1).max(1000).optional(),
  cursor: z.string().max(500).optional(),
  /** Only the project that this directory is in. */
  cwd: Path.optional(),
  /** Only this session's sub-agents. */
  childrenOf: z.string().optional(),
  /** Only those that are running or waiting. */
  working: z.boolean().optional(),
});
export type ListSessions = z.infer<typeof ListSessions>;

export const SearchSessions = z.strictObject({
  q: z.string(),
  limit: z.number().int().min(1).max(200).optional(),
  cursor: z.string().max(500).optional(),
});
export type SearchSessions = z.infer<typeof SearchSessions>;

export const Cancel = z.object({
  /** Keep the owner's queued messages from running, until each is released. */
  hold: z.boolean().optional(),
});
export type Cancel = z.infer<typeof Cancel>;

export const ChangeQueue = z.strictObject({ input: Seq, change: z.enum(["held", "released", "withdrawn"]) });
export type ChangeQueue = z.infer<typeof ChangeQueue>;

export const NewAttachment = z.strictObject({
  name: z.string().min(1).max(255).optional(),
  mediaType: z.string().regex(/^[\w.+-]+\/[\w.+-]+$/, "must be a media type, such as image/png"),
  /** Base64. */
  data: z.string(),
});
export type NewAttachment = z.infer<typeof NewAttachment>;

export const NewMessage = z.strictObject({
  text: z.string(),
  key: z.string().min(1).max(500).optional(),
  attachments: z.array(NewAttachment).max(100).optional(),
  delivery: Delivery.optional(),
  /** A program wrote it, so it is no `user` message and settles nothing. */
  automated: z.boolean().optional(),
  /** The id of the pending item that its writer saw, or null for none. If another is pending by now, it is queued. */
  answers: z.string().max(64).nullable().optional(),
});
export type NewMessage = z.infer<typeof NewMessage>;

export const ListMessages = z.strictObject({
  limit: z.number().int().min(1).max(1000).optional(),
  before: Seq.optional(),
});
export type ListMessages = z.infer<typeof ListMessages>;

export const Settlement = z.union(
  [
    z.strictObject({
      allow: z.boolean(),
      always: z.boolean().optional(),
      /** Also turn on `approve: "sandbox"` for the session and its project, where the approval offers that. */
      sandbox: z.boolean().optional(),
      reason: z.string().optional(),
    }),
    z.strictObject({ answer: z.string() }),
  ],
  "must be {allow, always?, sandbox?, reason?} or {answer}",
);
export type Settlement = z.infer<typeof Settlement>;

export const Fork = z.strictObject({
  at: Seq.optional(),
  name: Name.optional(),
  /** In place of the parent's. */
  model: Configuration.model,
  agent: CreateSession.shape.agent,
});
export type Fork = z.infer<typeof Fork>;

/** A preview's `stamp`. The action is refused with `conflict` if it would now do anything else. */
const expect = z.string().max(100).optional();
/** Only this file, with its patch. */
const path = Path.optional();

export const Rewind = z.strictObject({ to: Seq, scope: z.enum(["all", "conversation", "files"]).optional(), expect });
export type Rewind = z.infer<typeof Rewind>;

export const PreviewRewind = Rewind.omit({ expect: true }).extend({ path });
export type PreviewRewind = z.infer<typeof PreviewRewind>;

export const Compact = z.strictObject({ focus: z.string().max(10_000).optional() });
export type Compact = z.infer<typeof Compact>;

export const Exec = z.strictObject({
  command: z.string().min(1),
  timeoutMs: z.number().int().positive().max(86_400_000).optional(),
  /** Keep it from the model. */
  quiet: z.boolean().optional(),
  /** Run at the workspace's root with a fresh shell state, and save none. */
  pristine: z.boolean().optional(),
  /** Run in a sandbox of its own, whose `$HOME` holds nothing that earlier commands left. It leaves no process. */
  emptyHome: z.boolean().optional(),
  /** Run outside the sandbox, with the user's credentials. Only the admin may. */
  host: z.boolean().optional(),
});
export type Exec = z.infer<typeof Exec>;

/** With nothing set: from the session's start to its files now. */
export const Compare = z.strictObject({
  /** From this session's files to that one's. */
  with: z.string().optional(),
  /** From the files now to those of an entry: what a rewind would change. */
  to: Seq.optional(),
});
export type Compare = z.infer<typeof Compare>;

export const Sides = z.strictObject({
  /** An entry. The default is the session's start. */
  from: Seq.optional(),
  /** An entry. The default is the files as they are now. */
  to: Seq.optional(),
  /** In place of both: from this session's files to that one's. */
  with: z.string().optional(),
  path,
});
export type Sides = z.infer<typeof Sides>;

export const Apply = z.strictObject({ to: Path.optional(), expect });
export type Apply = z.infer<typeof Apply>;

export const PreviewApply = z.strictObject({ to: Path.optional(), path });
export type PreviewApply = z.infer<typeof PreviewApply>;

export const FileAt = z.strictObject({ at: Seq, path: z.string().max(4096).optional() });
export type FileAt = z.infer<typeof FileAt>;

export const NewJob = z.strictObject({
  name: z.string().min(1).max(64),
  command: z.string().min(1),
  kind: JobKind.optional(),
});
export type NewJob = z.infer<typeof NewJob>;

/** Exactly one of `at`, `every` and `cron`. */
export const NewSchedule = z.strictObject({
  prompt: z.string().min(1).max(20_000),
  /** An ISO 8601 time, or a delay such as `20m`. */
  at: z.string().optional(),
  /** Such as `30m` or `1d`. */
  every: z.string().optional(),
  cron: z.string().max(200).optional(),
  /** An IANA name. The default is the machine's. */
  timeZone: z.string().optional(),
});
export type NewSchedule = z.infer<typeof NewSchedule>;

export const Expand = z.strictObject({ text: z.string() });
export type Expand = z.infer<typeof Expand>;

export const FindPaths = z.strictObject({
  /** Part of a path. Its letters need not be next to each other. */
  query: z.string().max(4096).optional(),
  limit: z.number().int().min(1).max(200).optional(),
});
export type FindPaths = z.infer<typeof FindPaths>;

/** Where a session that is yet to be made would work, as `create` takes it. */
export const InDirectory = z.strictObject({ cwd: Path.optional() });
export type InDirectory = z.infer<typeof InDirectory>;
