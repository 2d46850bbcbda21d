import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { Lock } from "./lock.js";
import { backoff, deferred, settlesWithin } from "./wait.js";

test("a backoff doubles up to its limit", () => {
  expect([1, 2, 3, 5000].map((failures) => backoff(failures, 1500))).toEqual([500, 1000, 1500, 1500]);
});

test("a wait ends with the work, the time or the signal, and leaves no listener", async () => {
  const { signal } = new AbortController();
  expect(await settlesWithin(Promise.reject(new Error("no")), Infinity, signal)).toBe(true);
  expect(await settlesWithin(deferred().promise, 1, signal)).toBe(false);
  expect(await settlesWithin(deferred().promise, Infinity, AbortSignal.abort())).toBe(false);
  expect(getEventListeners(signal, "abort")).toEqual([]);
});

test("a lock keeps the order within a key, past a failure, and lets other keys through", async () => {
  const lock = new Lock();
  const gate = deferred();
  const done: string[] = [];
  const first = lock.run(() => gate.promise.then(() => Promise.reject(new Error("no"))), "a");
  const second = lock.run(async () => done.push("a"), "a");
  await lock.run(async () => done.push("b"), "b");
  gate.resolve();
  await expect(first).rejects.toThrow("no");
  await second;
  expect(done).toEqual(["b", "a"]);
});
