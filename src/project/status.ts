import { existsSync, readdirSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { basename, join } from "node:path";
import type { FeatureStatus, FeatureView, ProjectView } from "../api/project-views.js";
import { PerdureError } from "../base/errors.js";
import { identifyProject } from "../workspace/project.js";
import { Backlog, carried } from "./backlog.js";
import { type Feature, type FeatureList, parseList } from "./feature-list.js";
import { LIST, readPlainFile } from "./files.js";
import { type Ledger, ledgersIn, loadLedger, newLedger } from "./ledger.js";
import { isLocked } from "./lock.js";

export interface Location {
  directory: string;
  /** Where its ledger is. */
  folder: string;
  /** The top of the repository that it is in, or the directory itself. */
  root: string;
}

export async function locate(home: string, given: string): Promise<Location> {
  const { id, root } = await identifyProject(given, home);
  return { directory: await realpath(given), folder: join(ledgersIn(home), id), root };
}

export function trustedList({ list }: Ledger): FeatureList | undefined {
  return list === undefined ? undefined : parseList(Buffer.from(list, "base64"));
}

export function listIn(directory: string): FeatureList {
  const bytes = readPlainFile(directory, LIST);
  if (bytes) return parseList(bytes);
  throw new PerdureError("not_found", `There is no ${LIST} in ${directory}. Make one with: perdure project init SPEC`);
}

function featureView(ledger: Ledger, backlog: Backlog, feature: Feature): FeatureView {
  const { id, category, description } = feature;
  const track = backlog.tracks.get(id);
  const passes = backlog.passes(feature);
  const obstacle = passes ? undefined : backlog.obstacleTo(feature);
  const isWorking = [ledger.job, ...ledger.forks].some((job) => job?.kind === "feature" && job.feature === id);
  const open: FeatureStatus = isWorking ? "working" : obstacle ? "blocked" : "pending";
  const commit = track?.commits[0] ?? null;
  return {
    id,
    category,
    description,
    passes,
    status: passes ? (track?.proof ?? "marked") : open,
    note: passes ? null : (obstacle ?? track?.note ?? null),
    passedBeforeWork: track?.passedBeforeWork ?? false,
    attempts: track?.attempts ?? 0,
    cost: track?.cost ?? 0,
    session: track?.session ?? null,
    commit,
    commitUrl: commit && ledger.commitsUrl && ledger.commitsUrl + commit,
  };
}

export function viewOf(folder: string, ledger: Ledger, backlog: Backlog, running: boolean): ProjectView {
  const { directory, stopped, cost, sessions, burnUp } = ledger;
  const features = backlog.features.map((feature) => featureView(ledger, backlog, feature));
  const counts = { total: features.length, passing: backlog.passing().length };
  return { id: basename(folder), directory, ...counts, running, stopped, cost, sessions, features, burnUp };
}

/** Runs nothing and needs no model. During a job an agent may have edited the list's file, so the ledger's copy is used. */
export async function projectStatus(home: string, given: string): Promise<ProjectView> {
  const { directory, folder, root } = await locate(home, given);
  const stored = root === directory ? loadLedger(folder) : undefined;
  const ledger = { ...(stored ?? newLedger(directory)), directory };
  const trusted = trustedList(ledger);
  const { features } = (ledger.job && trusted) || listIn(directory);
  const backlog = new Backlog(features, carried(ledger.tracks, trusted?.features ?? [], features));
  return viewOf(folder, ledger, backlog, stored !== undefined && isLocked(folder));
}

/** Every project that the harness has worked on from this home, as it last saw it, the most recently changed first. */
export function listProjects(home: string): ProjectView[] {
  const parent = ledgersIn(home);
  const views = (existsSync(parent) ? readdirSync(parent) : []).flatMap((name) => {
    const folder = join(parent, name);
    try {
      const ledger = loadLedger(folder);
      const list = ledger && trustedList(ledger);
      return list ? [viewOf(folder, ledger, new Backlog(list.features, ledger.tracks), isLocked(folder))] : [];
    } catch (error) {
      // One damaged ledger must not hide the rest. `project status` in its directory says what is wrong.
      if (error instanceof PerdureError) return [];
      throw error;
    }
  });
  const changedAt = ({ burnUp }: ProjectView): string => burnUp.at(-1)?.at ?? "";
  return views.sort((a, b) => changedAt(b).localeCompare(changedAt(a)));
}
