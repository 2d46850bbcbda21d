import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { Discord } from "../support/platforms/discord.js";
import { PLATFORM_NAMES, startPlatform } from "../support/platforms/index.js";
import { SCOPES } from "../support/platforms/slack.js";
import { sample } from "../support/sizes.js";
import { obey, startBot, wholePrompt } from "./bot.js";
import { conversationSuite } from "./conversation.suite.js";
import { deliverySuite } from "./delivery.suite.js";
import { isolationSuite } from "./isolation.suite.js";
import { meaningSuite } from "./meaning.suite.js";
import { schedulesSuite } from "./schedules.suite.js";

describe.each(PLATFORM_NAMES)("%s", (name) => {
  describe("conversation", () => conversationSuite(name));
  describe("delivery", () => deliverySuite(name));
  describe("isolation", () => isolationSuite(name));
  describe("meaning", () => meaningSuite(name));
});

// A schedule's output takes the same way to a chat as any reply.
describe.each(sample(PLATFORM_NAMES, (_, at) => at === 0))("schedules on %s", schedulesSuite);

test("when Discord refuses to resume, what was missed is fetched, once", async () => {
  const bot = await startBot("discord");
  const { platform } = bot;
  if (!(platform instanceof Discord)) throw new Error("Expected Discord.");
  await bot.ask("ana", "before", "before", { place: "group" });
  await bot.drained();
  await bot.restart(async () => {
    platform.expireSession();
    await platform.say("ana", "missed", { place: "group" });
    for (let count = 0; count < 150; count++) await platform.say("ben", "chatter", { place: "group", mention: false });
  });
  await bot.ask("ana", "after", "after", { place: "group" });
  expect(platform.texts("group").map((text) => /before|missed|after/.exec(text)?.[0])).toEqual([
    "before",
    "missed",
    "after",
  ]);
});

function fire(bot: Awaited<ReturnType<typeof startBot>>, hook: { id: string; secret: string }, text: string) {
  const delivery = { secret: hook.secret, id: undefined, header: () => undefined, body: async () => Buffer.from(text) };
  return bot.host.admin().gateway().deliver(hook.id, delivery);
}

test("what a webhook wakes asks and answers in the session's chat, and in no other", async () => {
  const write = { calls: [{ name: "write", args: { path: "failed.txt", content: "7" } }] };
  const bot = await startBot("telegram", (request) =>
    request.messages.at(-1)!.text.includes("Build 7 failed") ? write : obey(request),
  );
  await bot.ask("ana", "watch the builds", "echo");
  await bot.ask("ben", "just before", "echo");
  const [session] = await bot.sessionsOf(bot.ownerOf("ana"));
  const hook = await bot.host.admin(session!.owner).createWebhook(session!.id, { name: "ci" });
  await fire(bot, hook, "Build 7 failed");
  bot.platform.press("ana", await bot.sees("ana", "asks to use write"), "Allow");
  await bot.sees("ana", "result:");
  expect(bot.platform.texts("ben")).toEqual(["echo: just before"]);
});

test("the documented Slack manifest has the scopes that these tests run with", () => {
  const [, manifest] = /```yaml\n(.*?)```/s.exec(
    readFileSync(new URL("../../docs/channels.md", import.meta.url), "utf8"),
  )!;
  expect(parse(manifest!).oauth_config.scopes.bot).toEqual(SCOPES);
});

test("Discord's catching up never runs what a stranger wrote, once they are on the list", async () => {
  const platform = await startPlatform("discord");
  const first = await startBot("discord", obey, {}, platform);
  await first.ask("ana", "before", "before", { place: "group" });
  await first.ask("eve", "as a stranger", "I don't know you", { place: "group" });
  await first.drained();
  await first.close();
  platform.expireSession();
  const allow = { PERDURE_HOME: first.host.settings.home, PERDURE_DISCORD_ALLOW: Object.values(platform.ids).join() };
  const second = await startBot("discord", obey, allow, platform);
  await second.ask("eve", "as a member", "as a member", { place: "group" });
  expect(second.model.requests.map(wholePrompt)).toEqual([expect.stringMatching(/^(?!.*as a stranger).*before/)]);
});

test("a webhook answers in the chat that it names, whichever chat spoke last", async () => {
  const bot = await startBot(
    "telegram",
    (request) => /Build 7 failed|Disk full/.exec(request.messages.at(-1)!.text)?.[0] ?? obey(request),
  );
  const admin = bot.host.admin();
  const { id } = await bot.host.sessions("admin").create();
  for (const person of ["ana", "ben"] as const) {
    await admin.pair({ code: `telegram:${bot.platform.ids[person]}`, owner: "admin" });
    await bot.ask(person, `/link ${(await admin.link(id)).code}`, "now continues");
  }
  await bot.ask("ana", "watch the builds", "echo");
  const builds = await admin.createWebhook(id);
  const [, chat] = /Chat: (\S+)/.exec((await bot.ask("ben", "/status", "Chat:")).text)!;
  const alerts = await admin.createWebhook(id, { chat });
  expect([builds.chat, alerts.chat]).toEqual(["telegram/101", "telegram/102"]);
  await expect(admin.createWebhook(id, { chat: "telegram/103" })).rejects.toThrow("is not a chat of this session");

  await bot.ask("ben", "I spoke last", "echo");
  await fire(bot, builds, "Build 7 failed");
  await bot.sees("ana", "Build 7 failed");
  await fire(bot, alerts, "Disk full");
  await bot.sees("ben", "Disk full");
  expect(bot.platform.posts.filter(({ text }) => /Build 7|Disk full/.test(text))).toHaveLength(2);
});
