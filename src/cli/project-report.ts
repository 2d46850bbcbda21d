import type { FeatureView, ProjectView } from "../api/project-views.js";
import { oneLine } from "../base/text.js";
import type { Progress } from "../project/follow-run.js";
import { counted, shortId, table } from "./format.js";
import { note } from "./output.js";

const WIDTH = 24;

function bar({ passing, total, cost }: Progress): string {
  const full = total === 0 ? 0 : Math.floor((passing / total) * WIDTH);
  return `[${"#".repeat(full)}${"-".repeat(WIDTH - full)}] ${passing}/${total} passing, $${cost.toFixed(2)}`;
}

/** Lines on stderr. A terminal also gets a bar that stays below them. */
export class ProgressBar {
  #shown = false;

  readonly report = (line: string, progress: Progress): void => {
    this.clear();
    this.#shown = process.stderr.isTTY && progress.total > 0;
    note(process.stderr.isTTY || progress.total === 0 ? line : `[${progress.passing}/${progress.total}] ${line}`);
    if (this.#shown) process.stderr.write(bar(progress).slice(0, (process.stderr.columns || 80) - 1));
  };

  clear(): void {
    if (this.#shown) process.stderr.write("\r\x1b[K");
    this.#shown = false;
  }
}

export function featureTable({ features }: ProjectView): string {
  const rows = features.map(({ id, status, commit, session, description }) => [
    oneLine(id, 30),
    status,
    commit?.slice(0, 7) ?? "",
    session ? shortId(session) : "",
    oneLine(description, 70),
  ]);
  return table(["ID", "STATUS", "COMMIT", "SESSION", "FEATURE"], rows);
}

export function summary(project: ProjectView): string {
  const having = (status: FeatureView["status"]): FeatureView[] =>
    project.features.filter((feature) => feature.status === status);
  const kinds = {
    verified: "verified",
    reviewed: "reviewed, not verified",
    marked: "marked in the list, not checked",
  } as const;
  const counts = (["verified", "reviewed", "marked"] as const)
    .filter((kind) => having(kind).length > 0)
    .map((kind) => `${having(kind).length} ${kinds[kind]}`);
  const doubtful = project.features.filter(({ passedBeforeWork }) => passedBeforeWork).map(({ id }) => id);
  const flaky = project.features.filter((feature) => feature.flaky).map(({ id }) => id);
  return [
    `${bar(project)}, ${counted(project.sessions, "session")}${project.running ? ", running" : ""}`,
    counts.length > 0 && `Passing: ${counts.join("; ")}.`,
    doubtful.length > 0 &&
      `These checks passed before any work was done, and may prove nothing: ${doubtful.join(", ")}`,
    flaky.length > 0 && `These checks are flaky: ${flaky.join(", ")}`,
    ...project.features.flatMap(({ id, changes }) => changes.map((change) => `Plan changed for ${id}. ${change}`)),
    project.session !== null && `The project's session, to link a chat to: ${shortId(project.session)}`,
    ...project.warnings,
    ...project.notes.map((text) => `Note for the next session: ${oneLine(text, 200)}`),
    ...project.waiting.map((session) => `Waiting for you: ${shortId(session)}`),
    ...having("blocked").map(({ id, note }) => `Blocked: ${id}. ${oneLine(note?.split("\n")[0] ?? "", 400)}`),
    project.stopped !== null && !project.running && `Stopped: ${project.stopped}`,
  ]
    .filter(Boolean)
    .join("\n");
}
