import { expect, onTestFinished, test, vi } from "vitest";
import { tempDir } from "../../test/support/temp.js";
import { openSqliteStore } from "./sqlite/index.js";
import { add, claimed, input, said, scheduled, start } from "./suite/fixtures.suite.js";
import { StoreWaker } from "./waker.js";

async function setUp() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date", "performance"] });
  const home = tempDir();
  const [store, other] = [await openSqliteStore(home), await openSqliteStore(home)];
  const woken: string[] = [];
  const errors: unknown[] = [];
  const waker = new StoreWaker(store, (error) => errors.push(error));
  const due = vi.spyOn(store, "due");
  await waker.start((session) => woken.push(session));
  onTestFinished(async () => {
    await Promise.all([waker.stop(), store.close(), other.close()]);
    vi.useRealTimers();
  });
  return { store, other, waker, woken, errors, due, pass: vi.advanceTimersByTimeAsync };
}

test("wakes a session at its time and not before, and none after stopping", async () => {
  const { store, waker, woken, pass } = await setUp();
  const { id } = await add(store, await start(store), [scheduled(Date.now() + 2345)]);
  await pass(2344);
  expect(woken).toEqual([]);
  await pass(1);
  expect(woken).toEqual([id]);
  await waker.stop();
  await add(store, await start(store), [input("late")]);
  await pass(5000);
  expect(woken).toEqual([id]);
});

test("a session that stays due is offered ever more rarely, and holds up neither others nor its own new input", async () => {
  const { store, woken, due, pass } = await setUp();
  const { id: stuck } = await add(store, await start(store), [input("a")]);
  await pass(20_000);
  expect(woken).toEqual(Array(5).fill(stuck));
  expect(due.mock.calls.length).toBeLessThan(25);
  const epoch = await claimed(store, stuck);
  await pass(50);
  await store.release(stuck, epoch);
  const { id: fresh } = await add(store, await start(store), [input("b")]);
  await pass(10);
  await add(store, stuck, [input("c")]);
  await pass(10);
  expect(woken.slice(5)).toEqual([fresh, stuck]);
});

test("a burst of appends costs one look", async () => {
  const { store, due, pass } = await setUp();
  const id = await start(store);
  for (let n = 0; n < 50; n++) await add(store, id, [said("a")]);
  due.mockClear();
  await pass(100);
  expect(due).toHaveBeenCalledOnce();
});

test("notices a holder's death, which writes nothing, and outlives a failing store", async () => {
  const { store, other, woken, errors, due, pass } = await setUp();
  const { id } = await add(store, await start(store), [input("a")]);
  await claimed(other, id);
  await pass(3000);
  expect(woken).toEqual([]);
  due.mockRejectedValueOnce("broken");
  await other.close();
  await pass(2000);
  expect([errors, woken[0]]).toEqual([["broken"], id]);
});
