import { expect, onTestFinished, test } from "vitest";
import { PerdureError } from "../../src/base/errors.js";
import { openSqliteStore } from "../../src/store/sqlite/index.js";
import { deferred } from "../support/mortal-host.js";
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

test("an attachment that is slow to store keeps no other message waiting", async () => {
  const runtime = await testRuntime();
  const session = await runtime.create();
  const { records } = runtime.store;
  const put = records.put.bind(records);
  const [reached, goOn] = [deferred(), deferred()];
  records.put = async (...args) => {
    records.put = put;
    reached.resolve();
    await goOn.promise;
    return put(...args);
  };
  const attachments = [{ name: "note.txt", mediaType: "text/plain", data: btoa("hello") }];
  const slow = runtime.sessions.send(session, { text: "Slow", attachments });
  await reached.promise;
  const { seq } = await runtime.sessions.send(session, { text: "Quick" });
  await expect.poll(() => runtime.model.requests.length).toBe(1);
  goOn.resolve();
  expect((await slow).seq).toBeGreaterThan(seq);
});

test("a message that is refused leaves its session asleep", async () => {
  const runtime = await testRuntime();
  const session = await runtime.create();
  runtime.store.append = () => Promise.reject(new PerdureError("disk_full", "No room."));
  await expect(runtime.sessions.send(session, { text: "Hello" })).rejects.toThrow("No room.");
  await expect.poll(async () => (await runtime.sessions.get(session)).awake).toBe(false);
});

test("a stored message runs after an outage, though a later one failed while its claim was tried again", async () => {
  const runtime = await testRuntime();
  const session = await runtime.create();
  const { store } = runtime;
  const [claim, append] = [store.claim.bind(store), store.append.bind(store)];
  const down = () => Promise.reject(new PerdureError("unavailable", "The store is away."));
  const [retrying, goOn] = [deferred(), deferred()];
  let claims = 0;
  store.claim = async () => {
    // The first comes before the message is stored, and the second after.
    if (++claims < 3) return down();
    retrying.resolve();
    return goOn.promise.then(down);
  };
  await runtime.sessions.send(session, { text: "Stored" });
  await retrying.promise;
  store.append = down;
  const refused = runtime.sessions.send(session, { text: "Refused" });
  await new Promise(setImmediate);
  goOn.resolve();
  await expect(refused).rejects.toThrow("away");
  Object.assign(store, { claim, append });
  await expect.poll(() => runtime.model.requests.map(({ lastUser }) => lastUser)).toEqual(["Stored"]);
});

test("a wait is for what another process stored before it, though this one has yet to notice", async () => {
  const runtime = await testRuntime();
  const session = await runtime.create();
  const other = await openSqliteStore(runtime.settings.home);
  onTestFinished(() => other.close());
  await runtime.ask(session, "first");
  await other.append(session, [{ type: "input", text: "second", source: { kind: "person" }, delivery: "queue" }]);
  expect((await runtime.sessions.wait(session)).text).toContain("second");
});
