import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { defaultSettings } from "../../src/config/defaults.js";
import { mortalHost } from "../support/mortal-host.js";
import { MEMORY } from "../support/temp.js";
import { createPerson, type Person } from "./person.js";
import { type Processes, startProcesses } from "./process.js";
import { checkPromises } from "./promises.js";
import { CARDS, type Card, createWorld, FILE_CARDS, HOOK_CARDS, OPERATIONS, randomFrom } from "./world.js";

export interface Outcome {
  /** Every point that a process came to, in order. */
  points: string[];
  crashes: string[];
}

/** Plays the cards against a real store, starting a new process after each crash, then checks the promises. */
export async function simulate(cards: readonly Card[], diesAt: (index: number) => boolean): Promise<Outcome> {
  const directory = mkdtempSync(join(MEMORY, "perdure-"));
  const base = defaultSettings(join(directory, "home"), { PATH: process.env.PATH });
  // The bound on recoveries has a test of its own. Here it would end runs that chance has hit often.
  const settings = {
    ...base,
    sandbox: "none" as const,
    limits: { ...base.limits, recoveries: 1000, modelRetries: 1000 },
  };
  const outcome: Outcome = { points: [], crashes: [] };
  let over = false;

  function atPoint(name: string) {
    const dies = !over && diesAt(outcome.points.push(name) - 1);
    if (dies) outcome.crashes.push(name);
    return dies;
  }

  const world = createWorld(cards, directory, {
    life: () => processes.life,
    say: (...deliveries) => person.say(...deliveries),
    cancel: () => person.cancel(),
  });
  const { model, tools, agents, now } = world;
  const options = { settings, serve: false, models: [model], tools, agents, now, warn: () => {} };
  const processes: Processes = await startProcesses(() => mortalHost(options, atPoint));
  const person: Person = createPerson(world, processes);

  try {
    await person.work();
    over = true;
    await processes.retry((_, life) => checkPromises(life, world, person.expected));
    return outcome;
  } catch (error) {
    throw new Error(`Cards ${cards.join(" ")}, with crashes ${outcome.crashes.join("; ")}: ${error}`, { cause: error });
  } finally {
    await processes.life.kill();
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  }
}

/**
 * The seed chooses the cards and every crash. One seed in three has an agent with hooks, and one in sixteen runs
 * real commands and takes checkpoints.
 */
export function simulateSeed(seed: number): Promise<Outcome> {
  const random = randomFrom(seed);
  const kinds: Card[] = [...CARDS, ...OPERATIONS];
  if (seed % 16 === 0) kinds.push(...FILE_CARDS, ...FILE_CARDS, "shell", "rewind");
  const cards = Array.from({ length: 16 }, () => kinds[Math.floor(random() * kinds.length)]!);
  if (seed % 3 === 0)
    for (const card of [...HOOK_CARDS, ...HOOK_CARDS]) cards.splice(Math.floor(random() * cards.length), 0, card);
  const chance = 0.05 + random() * 0.2;
  return simulate(cards, () => random() < chance).catch((error) => {
    throw new Error(`Seed ${seed} failed. Replay it with SEED=${seed} npm test -- test/simulation. ${error.message}`, {
      cause: error,
    });
  });
}
