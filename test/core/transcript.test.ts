import fc from "fast-check";
import { expect, test } from "vitest";
import { applyEntry } from "../../src/api/transcript.js";
import type { Message, StreamItem } from "../../src/api/views.js";
import { deferred } from "../support/mortal-host.js";
import { obedient, testRuntime, tool } from "../support/runtime.js";
import { CHAOS } from "../support/sizes.js";

const operation = fc.tuple(
  fc.constantFrom("say", "say", "calls", "ask", "compact", "clear", "fork", "rewind", "crash"),
  fc.nat(),
);

test("after any mix of turns, forks, rewinds and compactions, pages of any size agree and the next request is valid", async () => {
  const runtime = await testRuntime(obedient, { tools: [tool("echo", ({ n }) => `echo ${n}`)] });
  const property = fc.asyncProperty(
    fc.array(operation, { minLength: 4, maxLength: 12 }),
    fc.integer({ min: 1, max: 5 }),
    async (operations, limit) => {
      let session = await runtime.create({ tools: ["echo", "ask"] });
      const textsAt = new Map<number, string[]>();
      const texts = async () => (await runtime.messages(session)).map(({ text }) => text);
      for (const [kind, number] of operations) {
        const { sessions } = runtime;
        const { head } = await sessions.get(session);
        textsAt.set(head, await texts());
        const at = 1 + (number % head);
        if (kind === "say") await runtime.ask(session, `Message ${number}`);
        if (kind === "calls") await runtime.ask(session, 'echo {"n":1}\necho {"n":2}');
        if (kind === "ask") await runtime.ask(session, 'ask {"question":"Which?"}');
        if (kind === "compact") await sessions.compact(session);
        if (kind === "clear") await sessions.clear(session);
        if (kind === "crash") await runtime.crash();
        if (kind === "fork") session = (await sessions.fork(session, { at })).id;
        if (kind === "rewind") await sessions.rewind(session, { to: at });
        if (kind === "fork") for (const seq of textsAt.keys()) if (seq > at) textsAt.delete(seq);
        if ((kind === "fork" || kind === "rewind") && textsAt.has(at)) expect(await texts()).toEqual(textsAt.get(at));
      }
      expect((await runtime.ask(session, "Last")).outcome).toBe("completed");
      const pages = [await runtime.sessions.messages(session, { limit })];
      while (pages[0]!.next) pages.unshift(await runtime.sessions.messages(session, { limit, before: pages[0]!.next }));
      expect(pages.every(({ messages }) => messages.length <= limit)).toBe(true);
      expect(pages.flatMap(({ messages }) => messages)).toEqual(await runtime.messages(session));
    },
  );
  await fc.assert(property, { numRuns: CHAOS ? 300 : 20 });
});

test("a follower that joins in mid-reply gets the log, the marker and the whole reply, and ends with the session", async () => {
  const [half, rest] = [deferred(), deferred()];
  const runtime = await testRuntime(() => ({ text: ["One ", rest.promise, "two"] }));
  const session = await runtime.create();
  await runtime.sessions.send(session, { text: "Count" });
  for await (const item of runtime.sessions.follow(session)) if (item.type === "delta") break;

  const items: StreamItem[] = [];
  const following = (async () => {
    for await (const item of runtime.sessions.follow(session, { after: 1 })) {
      items.push(item);
      if (item.type === "delta") rest.resolve();
      if (item.type === "run_ended") half.resolve();
    }
  })();
  await half.promise;
  const messages = await runtime.messages(session);
  await runtime.sessions.delete(session);
  await following;
  const shown = items.map((item) => (item.type === "delta" ? item.text : item.type));
  expect(shown).toEqual(["input", "briefed", "caught_up", "One ", "two", "reply", "run_ended"]);
  expect(items.filter((item) => "seq" in item).reduce<readonly Message[]>(applyEntry, [])).toEqual(messages);
});
