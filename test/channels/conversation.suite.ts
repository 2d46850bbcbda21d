import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { PlatformName } from "../support/platforms/index.js";
import { call, obey, startBot, wholePrompt } from "./bot.js";

const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);

export function conversationSuite(name: PlatformName) {
  test("a direct chat, a group and a thread each keep a session, until new", async () => {
    const bot = await startBot(name);
    await bot.ask("ana", "apples & <pears>", "echo: apples & <pears>");
    await bot.platform.say("ana", "not for the bot", { place: "group", mention: false });
    await bot.ask("ana", "in the group", "in the group", { place: "group" });
    await bot.ask("ana", "in the thread", "in the thread", { place: "thread" });
    await bot.restart();
    await bot.ask("ana", "again", "echo: again");
    await bot.ask("ana", "/new", "Started a new session.");
    await bot.ask("ana", "afresh", "echo: afresh");
    expect(bot.model.requests.map((request) => wholePrompt(request).includes("apples"))).toEqual([
      true,
      false,
      false,
      true,
      false,
    ]);
    expect(await bot.sessionsOf(bot.ownerOf("ana"))).toHaveLength(4);
  });

  test("work shows while the agent runs, and status, stop and compact act on the session", async () => {
    const bot = await startBot(name, (request) => (request.lastUser === "hang" ? { hang: true } : "Noted."));
    await bot.ask("ana", "/help", "link CODE");
    await bot.ask("ana", "/stop", "Nothing is running.");
    await bot.platform.say("ana", "hang");
    await expect.poll(() => bot.platform.working).toContain("ana");
    await bot.ask("ana", "/status", "is running");
    await bot.ask("ana", "/stop", "Stopped.");
    await bot.ask("ana", "/status of the build?", "Noted.");
    await bot.ask("ana", "/compact", "Compacted.");
    const [session] = await bot.sessionsOf(bot.ownerOf("ana"));
    await bot.host.sessions(session!.owner).delete(session!.id);
    await bot.ask("ana", "after the session was deleted", "Noted.");
  });

  test("model text can't ping anyone", async () => {
    const text = "@everyone @here @someone <@101> <@U123> <!channel> <@&5> **@bold_name** [you](tg://user?id=101) end";
    const bot = await startBot(name, () => text);
    expect(await bot.ask("ana", "hi", "end", { place: "group" })).toMatchObject({ pings: false });
  });

  test("files go both ways, and one that can't be taken gets a reply that says so", async () => {
    const bot = await startBot(name, obey, { PERDURE_APPROVE: "auto", PERDURE_MAX_ATTACHMENT_BYTES: "1000" });
    await bot.ask("ana", "look", "echo: look", { file: { name: "dot.png", bytes: PNG } });
    expect(bot.model.requests[0]!.messages.at(-1)!.images).toBe(1);
    await bot.ask("ana", "read", "echo: read", { file: { name: "notes.txt", bytes: Buffer.from("\ufeffquince\r\n") } });
    expect(wholePrompt(bot.model.requests[1]!)).toContain("quince");
    await bot.ask("ana", "", "can't take application/zip", {
      file: { name: "a.zip", bytes: Buffer.from("PK\x03\x04\0\0\0") },
    });
    await bot.ask("ana", "", "larger than the limit", { file: { name: "big.txt", bytes: Buffer.alloc(1001, "a") } });
    expect(bot.model.requests).toHaveLength(2);

    await bot.ask("ana", call("write", { path: "out.txt", content: "für dich" }), "result:");
    await bot.ask("ana", call("send_file", { path: "out.txt" }), "on its way");
    const files = bot.platform.posts.flatMap(({ file, place }) =>
      file ? [[place, file.name, String(file.bytes)]] : [],
    );
    expect(files).toEqual([["ana", "out.txt", "für dich"]]);
  });

  test("the approval of a write over a file shows the diff", async () => {
    const bot = await startBot(name);
    const asked = await bot.ask("ana", call("write", { path: "a.txt", content: "first" }), "asks to use write");
    bot.platform.press("ana", { ...asked }, "Allow");
    await bot.sees("ana", "Wrote 5 bytes");
    const again = await bot.ask("ana", call("write", { path: "a.txt", content: "second" }), "This replaces the file");
    expect(again.text).toMatch(/-first.*\+second/s);
  });

  test("only the owner's button counts, once, also after a restart", async () => {
    const bot = await startBot(name);
    const { platform } = bot;
    const asked = await bot.ask("ana", call("write", { path: "a.txt", content: "yes" }), "asks to use write", {
      place: "group",
    });
    const shown = { ...asked };
    expect(asked.buttons.map(({ label }) => label)).toEqual(["Allow", "Deny"]);
    await bot.drained();
    await bot.restart();
    platform.press("ben", shown, "Allow");
    platform.press("eve", shown, "Allow");
    await expect
      .poll(() => platform.responses)
      .toEqual(Array(2).fill("Only the owner of the session can answer this."));
    await bot.ask("ben", "/stop", "Only the session's owner", { place: "group" });
    await platform.say("ben", "a guest's message", { place: "group" });
    await bot.ask("ben", "/status", "is waiting", { place: "group" });

    platform.press("ana", shown, "Allow");
    platform.press("ana", shown, "Deny");
    await bot.sees("group", "a guest's message");
    await expect
      .poll(() => platform.responses.slice(2).sort())
      .toEqual(["Answered: Allow", "This is no longer waiting for an answer."]);
    await expect.poll(() => asked.buttons).toEqual([]);
    const [session] = await bot.sessionsOf(bot.ownerOf("ana"));
    expect(readFileSync(join(session!.workspace, "a.txt"), "utf8")).toBe("yes");
    expect(bot.model.requests.filter((request) => request.results.length > 0)).toHaveLength(1);
  });

  test("a question is answered by a button or in words, and so is the step limit", async () => {
    const bot = await startBot(name, obey, { PERDURE_MAX_STEPS: "1" });
    const options = Array.from({ length: 10 }, (_, at) => `option ${at} ${"long ".repeat(30)}`.trim());
    const asked = await bot.ask("ana", call("ask", { question: "Which?", options }), "Which?");
    bot.platform.press("ana", asked, asked.buttons[9]!.label);
    bot.platform.press("ana", await bot.sees("ana", "Go on?"), "Go on");
    expect((await bot.sees("ana", "result:")).text).toContain(options[9]);

    await bot.ask("ana", call("ask", { question: "Why?" }), "Why?");
    bot.platform.press("ana", await bot.ask("ana", "because", "Go on?"), "Go on");
    await expect.poll(() => bot.model.requests.at(-1)!.results.join()).toContain("because");
  });
}
