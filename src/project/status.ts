import { realpath } from "node:fs/promises";
import { z } from "zod";
import type { LocalAdmin } from "../api/local-admin.js";
import type { LocalSessions } from "../api/local-sessions.js";
import { type FeatureStatus, type FeatureView, ProjectRequest, type ProjectView } from "../api/project-views.js";
import { PerdureError } from "../base/errors.js";
import { hashOf } from "../base/secrets.js";
import { identifyProject } from "../workspace/project.js";
import { Backlog, carried } from "./backlog.js";
import { type Feature, type FeatureList, parseList } from "./feature-list.js";
import { LIST, readPlainFile } from "./files.js";
import { Journal } from "./journal.js";
import { notesAfter } from "./notes.js";
import { releasedState } from "./released.js";
import { newState, type ProjectState } from "./state.js";

export interface Services {
  /** The admin's. */
  sessions: LocalSessions;
  admin: LocalAdmin;
  home: string;
}

/** What a project was last asked to do. It is a record, since the log would mask the secrets in a toolchain. */
export const Order = z.object({
  id: z.string(),
  session: z.string(),
  run: z.string(),
  /** The entry of the session after which the run began. */
  after: z.number(),
  deadline: z.number().optional(),
  request: ProjectRequest,
  /** The last request that was no revert. */
  resumes: ProjectRequest.optional(),
});
export type Order = z.infer<typeof Order>;

/** A stored project is found by this id, so the way it is made must not change. */
export function sessionOf(id: string): string {
  return hashOf(`project ${id}`).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "session-$1-$2-$3-$4-$5");
}

export function wakeEvent(run: string): string {
  return `project-${run}`;
}

export async function orderIn({ admin }: Services, session: string): Promise<Order | undefined> {
  const record = await admin.projects().records.get("project", session);
  return record && Order.parse(record.value);
}

/** `root` is the top of the repository that the directory is in, or the directory itself. */
export async function locate(home: string, given: string): Promise<{ id: string; directory: string; root: string }> {
  return { ...(await identifyProject(given, home)), directory: await realpath(given) };
}

export function trustedList({ list }: ProjectState): FeatureList | undefined {
  return list === undefined ? undefined : parseList(Buffer.from(list, "base64"));
}

export function listIn(directory: string): FeatureList {
  const bytes = readPlainFile(directory, LIST);
  if (bytes) return parseList(bytes);
  throw new PerdureError("not_found", `There is no ${LIST} in ${directory}. Make one with: perdure project init SPEC`);
}

export async function storedState(services: Services, id: string): Promise<ProjectState | undefined> {
  const order = await orderIn(services, sessionOf(id));
  const logged = order && (await new Journal(services.sessions, order.session).load());
  return logged ?? releasedState(services.home, id) ?? (order && newState(order.request.directory));
}

function featureView(state: ProjectState, backlog: Backlog, feature: Feature, active: FeatureStatus): FeatureView {
  const { id, category, description } = feature;
  const track = backlog.tracks.get(id);
  const passes = backlog.passes(feature);
  const obstacle = passes ? undefined : backlog.obstacleTo(feature);
  const isActive = [state.job, ...state.forks].some((job) => job?.kind === "feature" && job.feature === id);
  const open: FeatureStatus = isActive ? active : obstacle ? "blocked" : "pending";
  const commit = track?.commits[0] ?? null;
  return {
    id,
    category,
    description,
    passes,
    status: passes ? (track?.proof ?? "marked") : open,
    note: passes ? null : (obstacle ?? track?.note ?? null),
    passedBeforeWork: track?.passedBeforeWork ?? false,
    flaky: track?.flaky ?? false,
    changes: track?.changes ?? [],
    attempts: track?.attempts ?? 0,
    cost: track?.cost ?? 0,
    session: track?.session ?? null,
    commit,
    commitUrl: commit && state.commitsUrl && state.commitsUrl + commit,
  };
}

/** Runs nothing. `list` stands in for the trusted one, where a person may have edited the file since. */
export async function viewOf(
  services: Services,
  id: string,
  state: ProjectState,
  list: FeatureList | undefined = trustedList(state),
): Promise<ProjectView> {
  const { directory, cost, sessions, burnUp, run } = state;
  const order = await orderIn(services, sessionOf(id));
  const session = order && (await services.sessions.get(order.session));
  const running = session?.status === "running" && session.awake;
  const isWaiting = session?.status === "waiting" && run !== undefined;
  const isInterrupted = run !== undefined && !running && !isWaiting;
  const features = list?.features ?? [];
  const backlog = new Backlog(features, carried(state.tracks, trustedList(state)?.features ?? [], features));
  const unread = order ? (await notesAfter(services.sessions, order.session, state.notesRead)).notes : [];
  const active = running || isWaiting ? "working" : "interrupted";
  return {
    id,
    directory,
    session: order?.session ?? null,
    total: features.length,
    passing: backlog.passing().length,
    running,
    waiting: run && (running || isWaiting) ? run.waiting : [],
    notes: [...state.notes, ...unread.map(({ text }) => text)],
    warnings: list?.warnings ?? [],
    stopped: isInterrupted ? "The run was interrupted." : state.stopped,
    cost,
    sessions,
    features: features.map((feature) => featureView(state, backlog, feature, active)),
    burnUp,
  };
}
