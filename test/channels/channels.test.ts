import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { Discord } from "../support/platforms/discord.js";
import { PLATFORM_NAMES } from "../support/platforms/index.js";
import { SCOPES } from "../support/platforms/slack.js";
import { obey, startBot } from "./bot.js";
import { conversationSuite } from "./conversation.suite.js";
import { deliverySuite } from "./delivery.suite.js";
import { isolationSuite } from "./isolation.suite.js";
import { schedulesSuite } from "./schedules.suite.js";

describe.each(PLATFORM_NAMES)("%s", (name) => {
  describe("conversation", () => conversationSuite(name));
  describe("delivery", () => deliverySuite(name));
  describe("isolation", () => isolationSuite(name));
  describe("schedules", () => schedulesSuite(name));
});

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

test("what a webhook wakes asks and answers in the session's chat, and in no other", async () => {
  const write = { calls: [{ name: "write", args: { path: "failed.txt", content: "7" } }] };
  const bot = await startBot("telegram", (request) =>
    request.messages.at(-1)!.text.includes("Build 7 failed") ? write : obey(request),
  );
  await bot.ask("ana", "watch the builds", "echo");
  await bot.ask("ben", "just before", "echo");
  const [session] = await bot.sessionsOf(bot.ownerOf("ana"));
  const hook = await bot.host.admin(session!.owner).createWebhook(session!.id, { name: "ci" });
  const deliver = await bot.host.admin().gateway().webhook(hook.id, hook.secret);
  await deliver("Build 7 failed");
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
