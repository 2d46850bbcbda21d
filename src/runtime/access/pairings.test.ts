import { expect, onTestFinished, test } from "vitest";
import { tempDir } from "../../../test/support/temp.js";
import { openSqliteStore } from "../../store/sqlite/index.js";
import { pairingsOf } from "./pairings.js";

async function open() {
  const store = await openSqliteStore(tempDir());
  onTestFinished(() => store.close());
  const clock = { now: Date.UTC(2030, 0, 1) };
  return { clock, pairings: pairingsOf(store.records, () => clock.now) };
}

const sender = (id: string) => ({ id, name: "Someone" });

test("a code admits its sender once, however it is typed", async () => {
  const { pairings } = await open();
  const code = (await pairings.request(sender("telegram:1")))!;
  expect(await pairings.ownerOf("telegram:1")).toBeUndefined();
  await expect(pairings.admit(code, "../x")).rejects.toMatchObject({ code: "invalid" });
  expect(await pairings.admit(` ${code.toLowerCase().replace("-", " ")}\n`)).toMatchObject({ owner: "telegram-1" });
  await expect(pairings.admit(code)).rejects.toMatchObject({ code: "not_found" });
  await pairings.admit("telegram:1", "admin");
  expect(await pairings.list()).toMatchObject([{ id: "telegram:1", owner: "admin" }]);
  await pairings.remove("telegram:1");
  expect(await pairings.ownerOf("telegram:1")).toBeUndefined();
  await expect(pairings.remove("telegram:1")).rejects.toMatchObject({ code: "not_found" });
});

test("a sender gets one code an hour, and a channel twenty", async () => {
  const { pairings, clock } = await open();
  const first = (await pairings.request(sender("slack:U0")))!;
  expect(await pairings.request(sender("slack:U0"))).toBeUndefined();
  for (let id = 1; id <= 25; id++) await pairings.request(sender(`slack:U${id}`));
  expect(await pairings.pending()).toHaveLength(20);
  expect(await pairings.request(sender("discord:1"))).toBeDefined();
  clock.now += 3_600_000;
  await expect(pairings.admit(first)).rejects.toMatchObject({ code: "not_found" });
  expect(await pairings.request(sender("slack:U0"))).toBeDefined();
});
