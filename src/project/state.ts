import { z } from "zod";
import { BurnUpPoint } from "../api/project-views.js";
import { newSessionId } from "../session/family.js";

// What the harness knows and trusts about a project. It is in the store, which no sandbox shows.

const Track = z.object({
  /** How the harness saw it pass. */
  proof: z.enum(["verified", "reviewed"]).optional(),
  /** It passed once, and its check fails now. */
  regressed: z.boolean().optional(),
  /** Its tries are used up, until the next run. */
  blocked: z.boolean().optional(),
  passedBeforeWork: z.boolean().optional(),
  /** A note for the next try. */
  note: z.string().optional(),
  /** People's notes for it. */
  advice: z.array(z.string()).optional(),
  flaky: z.boolean().optional(),
  /** How its agent had the plan changed. */
  changes: z.array(z.string()).optional(),
  attempts: z.number().default(0),
  cost: z.number().default(0),
  session: z.string().optional(),
  /** The commit that built the feature, then any repairs. */
  commits: z.array(z.string()).default([]),
  checkedAt: z.number().default(0),
});
export type Track = z.infer<typeof Track>;

const Line = z.string().trim().min(1);
const NewFeatures = z
  .array(
    z.object({
      id: Line.max(100),
      description: Line,
      steps: z.array(Line).optional(),
      verify: Line,
      dependsOn: z.array(Line).optional(),
      tests: z.array(Line).optional(),
    }),
  )
  .max(20);

export const Proposal = z.strictObject({
  why: Line.max(4000),
  /** New commands, by feature. */
  checks: z.record(z.string(), Line).optional(),
  add: NewFeatures.optional(),
  split: NewFeatures.optional(),
});
export type Proposal = z.infer<typeof Proposal>;

/** A proposal, with the protected tests that its agent edited and a digest of those edits. */
const PlanChange = z.object({ proposal: Proposal, tests: z.array(z.string()), digest: z.string() });
export type PlanChange = z.infer<typeof PlanChange>;

const PendingCommit = z.object({
  /** The files as they were checked. */
  tree: z.string(),
  subject: z.string(),
  body: z.string(),
  /** What the job's feature becomes. */
  mark: z.enum(["verified", "reviewed", "reopened", "reverted"]).optional(),
});
export type PendingCommit = z.infer<typeof PendingCommit>;

/** Work under way. It is stored before each step, so that the next run can take that step again. */
const Job = z.object({
  /** `setup` repairs init.sh. A `chore` has no agent: it is a change of the harness's own. */
  kind: z.enum(["feature", "setup", "init", "chore"]),
  feature: z.string().optional(),
  session: z.string(),
  phase: z.enum(["preparing", "agent", "judging", "ready", "landing", "parking"]),
  /** Tries that failed. */
  failures: z.number().default(0),
  /** Messages sent, and the last one. Its number is its key. */
  turn: z.number().default(0),
  message: z.string().default(""),
  reply: z.string().default(""),
  /** The agent has been told that some of its changes were undone. */
  told: z.boolean().optional(),
  /** Its last turn ended at the limit on steps, and how often that has cost it no try. */
  atLimit: z.boolean().optional(),
  extensions: z.number().default(0),
  /** The proposal in its last message, as it was written. */
  proposed: z.string().optional(),
  /** A review of the feature, or with `change` of a proposal. */
  review: z.object({ session: z.string(), tree: z.string(), change: PlanChange.optional() }).optional(),
  /** What a reviewer has agreed to. It is applied with the job's commit. */
  change: PlanChange.optional(),
  /** In a fork, the commit that it began at. */
  base: z.string().optional(),
  /** The fork whose work it brings in. */
  fork: z.string().optional(),
  /** What each of its sessions has been charged so far. */
  charged: z.record(z.string(), z.number()).default({}),
  landing: PendingCommit.optional(),
  parking: z.object({ why: z.string(), blocks: z.boolean() }).optional(),
});
export type Job = z.infer<typeof Job>;

export const ProjectState = z.object({
  version: z.literal([1, 2]),
  directory: z.string(),
  /** The session in whose sandbox git and the checks run. No agent uses it. */
  keeper: z.string().optional(),
  branch: z.string().default(""),
  /** The last good commit. Null before the first. */
  good: z.string().nullable().default(null),
  /** The trusted list's bytes, in base64. */
  list: z.string().optional(),
  /** A hash of the spec that the project was made from. */
  spec: z.string().optional(),
  specFile: z.string().optional(),
  /** Where a commit's page is, up to its id. */
  commitsUrl: z.string().nullable().default(null),
  tracks: z.array(z.tuple([z.string(), Track])).default([]),
  setupNote: z.string().optional(),
  /** The job that has the directory. */
  job: Job.optional(),
  forks: z.array(Job).default([]),
  cost: z.number().default(0),
  sessions: z.number().default(0),
  burnUp: z.array(BurnUpPoint).default([]),
  stopped: z.string().nullable().default(null),
  /** The run that has not ended, with the totals at its start and the sessions that wait for a person. */
  run: z.object({ id: z.string(), cost: z.number(), sessions: z.number(), waiting: z.array(z.string()) }).optional(),
  /** The machine and home whose heartbeat file says when a run last had the directory. */
  node: z.string().optional(),
  /** People's notes for the next session, and the entry up to which they were read. */
  notes: z.array(z.string()).default([]),
  notesRead: z.number().default(0),
  /** From the closing checks until they pass, every check has an empty `$HOME`. */
  emptyHome: z.boolean().optional(),
  /** init.sh has left a process running. */
  hasServers: z.boolean().optional(),
});
export type ProjectState = Omit<z.infer<typeof ProjectState>, "tracks"> & { tracks: Map<string, Track> };

export function fromStored(stored: unknown): ProjectState {
  const state = ProjectState.parse(stored);
  return { ...state, tracks: new Map(state.tracks) };
}

export function newState(directory: string): ProjectState {
  return fromStored({ version: 2, directory });
}

export function newJob(job: Partial<Job>): Job {
  return Job.parse({ phase: "preparing", session: newSessionId(), ...job });
}

export function trackOf({ tracks }: Pick<ProjectState, "tracks">, feature: string): Track {
  const track = tracks.get(feature) ?? Track.parse({});
  tracks.set(feature, track);
  return track;
}
