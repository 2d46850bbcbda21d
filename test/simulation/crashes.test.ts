import { expect, test } from "vitest";
import { simulate, simulateSeed } from "./simulate.js";
import type { Card } from "./world.js";

const { CHAOS, SEED } = process.env;
const CRASHES = Number(process.env.CRASHES ?? (CHAOS ? 10_000 : 250));

const SWEEPS: [string, Card[], string][] = [
  ["calls", ["mixed", "reads"], "after the effect of unsafe"],
  ["approvals and questions", ["guarded", "question"], "after answered"],
  ["messages during a run, and a retry", ["steer", "busy"], "after delivered"],
  ["a sub-agent", ["task", "unsafe"], "after call_deferred"],
  ["durable steps and a loop", ["steps"], "after the step keyed"],
  ["a wait, its emit and a timeout", ["wait"], "after wait_ended+call_resumed+withdrawn"],
  ["an event that comes before its wait", ["early"], "after keeping an event"],
  ["compaction", ["long", "long", "long"], "after compacted"],
  ["checkpoints", ["shell"], "after checkpoint+call_started"],
  ["a cancel, during a reply and during a call", ["cancel", "cancelCall"], "after cancel_requested"],
  ["a cancel of a sub-agent", ["task", "cancel"], "after cancel_requested"],
  ["an interrupt", ["interrupt"], "after notice+run_ended"],
  ["a rewind and a clear", ["finish", "guarded", "rewind", "finish", "clear", "finish"], "after rewound"],
  ["a fork", ["question", "fork"], "after forked"],
  ["schedules", ["schedule", "schedule"], "after unscheduled+input"],
  ["a command, and a rewind of its files", ["exec", "rewind"], "before rewound"],
];

test.skipIf(SEED).each(SWEEPS)("a crash at each point of %s keeps the promises", async (_, cards, covered) => {
  const { points } = await simulate(cards, () => false);
  expect(points).toContain(covered);
  for (const [at, point] of points.entries()) {
    expect((await simulate(cards, (index) => index === at)).crashes).toEqual([point]);
  }
});

test("seeded sessions keep the promises through repeated crashes", { timeout: 3_600_000 }, async () => {
  if (SEED) return void console.log((await simulateSeed(Number(SEED))).crashes.join("\n"));
  const crashes: string[] = [];
  let seed = 0;
  while (crashes.length < CRASHES) crashes.push(...(await simulateSeed(++seed)).crashes);
  expect(crashes).toContain("after the effect of unsafe");
  if (CHAOS)
    console.log(`${crashes.length} simulated crashes in ${seed} seeds, at ${new Set(crashes).size} kinds of point`);
});

test.skipIf(SEED)("a seed replays the same points and crashes", async () => {
  expect(await simulateSeed(3)).toEqual(await simulateSeed(3));
});
