import { expect, onTestFinished, test } from "vitest";
import { openSqliteStore } from "../../src/store/sqlite/index.js";
import { obedient, testRuntime } from "../support/runtime.js";

/** Beside it is the quickest gateway there could be, which claims what is due the moment that it is stored. */
async function besideGateway() {
  const runtime = await testRuntime(obedient, { settings: { approve: "ask", idleMs: 0 } });
  const gateway = await openSqliteStore(runtime.settings.home);
  onTestFinished(() => gateway.close());
  const taken: string[] = [];
  const append = runtime.store.append.bind(runtime.store);
  runtime.store.append = async (...args) => {
    const appended = await append(...args);
    for (const session of (await gateway.due(Date.now())).sessions) {
      const lease = await gateway.claim(session);
      if (!lease) continue;
      taken.push(args[1][0]!.type);
      await gateway.release(session, lease.epoch);
    }
    return appended;
  };
  return { runtime, taken, session: await runtime.create() };
}

test("a gateway on the same home can't take a run from the program that sends, submits or approves", async () => {
  const { runtime, taken, session } = await besideGateway();
  const { sessions } = runtime;
  const { pending } = await runtime.ask(session, 'shell {"command":"echo done"}');
  await sessions.sleep(session);
  await sessions.settle(session, pending[0]!.id, { allow: true });
  expect((await sessions.wait(session)).text).toContain("done");
  await sessions.sleep(session);
  await sessions.submit(session, async () => ({ history: [], message: { text: "Hello" } }));
  expect((await sessions.wait(session)).text).toBe("You said: Hello");
  expect(taken).toEqual([]);
});

test("messages that wait for the session's claim are stored in the order in which they were sent", async () => {
  const runtime = await testRuntime();
  const session = await runtime.create();
  const sent = await Promise.all(["a", "b", "c"].map((text) => runtime.sessions.send(session, { text })));
  const places = sent.map(({ seq }) => seq);
  expect(places).toEqual(places.toSorted((a, b) => a - b));
});
