import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { BurnUpPoint } from "../api/project-views.js";
import { codeOf, PerdureError } from "../base/errors.js";
import { replaceFile } from "./files.js";

// What the harness knows and trusts about a project. It is in the home, which no sandbox shows.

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
  attempts: z.number().default(0),
  cost: z.number().default(0),
  session: z.string().optional(),
  /** The commit that built the feature, then any repairs. */
  commits: z.array(z.string()).default([]),
  checkedAt: z.number().default(0),
});
export type Track = z.infer<typeof Track>;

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
  /** `setup` repairs init.sh. A `chore` has no agent: a round of checks, or a change of the harness's own. */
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
  review: z.object({ session: z.string(), tree: z.string() }).optional(),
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

export const Ledger = z.object({
  version: z.literal(1),
  directory: z.string(),
  /** The session in whose sandbox git runs. No agent uses it. */
  keeper: z.string().optional(),
  branch: z.string().default(""),
  /** The last good commit. Null before the first. */
  good: z.string().nullable().default(null),
  /** The trusted list's bytes, in base64. */
  list: z.string().optional(),
  /** A hash of the spec that the project was made from. */
  spec: z.string().optional(),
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
});
export type Ledger = Omit<z.infer<typeof Ledger>, "tracks"> & { tracks: Map<string, Track> };

const FILE = "ledger.json";

export function ledgersIn(home: string): string {
  return join(home, "harness");
}

function fromStored(stored: unknown): Ledger {
  const ledger = Ledger.parse(stored);
  return { ...ledger, tracks: new Map(ledger.tracks) };
}

export function newLedger(directory: string): Ledger {
  return fromStored({ version: 1, directory });
}

export function newJob(job: Pick<Job, "kind" | "session"> & Partial<Job>): Job {
  return Job.parse({ phase: "preparing", ...job });
}

export function trackOf({ tracks }: Pick<Ledger, "tracks">, feature: string): Track {
  const track = tracks.get(feature) ?? Track.parse({});
  tracks.set(feature, track);
  return track;
}

export function loadLedger(folder: string): Ledger | undefined {
  const path = join(folder, FILE);
  try {
    return fromStored(JSON.parse(readFileSync(path, "utf8")));
  } catch (cause) {
    if (codeOf(cause) === "ENOENT" || codeOf(cause) === "ENOTDIR") return undefined;
    if (codeOf(cause) !== undefined) throw cause;
    const advice = "Upgrade Perdure, or delete the file to go on from the list as it is committed.";
    throw new PerdureError("damaged", `${path} is damaged, or from a newer release. ${advice}`, { cause });
  }
}

export function saveLedger(folder: string, ledger: Ledger): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  replaceFile(folder, FILE, JSON.stringify({ ...ledger, tracks: [...ledger.tracks] }));
}
