import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { testRuntime } from "../support/runtime.js";

test("the reserve keeps up with a database that grows while a runtime only talks", async () => {
  const runtime = await testRuntime();
  const megabytes = () => statSync(join(runtime.settings.home, "reserve")).size / 2 ** 20;
  const session = await runtime.create({ tools: [] });
  expect(megabytes()).toBe(0.5);
  for (let key = 0; key < 16; key++) await runtime.store.records.put("ballast", String(key), "x".repeat(2 ** 20));
  for (let turn = 0; turn < 25; turn++) await runtime.ask(session, "Hello");
  expect(megabytes()).toBe(2);
});
