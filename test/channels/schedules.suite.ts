import { expect, test } from "vitest";
import { NOTHING_TO_REPORT } from "../../src/session/format/schedule.js";
import type { PlatformName } from "../support/platforms/index.js";
import type { Script } from "../support/scripted-model.js";
import { call, obey, startBot } from "./bot.js";

const HOUR = 3_600_000;

/** Ana has the agent make a schedule. Each firing is answered by `fire`. */
async function startScheduled(name: PlatformName, timing: object, fire: Script) {
  const firings: number[] = [];
  const script: Script = (request) => {
    const last = request.messages.at(-1)!;
    if (last.role !== "user" || !last.text.includes("TICK") || last.text.includes("call schedule"))
      return obey(request);
    firings.push(Date.now() + bot.clock.ahead);
    return fire(request);
  };
  const bot = await startBot(name, script, { PERDURE_APPROVE: "auto" });
  await bot.ask("ana", call("schedule", { prompt: "TICK", ...timing }), "Scheduled");
  const schedules = () => bot.host.sessions(bot.ownerOf("ana")).schedules();
  /** Restarts at this time. */
  const travel = async (to: number) => {
    await bot.drained();
    await bot.restart(() => {
      bot.clock.ahead = to - Date.now();
    });
  };
  return { bot, firings, schedules, travel, dueAt: async () => Date.parse((await schedules())[0]!.nextAt) };
}

export function schedulesSuite(name: PlatformName) {
  test("a schedule's output goes only to its chat, whoever wrote last, and not after unpairing", async () => {
    const { bot, travel, dueAt } = await startScheduled(name, { every: "1h" }, () => "Ana's report");
    await bot.ask("ben", "just before", "echo");
    await bot.ask("ana", "and in the group", "echo", { place: "group" });
    await travel((await dueAt()) + 1);
    await bot.sees("ana", "Ana's report");

    bot.host.settings.channels[name].allow.shift();
    await travel((await dueAt()) + 1);
    await expect.poll(() => bot.log).toContainEqual(expect.stringContaining("no longer paired"));
    expect(bot.platform.posts.filter(({ text }) => text.includes("Ana's report"))).toMatchObject([{ place: "ana" }]);
  });

  test("it fires once and on time around restarts and a change of the clocks", async () => {
    const timing = { cron: "30 2 * * *", timeZone: "Europe/Berlin" };
    const silences = [NOTHING_TO_REPORT, `**${NOTHING_TO_REPORT}**.\n`];
    const { bot, firings, travel, dueAt } = await startScheduled(name, timing, () => silences.shift() ?? "Too often.");
    // Years of missed firings, up to the eve of the night in which 02:30 comes twice.
    await travel(Date.parse("2099-10-24T12:00Z"));
    await expect.poll(() => firings).toHaveLength(1);
    const due = Date.parse("2099-10-25T00:30Z");
    expect(await dueAt()).toBe(due);
    await expect.poll(async () => (await bot.sessionsOf(bot.ownerOf("ana")))[0]!.status).toBe("idle");

    await travel(due - 300);
    await expect.poll(() => firings).toHaveLength(2);
    expect(firings[1]).toBeGreaterThanOrEqual(due);
    await bot.ask("ana", "between", "echo: between");
    await travel(due + HOUR + 1000);
    await bot.ask("ana", "after", "echo: after");
    expect(firings).toHaveLength(2);
    expect(await dueAt()).toBe(Date.parse("2099-10-26T01:30Z"));
    // Neither firing had anything to report.
    expect(bot.platform.texts("ana").slice(1)).toEqual(["echo: between", "echo: after"]);
  });

  test("a schedule whose key was revoked pauses, and says why", async () => {
    const revoked = () => ({ error: { status: 401, message: "key revoked" } });
    const { bot, firings, schedules, travel, dueAt } = await startScheduled(name, { every: "1h" }, revoked);
    const due = await dueAt();
    await travel(due + 1);
    await bot.sees("ana", "key revoked");
    expect(await schedules()).toMatchObject([{ paused: expect.stringContaining("key revoked") }]);
    await travel(due + 5 * HOUR);
    await bot.ask("ana", "/status", "paused");
    expect(firings).toHaveLength(1);
  });
}
