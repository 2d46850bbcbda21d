import { tail } from "../../base/text.js";
import { findCall } from "../../session/format/calls.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { DecisionOf } from "../../session/policy/decision.js";
import type { HeldSession } from "../engine/leased-session.js";
import { childId } from "../log/family.js";
import { changesBetween, checkpointAfterStep } from "../resources/checkpoints.js";

// Work that ended without a result of its own gets one here.

const MOST_FILES_NAMED = 30;
const SHOWN_OF_LOG = 2000;
const UNKNOWN = "The process died while this was running, so its outcome is unknown and it may be half done.";

async function changedFiles({ engine, header }: HeldSession, now: Checkpoint | undefined): Promise<string> {
  if (!now || !header.checkpoint) return "";
  const files = await changesBetween(engine, header.checkpoint, now);
  if (typeof files === "string") return `\n${files}`;
  if (files.length === 0) return "\nNo file changed.";
  const named = files.slice(0, MOST_FILES_NAMED).map(({ path, status }) => `\n${status} ${path}`);
  return engine.mask(`\nFiles that changed (${files.length}):${named.join("")}`);
}

/** Its sub-agent stops too, even one that was made just before a crash and that the log never named. */
async function closeWithChild(held: HeldSession, call: string, events: SessionEvent[]): Promise<void> {
  const child = childId(held.id, call);
  const hasChild = (await held.engine.store.get(child))?.header.spawn !== undefined;
  await held.append(events, { also: hasChild ? [{ session: child, events: [{ type: "cancel_requested" }] }] : [] });
  if (hasChild) held.engine.scheduler.wake(child);
}

export async function reportCrash(held: HeldSession, call: string): Promise<void> {
  const after = held.header.checkpoint ? await checkpointAfterStep(held, { afterCrash: true }) : { events: [] };
  const name = findCall(held.state.context, call)?.name ?? "tool";
  const output = `${UNKNOWN} Check before you repeat this ${name} call.${await changedFiles(held, after.checkpoint)}`;
  await closeWithChild(held, call, [
    { type: "call_finished", call, status: "interrupted", output, checkpoint: after.checkpoint },
    ...after.events,
  ]);
}

export async function reportExec(held: HeldSession, command: string): Promise<void> {
  const { checkpoint, events } = await checkpointAfterStep(held, { afterCrash: true });
  const output = UNKNOWN + (await changedFiles(held, checkpoint));
  await held.append([{ type: "exec_finished", command, exitCode: null, output, checkpoint }, ...events]);
}

export async function reportTask(held: HeldSession, name: string): Promise<void> {
  const { engine, header, resources } = held;
  const ended = resources.endedTasks.get(name);
  const log = ended?.logTail ?? (await engine.workspaces.jobLog(held.id, name).catch(() => ""));
  const how = ended
    ? `ended ${ended.job.exitCode === null ? "on a signal" : `with exit code ${ended.job.exitCode}`}.`
    : "was cut off before it ended, and was not started again. Its outcome is unknown.";
  const text = `The task ${name} ${how}${log.trim() ? ` The end of its output:\n${tail(engine.mask(log), SHOWN_OF_LOG)}` : ""}`;
  const { checkpoint, events } = await checkpointAfterStep(held, { afterCrash: !ended });
  const replyTo = header.run ? header.run.replyTo : header.lastReplyTo;
  await held.append([
    { type: "task_ended", name },
    ...(checkpoint ? [{ type: "checkpoint", checkpoint, reason: "task" } as const] : []),
    ...events,
    { type: "input", text, source: { kind: "job", name }, delivery: "steer", replyTo },
  ]);
  resources.endedTasks.delete(name);
}

export async function abandon(held: HeldSession, { call, status, output }: DecisionOf<"abandon">): Promise<void> {
  await closeWithChild(held, call.id, [{ type: "call_finished", call: call.id, status, output }]);
}
