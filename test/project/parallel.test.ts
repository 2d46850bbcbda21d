import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { gate } from "../support/gateway.js";
import { agent, feature, honest, testProject } from "./support.js";

test("features are built side by side in forks, a free worker takes the next, and each is merged and verified alone", async () => {
  const [together, lastBegan, clashRedone] = [gate(), gate(), gate()];
  const started = new Set<string>();
  const project = await testProject(
    [
      feature("a", { verify: "grep -q ok a && ! grep -q bad c" }),
      feature("clash"),
      feature("c"),
      feature("last", { dependsOn: ["a"] }),
    ],
    agent(async (turn) => {
      if (started.add(turn.id).size === 3) together.open();
      await together.opened;
      if (turn.id === "last") lastBegan.open();
      if (turn.text.includes("could not be merged")) clashRedone.open();
      if (turn.text.includes("could not be merged") || turn.text.includes("has been merged")) return honest(turn);
      // Two of the first three end only after the fourth has begun, which a harness that works in batches never lets it.
      if (turn.id === "clash") await lastBegan.opened;
      if (turn.id === "c" || turn.id === "last") await clashRedone.opened;
      const work = { a: "echo a > shared", clash: "echo clash > shared", c: "echo bad >> c" }[turn.id] ?? "true";
      return `${honest(turn)}; ${work}; echo notes >> progress.md`;
    }),
    // A server holds up no merge, where each copy of it has a port of its own.
    { files: { shared: "start\n", "init.sh": "# perdure: free ports\nsleep 600 >/dev/null 2>&1 &\n" } },
  );
  const done = await project.run({ parallel: 3 });
  expect(done).toMatchObject({ passing: 4, stopped: null });
  const [, first, second, ...others] = project.subjects();
  expect([first, second, ...others.sort()]).toEqual(
    ["a", "clash", "c", "last"].map((id) => `Feature ${id}: Make ${id}`),
  );
  expect([project.read("shared"), project.read("c"), project.dirt()]).toEqual(["a\n", "ok\n", ""]);
  const told = project.told();
  expect(told.slice(0, 3).map((text) => new Set(text.match(/Make \w+/g)).size)).toEqual([1, 1, 1]);
  expect(told[4]).toContain("these files conflict: shared");
  expect(told[5]).toContain("The check of feature a (Make a) exited with 1");
  expect((await project.sessions.get(done.features[0]!.session!)).workspace).not.toBe(project.directory);
});

test.runIf(process.env.CHAOS)(
  "on 40 features of uneven length, four workers take at most 0.4 of the serial time (CHAOS=1)",
  { timeout: 1_800_000 },
  async () => {
    async function timeWith(parallel: number) {
      const project = await testProject(
        Array.from({ length: 40 }, (_, at) => feature(`f${at}`)),
        agent((turn) => delay([16_000, 2000, 4000, 2000][Number(turn.id.slice(1)) % 4], honest(turn))),
      );
      const began = performance.now();
      expect(await project.run({ parallel })).toMatchObject({ passing: 40, stopped: null });
      return performance.now() - began;
    }
    const [four, one] = [await timeWith(4), await timeWith(1)];
    console.log(`Four workers: ${Math.round(four / 1000)} s. One: ${Math.round(one / 1000)} s.`);
    expect(four / one).toBeLessThan(0.4);
  },
);
