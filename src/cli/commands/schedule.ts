import type { Command } from "commander";
import type { NewSchedule } from "../../api/requests.js";
import type { ScheduleView } from "../../api/views.js";
import { UNIT_MS } from "../../base/duration.js";
import { oneLine } from "../../base/text.js";
import { filled, onSession, withJson } from "../arguments.js";
import { type Connection, connected } from "../connect.js";
import { commandLine, minuteOf, shortId, table } from "../format.js";
import { type JsonOption, note, printResult, warn } from "../output.js";

function interval(ms: number): string {
  const unit = (["d", "h", "m", "s"] as const).find((each) => ms % UNIT_MS[each] === 0) ?? "ms";
  return `${ms / UNIT_MS[unit]}${unit}`;
}

function when({ timing }: ScheduleView): string {
  if (timing.kind === "cron") return `${timing.cron} (${timing.timeZone})`;
  return timing.kind === "once" ? "once" : `every ${interval(timing.everyMs)}`;
}

function tableOf(schedules: readonly ScheduleView[]): string {
  const rows = schedules.map((schedule) => {
    const next = schedule.paused === null ? minuteOf(schedule.nextAt) : `paused: ${schedule.paused}`;
    return [schedule.id, shortId(schedule.session), when(schedule), next, oneLine(schedule.prompt, 60)];
  });
  return table(["ID", "SESSION", "WHEN", "NEXT", "PROMPT"], rows);
}

type AddOptions = JsonOption & Omit<NewSchedule, "prompt">;

async function add({ sessions, host }: Connection, given: string, words: string[], options: AddOptions): Promise<void> {
  const { at, every, cron, timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone } = options;
  const schedule = await sessions.schedule(given, { prompt: words.join(" "), at, every, cron, timeZone });
  printResult(options, schedule, tableOf([schedule]));
  if (host) warn(`Schedules fire only while a gateway runs. Start one with: ${commandLine("serve")}`);
}

async function list({ sessions }: Connection, given: string | undefined, options: JsonOption): Promise<void> {
  const schedules = await sessions.schedules(given);
  printResult(options, { schedules }, tableOf(schedules));
  if (schedules.length === 0) note("No schedules.");
}

function setPaused(paused: boolean): (id: string, options: JsonOption) => Promise<void> {
  return connected(async ({ sessions }, id: string, options: JsonOption) => {
    const schedule = await sessions.pauseSchedule(id, paused);
    printResult(options, schedule, tableOf([schedule]));
  });
}

async function remove({ sessions }: Connection, id: string, options: JsonOption): Promise<void> {
  await sessions.unschedule(id);
  printResult(options, { removed: id }, `Removed the schedule ${id}.`);
}

export function define(command: Command): void {
  onSession(command.command("add"))
    .description("Add a schedule, with one of --at, --every and --cron")
    .argument("<prompt...>", "what the agent is told each time")
    .option("--at <time>", "once: a time such as 2030-01-31T09:00, or a delay such as 20m")
    .option("--every <duration>", "at an interval, such as 30m or 1d")
    .option("--cron <expression>", 'by the calendar, such as "0 9 * * 1-5"')
    .option("--time-zone <zone>", "for --at and --cron, such as Europe/Berlin (default: this machine's)")
    .action(connected(add));
  withJson(command.command("list"))
    .description("List schedules")
    .argument("[session]", "only this session's")
    .action(connected(list));
  const onSchedule = (name: string, summary: string): Command =>
    withJson(command.command(name)).description(summary).argument("<id>", "the schedule's id", filled);
  onSchedule("pause", "Keep a schedule from firing").action(setPaused(true));
  onSchedule("resume", "Let a paused schedule fire again").action(setPaused(false));
  onSchedule("remove", "Remove a schedule").action(connected(remove));
}
