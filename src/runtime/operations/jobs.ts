import type { NewJob } from "../../api/requests.js";
import type { Job } from "../../api/workspace-views.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import { checkJobName } from "../../workspace/job-log.js";
import type { Jobs } from "../../workspace/workspace.js";
import type { Engine } from "../engine/engine.js";
import { checkpointAfterStep, checkpointOutsideChanges } from "../resources/checkpoints.js";
import { checkIsAtRest, checkTextSize } from "./checks.js";
import { afterCutOffCommand, asCommand } from "./command.js";
import { checkHasShell } from "./exec.js";

/** Logged like a command, so that the model hears of it and a service is in the checkpoint. */
async function changeJobs(
  engine: Engine,
  header: Header,
  command: string,
  change: (jobs: Jobs) => Promise<Job>,
  taskEvent: "task_started" | "task_ended",
): Promise<Job> {
  const check = (current: Header): void => checkIsAtRest(current, "start or stop a job");
  checkHasShell(engine, header);
  check(await afterCutOffCommand(engine, header));
  return asCommand(engine, header.id, { command }, check, async (session) => {
    await session.commit({ events: await checkpointOutsideChanges(engine, session, "run") });
    const job = await change((await session.resources.workspace()).jobs);
    const task: SessionEvent[] = job.kind === "task" ? [{ type: taskEvent, name: job.name }] : [];
    await session.commit({ events: task });
    const { checkpoint, events } = await checkpointAfterStep(session);
    const output = `The ${job.kind} ${job.name} ${job.status === "running" ? "is running" : `has ${job.status}`}.`;
    await session.commit({
      events: [{ type: "exec_finished", command, exitCode: 0, output, checkpoint }, ...events],
    });
    return { ...job, command: engine.mask(job.command) };
  });
}

export function startJob(engine: Engine, header: Header, { name, command, kind = "service" }: NewJob): Promise<Job> {
  checkJobName(name);
  checkTextSize(engine, "The command", command);
  const start = (jobs: Jobs): Promise<Job> => jobs.start({ name, command, kind });
  return changeJobs(engine, header, `job start ${name}: ${command}`, start, "task_started");
}

export function stopJob(engine: Engine, header: Header, name: string): Promise<Job> {
  return changeJobs(engine, header, `job stop ${name}`, (jobs) => jobs.stop(name), "task_ended");
}
