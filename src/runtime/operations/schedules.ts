import { randomBytes } from "node:crypto";
import type { NewSchedule } from "../../api/requests.js";
import type { ScheduleView } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { Schedule } from "../../session/format/schedule.js";
import type { Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { everyHeader } from "./find.js";

function viewOf(session: string, { id, prompt, timing, nextAt, paused }: Schedule): ScheduleView {
  return { id, session, prompt, timing, nextAt: new Date(nextAt).toISOString(), paused: paused ?? null };
}

function unknownSchedule(id: string): PerdureError {
  return new PerdureError(
    "not_found",
    `There is no schedule "${oneLine(String(id), 64)}". \`perdure schedule list\` shows them.`,
  );
}

export async function listSchedules(engine: Engine, owner: string, only?: Header): Promise<ScheduleView[]> {
  const views: ScheduleView[] = [];
  for await (const { id, schedules } of only ? [only] : everyHeader(engine, { owner, having: "schedules" })) {
    views.push(...schedules.map((schedule) => viewOf(id, schedule)));
  }
  return views.sort((a, b) => a.nextAt.localeCompare(b.nextAt));
}

export async function addSchedule(engine: Engine, header: Header, request: NewSchedule): Promise<ScheduleView> {
  if (header.spawn)
    throw new PerdureError("invalid", "A sub-agent can't have a schedule. Give it to the session that started it.");
  const { makeSchedule } = await import("../../session/policy/timing.js");
  const made = {
    id: randomBytes(4).toString("hex"),
    now: engine.now(),
    replyTo: header.run?.replyTo ?? header.lastReplyTo,
  };
  const schedule = makeSchedule({ ...request, prompt: engine.mask(request.prompt) }, made);
  const limit = engine.settings.limits.schedules;
  await engine.log.appendOnHeader(header.id, ({ schedules }) => {
    if (schedules.length < limit) return [{ type: "scheduled", schedule }];
    throw new PerdureError(
      "limit",
      `The session is at its limit of ${limit} schedules (limits.schedules). Remove one first.`,
    );
  });
  return viewOf(header.id, schedule);
}

async function sessionWith(engine: Engine, owner: string, id: string): Promise<string> {
  for await (const header of everyHeader(engine, { owner, having: "schedules" })) {
    if (header.schedules.some((schedule) => schedule.id === id)) return header.id;
  }
  throw unknownSchedule(id);
}

export async function pauseSchedule(engine: Engine, owner: string, id: string, paused: boolean): Promise<ScheduleView> {
  const session = await sessionWith(engine, owner, id);
  const [entry] = await engine.log.appendOnHeader(session, ({ schedules }) => {
    const schedule = schedules.find((each) => each.id === id);
    return schedule
      ? [{ type: "scheduled", schedule: { ...schedule, paused: paused ? "Paused by its owner." : undefined } }]
      : [];
  });
  if (entry?.type !== "scheduled") throw unknownSchedule(id);
  return viewOf(session, entry.schedule);
}

export async function removeSchedule(engine: Engine, owner: string, id: string): Promise<void> {
  await engine.log.append(await sessionWith(engine, owner, id), [{ type: "unscheduled", id }]);
}
