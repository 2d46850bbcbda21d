import { tail } from "../../base/text.js";
import { childId } from "../../session/family.js";
import { findCall } from "../../session/format/calls.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { DecisionOf } from "../../session/policy/decision.js";
import { changesBetween, checkpointAfterStep } from "../resources/checkpoints.js";
import type { Uses } from "../services.js";
import type { Commit, SessionView } from "./step.js";

// Work that ended without a result of its own gets one here.

const MOST_FILES_NAMED = 30;
const SHOWN_OF_LOG = 2000;
const UNKNOWN = "The process died while this was running, so its outcome is unknown and it may be half done.";

async function changedFiles(
  services: Uses<"workspaces">,
  { header }: SessionView,
  now: Checkpoint | undefined,
): Promise<string> {
  if (!now || !header.checkpoint) return "";
  const files = await changesBetween(services, header.checkpoint, now);
  if (typeof files === "string") return `\n${files}`;
  if (files.length === 0) return "\nNo file changed.";
  const named = files.slice(0, MOST_FILES_NAMED).map(({ path, status }) => `\n${status} ${path}`);
  return `\nFiles that changed (${files.length}):${named.join("")}`;
}

/** Its sub-agent stops too, even one that was made just before a crash and that the log never named. */
async function withChildStopped(
  { store }: Uses<"store">,
  session: string,
  call: string,
  events: SessionEvent[],
): Promise<Commit> {
  const child = childId(session, call);
  if (!(await store.get(child))?.header.spawn) return { events };
  return { events, also: [{ session: child, events: [{ type: "cancel_requested" }] }], wake: [child] };
}

export async function reportCrash(
  services: Uses<"store" | "workspaces">,
  session: SessionView,
  call: string,
): Promise<Commit> {
  const after = session.header.checkpoint ? await checkpointAfterStep(session, { afterCrash: true }) : { events: [] };
  const name = findCall(session.state.context, call)?.name ?? "tool";
  const changed = await changedFiles(services, session, after.checkpoint);
  const output = `${UNKNOWN} Check before you repeat this ${name} call.${changed}`;
  return withChildStopped(services, session.id, call, [
    { type: "call_finished", call, status: "interrupted", output, checkpoint: after.checkpoint },
    ...after.events,
  ]);
}

export async function reportExec(services: Uses<"workspaces">, session: SessionView, command: string): Promise<Commit> {
  const { checkpoint, events } = await checkpointAfterStep(session, { afterCrash: true });
  const output = UNKNOWN + (await changedFiles(services, session, checkpoint));
  return { events: [{ type: "exec_finished", command, exitCode: null, output, checkpoint }, ...events] };
}

export async function reportTask(
  { workspaces, mask }: Uses<"workspaces" | "mask">,
  session: SessionView,
  name: string,
): Promise<Commit> {
  const { id, header, resources } = session;
  const ended = resources.endedTasks.get(name);
  const log = ended?.logTail ?? (await workspaces.jobLog(id, name).catch(() => ""));
  const how = ended
    ? `ended ${ended.job.exitCode === null ? "on a signal" : `with exit code ${ended.job.exitCode}`}.`
    : "was cut off before it ended, and was not started again. Its outcome is unknown.";
  // The log is masked before it is cut, since half a key would not be recognised.
  const text = `The task ${name} ${how}${log.trim() ? ` The end of its output:\n${tail(mask(log), SHOWN_OF_LOG)}` : ""}`;
  const { checkpoint, events } = await checkpointAfterStep(session, { afterCrash: !ended });
  const replyTo = header.run ? header.run.replyTo : header.lastReplyTo;
  return {
    events: [
      { type: "task_ended", name },
      ...(checkpoint ? [{ type: "checkpoint", checkpoint, reason: "task" } as const] : []),
      ...events,
      { type: "input", text, source: { kind: "job", name }, delivery: "steer", replyTo },
    ],
  };
}

export function abandon(
  services: Uses<"store">,
  { id }: SessionView,
  { call, status, output }: DecisionOf<"abandon">,
): Promise<Commit> {
  return withChildStopped(services, id, call.id, [{ type: "call_finished", call: call.id, status, output }]);
}
