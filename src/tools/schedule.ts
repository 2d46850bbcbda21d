import { z } from "zod";
import { PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { Schedule, Timing } from "../session/format/schedule.js";
import { builtinTool, failure } from "./define.js";
import { digest } from "./text.js";
import type { ToolContext, ToolResult } from "./tool.js";

/** Some models send an empty string for each argument that they don't use. */
const given = (text: string | undefined): string | undefined => text?.trim() || undefined;

const UNSERVED =
  "Schedules fire only while a gateway runs, and this session is not in one. Start one with: perdure serve";

export const scheduleTool = builtinTool({
  name: "schedule",
  description:
    "Create (default): wake yourself later with prompt. Give one of at (ISO time, or a delay: 20m), every (1h), cron. timeZone is IANA. Cancel by id.",
  input: z.strictObject({
    action: z.enum(["create", "list", "cancel"]).optional(),
    prompt: z.string().max(10_000).optional(),
    at: z.string().optional(),
    every: z.string().optional(),
    cron: z.string().optional(),
    timeZone: z.string().optional(),
    id: z.string().optional(),
  }),
  // The schedule is committed with the result, so a call that was cut off has made none.
  afterCrash: "rerun",
  effect({ action = "create", every, cron }) {
    if (action === "list") return "none";
    // A repeating schedule needs approval, since it spends money until someone stops it.
    return action === "create" && (given(every) || given(cron)) ? "outside" : "own";
  },
  subagents: "none",
  advice: [8, "You can act later only through `schedule`. Give it the user's time zone."],
  async check(args, context): Promise<void> {
    if ((args.action ?? "create") === "create") await scheduleOf(args, context);
  },
  async run({ action = "create", ...args }, context): Promise<ToolResult> {
    const { header } = context;
    const listing = header.schedules.map(describe).join("\n") || "There are no schedules.";
    if (action === "list") return { output: listing };
    if (action === "cancel") {
      const id = header.schedules.find((schedule) => schedule.id === args.id)?.id;
      if (!id) return failure(`No schedule has the id "${args.id ?? ""}".\n${listing}`);
      return { output: `Cancelled ${id}.`, events: [{ type: "unscheduled", id }] };
    }
    const schedule = await scheduleOf(args, context);
    const output = `Scheduled ${describe(schedule)}`;
    const scheduled = { type: "scheduled", schedule } as const;
    if (context.serve) return { output, events: [scheduled] };
    return {
      output: `${output}\n[${UNSERVED}]`,
      events: [scheduled, { type: "notice", audience: "people", text: UNSERVED }],
    };
  },
});

type Request = Partial<Record<"prompt" | "at" | "every" | "cron" | "timeZone", string | undefined>>;

async function scheduleOf(args: Request, { header, settings, now, idempotencyKey }: ToolContext): Promise<Schedule> {
  if (header.spawn)
    throw new PerdureError("invalid", "A sub-agent can't make a schedule. Say in your conclusion that one is needed.");
  const prompt = given(args.prompt);
  if (!prompt) throw new PerdureError("invalid", "Give a prompt that says what to do when the schedule fires.");
  const limit = settings.limits.schedules;
  if (header.schedules.length >= limit)
    throw new PerdureError("invalid", `The limit is ${limit} schedules. Cancel one first.`);
  const { makeSchedule } = await import("../session/policy/timing.js");
  return makeSchedule(
    { prompt, at: given(args.at), every: given(args.every), cron: given(args.cron), timeZone: given(args.timeZone) },
    { id: digest(idempotencyKey, 8), now, replyTo: header.run?.replyTo },
  );
}

function describe({ id, timing, nextAt, paused, prompt }: Schedule): string {
  const next = paused ? `paused: ${paused}` : `next at ${new Date(nextAt).toISOString()}`;
  return `${id} (${rhythmOf(timing)}, ${next}): ${oneLine(prompt, 200)}`;
}

function rhythmOf(timing: Timing): string {
  if (timing.kind === "cron") return `cron ${timing.cron} in ${timing.timeZone}`;
  return timing.kind === "interval" ? `every ${timing.everyMs / 1000}s` : "once";
}
