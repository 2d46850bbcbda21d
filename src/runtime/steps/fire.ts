import type { SessionEvent } from "../../session/format/events.js";
import type { Schedule } from "../../session/format/schedule.js";
import type { HeldSession } from "../engine/leased-session.js";

/** Moves the schedule on and queues its prompt in one commit, so it fires once whatever crashes. */
export async function fire(held: HeldSession, schedule: Schedule): Promise<void> {
  const { nextFiring } = await import("../../session/policy/timing.js");
  const { header, engine } = held;
  const { id, prompt, timing, replyTo } = schedule;
  if (!header.schedules.includes(schedule)) return;
  const nextAt = nextFiring(timing, schedule.nextAt, engine.now());
  const events: SessionEvent[] = [
    nextAt === undefined ? { type: "unscheduled", id } : { type: "scheduled", schedule: { ...schedule, nextAt } },
  ];
  if (!header.inbox.some((waiting) => waiting.schedule === id)) {
    events.push({ type: "input", text: prompt, source: { kind: "schedule", name: id }, delivery: "queue", replyTo });
  }
  // It may be paused or removed at this very moment.
  await held.append(events, { ifHead: header.head });
}
