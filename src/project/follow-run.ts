import type { ProjectRequest, Projects, ProjectView } from "../api/project-views.js";
import type { Sessions } from "../api/sessions.js";
import type { RunResult } from "../api/views.js";
import { type ErrorCode, PerdureError } from "../base/errors.js";
import { scoped } from "../base/wait.js";
import { TOPICS } from "./journal.js";

export type Progress = Omit<ProjectView["burnUp"][number], "at">;

export interface Follower {
  sessions: Sessions;
  projects: Projects;
  /** Pauses the run. */
  signal?: AbortSignal;
  /** Told what is happening, a line at a time. */
  report?: (line: string, progress: Progress) => void;
}

/** The project is done when its `stopped` is null. */
export interface Outcome {
  project: ProjectView;
  /** Set when a session waits for a person. */
  waiting?: RunResult;
}

type Ending = { waiting?: RunResult; error?: { code: ErrorCode; message: string } };

/** Starts a run, and stays with it until it ends or waits for a person. */
export async function followRun(
  { sessions, projects, signal, report }: Follower,
  request: ProjectRequest,
): Promise<Outcome> {
  const { id, session, input } = await projects.start(request);
  async function read(until: AbortSignal): Promise<Ending | undefined> {
    for await (const item of sessions.follow(session, { after: input, signal: until })) {
      if (item.type === "run_ended") return undefined;
      if (item.type !== "annotated") continue;
      if (item.topic === TOPICS.end) return item.data as Ending;
      if (item.topic === TOPICS.report)
        report?.(String(item.data.line), { passing: 0, total: 0, cost: 0, ...item.data });
    }
    return undefined;
  }
  const [ending, result] = await scoped(new AbortController().signal, (until) => {
    const paused = new Promise<never>((_, reject) => {
      const pause = (): unknown => projects.pause(id).catch(reject);
      if (signal?.aborted) pause();
      signal?.addEventListener("abort", pause);
      until.addEventListener("abort", () => signal?.removeEventListener("abort", pause));
    });
    return Promise.race([paused, Promise.all([read(until), sessions.wait(session, { input, signal: until })])]);
  });
  if (ending?.error) throw new PerdureError(ending.error.code, ending.error.message);
  if (!ending) throw new PerdureError("failed", result.error ?? `The run was stopped. See: perdure show ${session}`);
  return { project: await projects.get(id), waiting: ending.waiting };
}
