import { z } from "zod";
import { CreateSession } from "./requests.js";

const Instant = z.string().describe("ISO 8601");

/**
 * Three of these pass: `verified` by its command, `reviewed` by a separate session, and `marked`, which is only what
 * the list said when a person committed it.
 */
export const FeatureStatus = z.enum(["pending", "working", "interrupted", "blocked", "verified", "reviewed", "marked"]);
export type FeatureStatus = z.infer<typeof FeatureStatus>;

export const FeatureView = z.object({
  /** Its own, or its position from 1. */
  id: z.string(),
  category: z.string().nullable(),
  description: z.string(),
  passes: z.boolean(),
  status: FeatureStatus,
  /** Why it is blocked, or how its last attempt failed. */
  note: z.string().nullable(),
  /** Its check passed before any work was done, so it may prove nothing. */
  passedBeforeWork: z.boolean(),
  /** Its check has both failed and passed on the same files. */
  flaky: z.boolean(),
  /** What its agent had changed in the plan, with a reviewer's consent, and why. */
  changes: z.array(z.string()),
  attempts: z.number(),
  /** In dollars. */
  cost: z.number(),
  /** The last session that worked on it. */
  session: z.string().nullable(),
  commit: z.string().nullable(),
  /** The commit's page, when the repository's `origin` is on a web host. */
  commitUrl: z.string().nullable(),
});
export type FeatureView = z.infer<typeof FeatureView>;

/** Where the project stood after a change. `cost` is the sum so far. */
export const BurnUpPoint = z.object({ at: Instant, passing: z.number(), total: z.number(), cost: z.number() });
export type BurnUpPoint = z.infer<typeof BurnUpPoint>;

export const ProjectView = z.object({
  id: z.string(),
  directory: z.string(),
  /** The session whose log holds the project. Null before its first run. */
  session: z.string().nullable(),
  total: z.number(),
  passing: z.number(),
  running: z.boolean(),
  /** The sessions that wait for a person. */
  waiting: z.array(z.string()),
  /** People's notes that no session has had yet. */
  notes: z.array(z.string()),
  /** What the list seems to mean, and the harness does not follow. */
  warnings: z.array(z.string()),
  /** Why the last run stopped before it was done. */
  stopped: z.string().nullable(),
  /** In dollars, over all runs. */
  cost: z.number(),
  sessions: z.number(),
  /** In the list's order. */
  features: z.array(FeatureView),
  /** Oldest first. */
  burnUp: z.array(BurnUpPoint),
});
export type ProjectView = z.infer<typeof ProjectView>;

export const AbsolutePath = z
  .string()
  .max(4096)
  .regex(/^\/[^\0]*$/, "must be an absolute path");
const Count = z.number().int().min(1);

export const ProjectRequest = z.strictObject({
  directory: AbsolutePath,
  /** The default is `run`. `init` needs `spec`, and `revert` needs `feature`. */
  command: z.enum(["run", "init", "revert"]).optional(),
  spec: AbsolutePath.optional(),
  /** The least number of features that `init` accepts. */
  features: Count.max(5000).optional(),
  feature: z.string().min(1).optional(),
  /** What agents' sessions are made with. */
  session: CreateSession.omit({ id: true, name: true, cwd: true }).optional(),
  parallel: Count.max(32).optional(),
  maxAttempts: Count.optional(),
  checkTimeoutMs: Count.optional(),
  maxTimeMs: Count.optional(),
  maxCost: z.number().positive().optional(),
  maxSessions: Count.optional(),
});
export type ProjectRequest = z.infer<typeof ProjectRequest>;

/** The run is the one that the message `input` began in the project's `session`. */
export const StartedProject = z.object({ id: z.string(), session: z.string(), input: z.number() });
export type StartedProject = z.infer<typeof StartedProject>;

export const ProjectNote = z.strictObject({
  text: z.string().trim().min(1, "must not be blank").max(4000),
  /** It is then for this feature's sessions, and unblocks the feature. */
  feature: z.string().min(1).optional(),
});
export type ProjectNote = z.infer<typeof ProjectNote>;

/** Long-running projects, in this process or behind a gateway. Only for the admin. */
export interface Projects {
  /** The most recently changed first. */
  list(): Promise<ProjectView[]>;
  get(id: string): Promise<ProjectView>;
  /** The project in a directory, with its list as it is there now. It need not have been run. */
  at(directory: string): Promise<ProjectView>;
  /** Resolves once the request is stored. Rejects with `conflict` while a run is at work. */
  start(request: ProjectRequest): Promise<StartedProject>;
  /** Starts a run with the options of the last. */
  resume(id: string): Promise<StartedProject>;
  /** Asks the run to stop. It puts its unfinished attempt on a side ref first. */
  pause(id: string): Promise<ProjectView>;
  note(id: string, note: ProjectNote): Promise<ProjectView>;
}
