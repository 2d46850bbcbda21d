import { Cron } from "croner";
import { parseDuration } from "../../base/duration.js";
import { messageOf, PerdureError } from "../../base/errors.js";
import type { SessionEvent } from "../format/events.js";
import type { Address, Schedule, Timing } from "../format/schedule.js";
import type { Header } from "../format/state.js";

export interface ScheduleRequest {
  prompt: string;
  at?: string;
  every?: string;
  cron?: string;
  timeZone?: string;
}

const SHORTEST_INTERVAL_MS = 1000;
const FURTHEST_MS = 100 * 365 * 86_400_000;

function invalid(message: string): PerdureError {
  return new PerdureError("invalid", message);
}

function checkedZone(given: string | undefined): string {
  try {
    return new Intl.DateTimeFormat("en", { timeZone: given }).resolvedOptions().timeZone;
  } catch {
    throw invalid(`Unknown time zone "${given}". Use an IANA name, such as Europe/Berlin.`);
  }
}

function instantOf(at: string, timeZone: string, now: number): number {
  const delay = parseDuration(at.replace(/^(in |\+)/, ""));
  if (delay !== undefined) return now + delay;
  const match = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)?(Z|[+-][01]\d:?[0-5]\d)?$/i.exec(at.trim());
  const local = match ? `${match[1]}T${match[2]}${match[3] ?? ":00"}` : "";
  const asUtc = new Date(`${local}Z`);
  // Date would read 30 February as 2 March.
  if (!match || Number.isNaN(asUtc.getTime()) || !asUtc.toISOString().startsWith(match[1] ?? "")) {
    throw invalid(`Can't read the time "${at}". Use ISO 8601, such as 2030-01-31T09:00, or a delay such as 20m.`);
  }
  const time = match[4] ? Date.parse(local + match[4]) : new Cron(local, { timezone: timeZone }).getOnce()?.getTime();
  if (time === undefined || !(time > now - 60_000)) throw invalid(`The time "${at}" has passed.`);
  return time;
}

function timingOf(request: ScheduleRequest, now: number): Timing {
  const { at, every, cron } = request;
  if ([at, every, cron].filter((given) => given !== undefined).length !== 1) {
    throw invalid("A schedule needs exactly one of at, every and cron.");
  }
  const timeZone = checkedZone(request.timeZone);
  if (at !== undefined) return { kind: "once", at: instantOf(at, timeZone, now) };
  if (cron !== undefined) return { kind: "cron", cron, timeZone };
  const everyMs = parseDuration(every ?? "");
  if (everyMs === undefined || everyMs < SHORTEST_INTERVAL_MS) {
    throw invalid(`Can't use the interval "${every}". Give 1s or more, such as 30m or 1d.`);
  }
  return { kind: "interval", everyMs };
}

/** The first firing after `now`, so that all those missed in between count as one. `last` keeps an interval's phase. */
export function nextFiring(timing: Timing, last: number, now: number): number | undefined {
  switch (timing.kind) {
    case "once":
      return undefined;
    case "interval":
      return last + (Math.floor(Math.max(0, now - last) / timing.everyMs) + 1) * timing.everyMs;
    case "cron": {
      const from = Math.max(last, now);
      // In the hour that repeats when the clocks go back, the next match can lie in the past.
      const upcoming = new Cron(timing.cron, { timezone: timing.timeZone });
      for (let skipped = 0; skipped <= 2; skipped++) {
        const next = upcoming.nextRun(new Date(from + skipped * 3_600_000))?.getTime();
        if (next === undefined || next > from) return next;
      }
      return undefined;
    }
  }
}

/** Throws `invalid`, naming the cause, for a request that can never fire. */
export function makeSchedule(request: ScheduleRequest, made: { id: string; now: number; replyTo?: Address }): Schedule {
  if (request.prompt.trim() === "") throw invalid("A schedule's prompt is empty.");
  const timing = timingOf(request, made.now);
  let nextAt: number | undefined;
  try {
    nextAt = timing.kind === "once" ? timing.at : nextFiring(timing, made.now, made.now);
  } catch (error) {
    throw invalid(`Can't read the cron expression "${request.cron}": ${messageOf(error)}`);
  }
  if (nextAt === undefined || nextAt > made.now + FURTHEST_MS) throw invalid("That schedule would never fire.");
  return { id: made.id, prompt: request.prompt, timing, nextAt, replyTo: made.replyTo };
}

/** Moves a schedule on and queues its prompt. In one commit, they make it fire once whatever crashes. */
export function firing({ schedules, inbox }: Header, schedule: Schedule, now: number): SessionEvent[] {
  // It may have been paused or removed since it was found due.
  if (!schedules.includes(schedule)) return [];
  const { id, prompt, timing, replyTo } = schedule;
  const nextAt = nextFiring(timing, schedule.nextAt, now);
  const moved: SessionEvent =
    nextAt === undefined ? { type: "unscheduled", id } : { type: "scheduled", schedule: { ...schedule, nextAt } };
  if (inbox.some((waiting) => waiting.schedule === id)) return [moved];
  return [moved, { type: "input", text: prompt, source: { kind: "schedule", name: id }, delivery: "queue", replyTo }];
}
