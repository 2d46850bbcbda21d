import { AsyncLocalStorage } from "node:async_hooks";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { AnyAgent } from "../api/agent-definition.js";
import { messageOf, PerdureError } from "../base/errors.js";
import { settlesWithin } from "../base/wait.js";
import { openRuntime, type Runtime, type RuntimeOptions } from "../index.js";
import { OPENER, type Opener, openHost } from "../runtime/open-host.js";
import { startLives } from "./lives.js";
import { type Mortal, openMortal } from "./mortal.js";
import { retrying } from "./retrying.js";

/** What one run of the scenario has of the world outside the process. */
export interface Trial {
  /** Call it in a fake, where the real thing would act. Effects with one name and one `key` count as one. */
  effect(name: string, key?: string): void;
  /** Puts the runtime's clock forward, to end a sleep or a timeout. */
  skipTime(ms: number): void;
}

/** The options of `openRuntime`, and what to do with it. Each trial has a new store of its own. */
export interface Scenario<Agent extends AnyAgent = AnyAgent>
  extends Omit<RuntimeOptions<Agent>, "home" | "databaseUrl" | "blobUrl"> {
  /** A call of `runtime` that a crash cuts off is made again on the next process. Throw to fail the trial. */
  run(runtime: Runtime<Agent extends AnyAgent<infer Output> ? Output : never>): unknown;
}

export interface CrashReport {
  /** The points at which a process died, one for each trial. */
  points: string[];
}

type Setup = (trial: Trial) => Scenario | Promise<Scenario>;
type Life = Mortal & { runtime: Runtime };

interface Outcome {
  points: string[];
  /** By name, the different times that an effect happened. */
  effects: Map<string, Set<string | symbol>>;
  failure?: { cause: unknown };
}

const MOST_SHOWN = 10;
/** A dead process's code runs on in this one, and must not be taken for its successor's. */
const processOf = new AsyncLocalStorage<{ mortal?: Mortal }>();

async function play(setup: Setup, diesAt: number | undefined, timeoutMs: number): Promise<Outcome> {
  const outcome: Outcome = { points: [], effects: new Map() };
  let latest: { mortal?: Mortal } = {};
  let skipped = 0;
  const { run, ...options } = await setup({
    effect(name, key) {
      const { mortal } = processOf.getStore() ?? latest;
      mortal?.point();
      outcome.effects.set(name, (outcome.effects.get(name) ?? new Set()).add(key ?? Symbol()));
      mortal?.point(`after the effect "${name}"`);
    },
    skipTime(ms) {
      skipped += ms;
    },
  });
  const home = await mkdtemp(join(tmpdir(), "perdure-"));
  let over = false;

  async function start(): Promise<Life> {
    if (over) throw new PerdureError("unavailable", "This trial is over.");
    const process: typeof latest = {};
    latest = process;
    const open: Opener = async ({ settings, ...rest }) => {
      // The environment may name a real database, which a test must never touch.
      const own = { ...settings, databaseUrl: undefined, blobUrl: undefined };
      const warn = (message: string): void => void (process.mortal?.dead || rest.warn(message));
      const given = { ...rest, settings: own, warn, now: () => Date.now() + skipped };
      process.mortal = await openMortal(given, openHost, (point) => !over && outcome.points.push(point) - 1 === diesAt);
      return process.mortal.host;
    };
    const given = { ...options, home, [OPENER]: open };
    const runtime = await processOf.run(process, () => openRuntime(given));
    return Object.assign(process.mortal as Mortal, { runtime });
  }

  try {
    const lives = await startLives(start);
    const runtime = retrying<never>({
      current: () => lives.life.runtime,
      retry: (request) => lives.retry(async (mortal) => processOf.run({ mortal }, request, mortal.runtime)),
    });
    const running = (async (): Promise<unknown> => run(runtime))().catch((cause: unknown) => {
      outcome.failure ??= { cause };
    });
    if (!(await settlesWithin(running, timeoutMs)))
      outcome.failure = { cause: `It did not end within ${timeoutMs} ms.` };
    return outcome;
  } finally {
    over = true;
    await latest.mortal?.kill();
    await rm(home, { recursive: true, force: true, maxRetries: 5 });
  }
}

function faultsOf({ effects, failure }: Outcome, whole: Outcome): string[] {
  const repeated = [...effects].filter(([name, { size }]) => size > (whole.effects.get(name)?.size ?? 1));
  const faults = repeated.map(([name, { size }]) => `"${name}" happened ${size === 2 ? "twice" : `${size} times`}`);
  return failure ? [...faults, `the scenario failed: ${messageOf(failure.cause)}`] : faults;
}

/**
 * Runs a scenario whole, and then once for each point at which it could crash. Rejects, naming the points, if an effect
 * happened more often than without a crash, or the scenario failed. `setup` is called for each trial.
 */
export async function crashTest<const Agent extends AnyAgent = AnyAgent>(
  setup: (trial: Trial) => Scenario<Agent> | Promise<Scenario<Agent>>,
  options?: { /** For each trial. The default is 30 seconds. */ timeoutMs?: number },
): Promise<CrashReport>;
export async function crashTest(setup: Setup, { timeoutMs = 30_000 } = {}): Promise<CrashReport> {
  if (typeof setup !== "function")
    throw new PerdureError("invalid", "crashTest takes a function that gives the runtime's options and a `run`.");
  const whole = await play(setup, undefined, timeoutMs);
  if (whole.failure)
    throw new PerdureError(
      "failed",
      `The scenario fails with no crash: ${messageOf(whole.failure.cause)}`,
      whole.failure,
    );
  if (whole.points.length === 0) throw new PerdureError("invalid", "The scenario stored nothing, so it can't crash.");
  const points: string[] = [];
  const found: string[] = [];
  for (const at of whole.points.keys()) {
    const trial = await play(setup, at, timeoutMs);
    // Work that runs side by side may come to its points in another order, or to fewer.
    const point = trial.points[at];
    if (point !== undefined) points.push(point);
    const faults = faultsOf(trial, whole);
    if (faults.length > 0) found.push(`  ${at + 1}. A crash ${point ?? "that never came"}: ${faults.join("; ")}`);
  }
  if (found.length === 0) return { points };
  const more = found.length > MOST_SHOWN ? [`  and ${found.length - MOST_SHOWN} more`] : [];
  const heading = `${found.length} of ${whole.points.length} crashes did harm.`;
  throw new PerdureError("failed", [heading, ...found.slice(0, MOST_SHOWN), ...more].join("\n"));
}
