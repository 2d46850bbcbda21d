import { expect, test } from "vitest";
import { CHAOS, sample, sizeFrom } from "../support/sizes.js";
import { simulate, simulateSeed } from "./simulate.js";
import { type Card, FIRST_SEED } from "./world.js";

const { SEED } = process.env;
const CRASHES = sizeFrom("CRASHES", 250, 10_000);
/** A crash after each of these shows that the seeds reach effects, durable steps, hooks and the operator. */
const REACHED = [/the effect of unsafe/, /the step /, /call_reviewed/, /the effect of (staffed|secret)/];

/** A long run goes on past a failing seed, so that one fault does not hide the others. */
const MOST_FAILURES = 20;

const SWEEPS: [string, Card[], string][] = [
  ["calls", ["mixed", "reads"], "after the effect of unsafe"],
  ["approvals and questions", ["guarded", "question"], "after answered"],
  ["messages during a run, and a retry", ["steer", "busy"], "after delivered"],
  ["a sub-agent", ["task", "unsafe"], "after call_deferred"],
  ["durable steps and a loop", ["steps"], "after the step keyed"],
  ["a wait, its emit and a timeout", ["wait"], "after wait_ended+call_resumed+withdrawn"],
  ["an event that comes before its wait", ["early"], "after keeping an event"],
  ["hooks that deny a call and replace a result", ["hooked"], "after the effect of secret"],
  ["the operator's approval and denial", ["staff", "staff"], "after the effect of staffed"],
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

test.skipIf(SEED).each(SWEEPS)("crashes keep the promises: %s", async (_, cards, covered) => {
  const { points } = await simulate(cards, () => false);
  expect(points).toContain(covered);
  for (const [at, point] of sample([...points.entries()], (_, at) => at % 5 === 0 || at === points.indexOf(covered))) {
    expect((await simulate(cards, (index) => index === at)).crashes).toEqual([point]);
  }
});

test("seeded sessions keep the promises through repeated crashes", { timeout: 120_000 + CRASHES * 1000 }, async () => {
  if (SEED) return void console.log((await simulateSeed(Number(SEED))).crashes.join("\n"));
  const crashes: string[] = [];
  let seeds = 0;
  const unreached = () => REACHED.filter((kind) => !crashes.some((point) => kind.test(point)));
  // Which points a few seeds reach changes with the runtime, so a small run goes on until it has them all.
  const wantsMore = () => crashes.length < CRASHES || (unreached().length > 0 && crashes.length < 3000);
  const failures: string[] = [];
  while (wantsMore() && failures.length < MOST_FAILURES) {
    await simulateSeed(FIRST_SEED + seeds++).then(
      (outcome) => crashes.push(...outcome.crashes),
      (error) => failures.push(error.message),
    );
  }
  const played = `seeds ${FIRST_SEED} to ${FIRST_SEED + seeds - 1}`;
  if (CHAOS || process.env.CRASHES)
    console.log(`${crashes.length} simulated crashes in ${played}, at ${new Set(crashes).size} kinds of point`);
  expect({ failures, unreached: unreached() }).toEqual({ failures: [], unreached: [] });
});

test.skipIf(SEED)("a seed replays the same points and crashes", async () => {
  expect(await simulateSeed(3)).toEqual(await simulateSeed(3));
});
