import { expect, test } from "vitest";
import type { PlatformName } from "../support/platforms/index.js";
import { call, obey, startBot } from "./bot.js";

const WORDS = Array.from({ length: 1700 }, (_, at) => `w${String(at).padStart(4, "0")}`);
/** Over 10,000 characters, most of them in one code block. */
const LONG = `${WORDS.slice(0, 200).join(" ")}\n\n\`\`\`ts\n${WORDS.slice(200).join("\n")}\n\`\`\``;
const wordsIn = (texts: string[]) => texts.join(" ").match(/w\d{4}/g);

export function deliverySuite(name: PlatformName) {
  test("a message delivered again, or as two event types, makes one run, also after new", async () => {
    const bot = await startBot(name);
    const again = await bot.platform.say("ana", "once", { place: "group" });
    again();
    await bot.sees("group", "once");
    const renewAgain = await bot.platform.say("ana", "/new", { place: "group" });
    await bot.sees("group", "new session");
    await bot.drained();
    await bot.restart();
    again();
    renewAgain();
    await bot.ask("ana", "last", "last", { place: "group" });
    expect(bot.model.requests).toHaveLength(2);
    expect(bot.platform.texts("group")).toHaveLength(3);
  });

  test("10,000 characters arrive whole as a reply, a question and an approval", async () => {
    const replies = {
      reply: LONG,
      question: { calls: [{ name: "ask", args: { question: LONG, options: ["a"] } }] },
      approval: { calls: [{ name: "write", args: { path: "a.md", content: LONG } }] },
      huge: { calls: [{ name: "write", args: { path: "a.md", content: LONG.repeat(3) } }] },
    };
    const bot = await startBot(name, ({ lastUser }) => replies[lastUser as keyof typeof replies]);
    for (const kind of ["reply", "question", "approval"]) {
      await bot.ask("ana", "/new", "new session");
      const from = bot.platform.posts.length;
      await bot.ask("ana", kind, WORDS.at(-1));
      await bot.drained();
      const posts = bot.platform.posts.slice(from);
      expect(wordsIn(posts.map(({ text }) => text))).toEqual(WORDS);
      expect(posts.filter(({ buttons }) => buttons.length > 0)).toEqual(kind === "reply" ? [] : [posts.at(-1)]);
    }
    await bot.ask("ben", "huge", "arguments.txt has all of it");
    expect(String(bot.platform.posts.find(({ file }) => file)!.file!.bytes)).toContain(LONG.repeat(3));
  });

  test("after a 429 on the last part the rest arrives later, in order, across a restart", async () => {
    const bot = await startBot(name, (request) => (request.lastUser === "long" ? LONG : obey(request)));
    const { platform } = bot;
    const faults = [{ retryAfter: 1 }, "down" as const];
    platform.fault = ({ text }) => (text.includes(WORDS.at(-1)!) ? faults.shift() : undefined);
    await platform.say("ana", "long");
    await platform.say("ana", "next");
    await expect.poll(() => bot.log).toContainEqual(expect.stringContaining("waits"));
    await bot.restart();
    await bot.sees("ana", "echo: next");
    expect(faults).toEqual([]);
    expect(wordsIn(platform.texts("ana"))).toEqual(WORDS);
    expect(platform.texts("ana").at(-1)).toBe("echo: next");
  });

  test("a chat that must wait holds up no other, and a permanent failure shows on the session", async () => {
    const bot = await startBot(name);
    bot.platform.fault = ({ place, text }) => {
      if (place === "ben") return { retryAfter: 3600 };
      return text.includes("blocked") ? "forbidden" : undefined;
    };
    await bot.platform.say("ben", "waits an hour");
    await expect.poll(() => bot.log).toContainEqual(expect.stringMatching(/waits 360\d s/));
    await bot.platform.say("ana", "blocked");
    await bot.ask("ana", "fine", "echo: fine");
    const [session] = await bot.sessionsOf(bot.ownerOf("ana"));
    const { messages } = await bot.host.sessions(session!.owner).messages(session!.id);
    expect(messages.filter(({ about }) => about === "undelivered")).toMatchObject([
      { text: expect.stringContaining(name) },
    ]);
  });

  test("a failed run and a refused message are each told to the chat", async () => {
    const refuse = () => ({ error: { status: 400, message: "no such model" } });
    const bot = await startBot(name, refuse, { PERDURE_MAX_MESSAGE_BYTES: "100" });
    await bot.ask("ana", "hi", "no such model");
    await bot.ask("ana", call("x", { padding: "x".repeat(200) }), "That was not received.");
  });

  test("a run with no answer gives its reason, and an outage is told and can be stopped", async () => {
    const bot = await startBot(name, ({ lastUser }) =>
      lastUser === "hi" ? "" : { error: { status: 529, message: "Overloaded", retryAfter: 600 } },
    );
    await bot.ask("ana", "hi", "empty reply");
    await bot.ask("ana", "again", "Trying again in 10 min");
    await bot.ask("ana", "/status", "Trying again at");
    await bot.ask("ana", "/stop");
    await expect.poll(() => bot.sessionsOf(bot.ownerOf("ana"))).toMatchObject([{ status: "idle", outage: null }]);
  });

  test("one node holds the connection, and another takes it over with what was said in between", async () => {
    const bot = await startBot(name, obey, { PERDURE_LEASE: "3s" });
    await bot.startNode();
    await bot.ask("ana", "one", "echo: one");
    // A reply whose acknowledgement is cut off would rightly be sent again.
    await bot.drained();
    bot.platform.disconnect();
    await bot.ask("ana", "two", "echo: two");
    await bot.drained();
    await bot.connected();
    await bot.close();
    await bot.ask("ana", "three", "echo: three");
    expect(bot.platform.texts("ana")).toEqual(["echo: one", "echo: two", "echo: three"]);
  });
}
