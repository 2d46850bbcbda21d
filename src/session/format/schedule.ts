import { z } from "zod";
import { Time } from "./content.js";

/** A chat, as its channel names it. */
export const Address = z.object({ channel: z.string(), chat: z.string(), thread: z.string().optional() });
export type Address = z.infer<typeof Address>;

export function chatKey({ channel, chat, thread }: Address): string {
  return thread === undefined ? `${channel}/${chat}` : `${channel}/${chat}/${thread}`;
}

export const Timing = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("once"), at: Time }),
  z.object({ kind: z.literal("interval"), everyMs: z.number().positive() }),
  z.object({ kind: z.literal("cron"), cron: z.string(), timeZone: z.string() }),
]);
export type Timing = z.infer<typeof Timing>;

export const Schedule = z.object({
  id: z.string(),
  prompt: z.string(),
  timing: Timing,
  nextAt: Time,
  /** Fixed when the schedule is made, so that nobody who writes later receives its output. */
  replyTo: Address.optional(),
  /** Why it does not fire. */
  paused: z.string().optional(),
});
export type Schedule = z.infer<typeof Schedule>;

/** A scheduled run whose whole reply is this sends nothing. */
export const NOTHING_TO_REPORT = "NOTHING_TO_REPORT";

/** Models also put it in bold or code, or end it with a full stop. */
export function reportsNothing(reply: string): boolean {
  return reply.replace(/[\s*`"'.\\]/g, "") === NOTHING_TO_REPORT;
}
