import type { Compare, FileAt } from "../../api/requests.js";
import type { Diff, FileChange, FileView, Job, ShellView } from "../../api/workspace-views.js";
import type { Header } from "../../session/format/state.js";
import type { Listed } from "../../store/store.js";
import type { Engine } from "../engine/engine.js";
import { sessionFilesOf } from "../resources/session-resources.js";
import { checkpointOfEntry, compare, plannedRestore } from "./preview.js";

// Looking at a session's files, shell and jobs.

export async function diff(engine: Engine, header: Header, { with: other, to }: Compare): Promise<Diff> {
  const { files, patch, truncated, leftOut } =
    to === undefined || other !== undefined
      ? await compare(engine, header, { with: other, exact: true })
      : (await plannedRestore(engine, header, to, { exact: true })).planned;
  const plain = files.map(
    ({ path, status, additions, deletions, binary }): FileChange => ({
      path,
      status: status === "renamed" ? "modified" : status,
      additions,
      deletions,
      binary,
    }),
  );
  return { files: plain, patch, truncated, ...(leftOut.length > 0 && { leftOut }) };
}

/** A session that has taken no snapshot has changed nothing, so its files are those of now. */
export async function fileAt(engine: Engine, header: Header, { at, path = "" }: FileAt): Promise<FileView> {
  const checkpoint = await checkpointOfEntry(engine, header, at);
  return checkpoint
    ? engine.workspaces.viewSnapshot(checkpoint, path)
    : engine.workspaces.view(sessionFilesOf(header), path);
}

export async function shellAt(engine: Engine, header: Header, at: number | undefined): Promise<ShellView> {
  const checkpoint = at === undefined ? header.checkpoint : await checkpointOfEntry(engine, header, at);
  return engine.workspaces.shellOf({ ...sessionFilesOf(header), checkpoint });
}

/** Only the process that holds a session sees its processes. Any other goes by the checkpoint. */
export async function jobsOf(engine: Engine, { header, held }: Listed): Promise<Job[]> {
  const here = engine.scheduler.held(header.id);
  if (here?.resources.opened) return here.resources.opened.jobs.list();
  const { services } = await engine.workspaces.shellOf(sessionFilesOf(header));
  const status = held && !here ? "running" : "stopped";
  return [
    ...services.map(({ name, command }): Job => ({ name, command, kind: "service", status, exitCode: null })),
    ...header.tasks.map((name): Job => ({ name, command: "", kind: "task", status, exitCode: null })),
  ];
}
