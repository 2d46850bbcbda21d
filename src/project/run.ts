import type { ProjectView } from "../api/project-views.js";
import type { RunResult } from "../api/views.js";
import { newSessionId } from "../session/family.js";
import { adopt, recover, refuseUnfinishedInit } from "./adopt.js";
import { type Check, checksOf, rotation, runChecks, SETUP_CHECK } from "./checks.js";
import type { Feature } from "./feature-list.js";
import { SETUP } from "./files.js";
import { type Harness, type ProjectOptions, Stop, withHarness } from "./harness.js";
import { dismiss, work } from "./job.js";
import { type Job, newJob, trackOf } from "./ledger.js";
import { finishForks, startForks } from "./parallel.js";

export interface RunOptions extends ProjectOptions {
  parallel?: number;
}

export interface Outcome {
  project: ProjectView;
  /** Set when a session waits for a person. */
  waiting?: RunResult;
}

/** Chooses what happens next, until everything passes or a `Stop` is thrown. */
class Run {
  readonly #sessionsBefore: number;
  /** How often each feature, or init.sh, was found broken. Repairs that undo each other must end. */
  readonly #breakages = new Map<string | undefined, number>();

  constructor(
    private readonly harness: Harness,
    private readonly parallel: number,
  ) {
    this.#sessionsBefore = harness.ledger.sessions;
  }

  async toTheEnd(): Promise<void> {
    const { harness } = this;
    const { ledger } = harness;
    const isResumed = ledger.job !== undefined || ledger.forks.length > 0;
    if (ledger.job) await recover(harness, ledger.job);
    refuseUnfinishedInit(harness);
    if (ledger.job) await this.#work(ledger.job);
    await adopt(harness);
    ledger.stopped = null;
    if (!isResumed) for (const track of ledger.tracks.values()) track.blocked = undefined;
    for (let isFirst = true; ; isFirst = false) {
      if (ledger.forks.length > 0) await finishForks(harness);
      harness.signal.throwIfAborted();
      const { backlog } = harness;
      if (backlog.passing().length === backlog.features.length) {
        if (await this.#audit(checksOf(backlog.features))) return;
      } else if (isFirst || harness.suspects.size > 0) {
        const suspects = checksOf(backlog.passing().filter(({ id }) => harness.suspects.has(id)));
        await this.#audit(suspects, isFirst ? rotation(harness, suspects) : []);
      } else await this.#advance();
    }
  }

  async #advance(): Promise<void> {
    const { harness } = this;
    const { backlog, ledger } = harness;
    const unrepaired = backlog.regressed().find(({ id, passes }) => passes && ledger.tracks.get(id)?.blocked);
    if (unrepaired) return this.#reopen(unrepaired);
    const ready = backlog.ready();
    const [first] = ready;
    if (!first) throw this.#blocked();
    const room = Math.min(this.parallel, this.#sessionsLeft());
    const together =
      backlog.regressed().length > 0 ? [] : ready.slice(0, room).filter(({ id }) => !harness.solo.has(id));
    if (together.length > 1 && together[0] === first) return startForks(harness, together);
    await this.#work(harness.begin(newJob({ kind: "feature", feature: first.id, session: newSessionId() })));
  }

  async #work(job: Job): Promise<void> {
    await work(this.harness, job);
    if (job.kind !== "setup") return;
    if (job.parking?.blocks) throw new Stop(`${SETUP} is broken, and could not be repaired.`);
    this.#countBreakage(undefined);
  }

  /** Runs init.sh and checks on the good commit, in a session that no agent has touched. True when all passed. */
  async #audit(required: readonly Check[], optional: readonly Check[] = []): Promise<boolean> {
    const { harness } = this;
    const job = harness.begin(newJob({ kind: "chore", session: newSessionId() }));
    await harness.session(job.session, "checks");
    const broken: (Feature | undefined)[] = [];
    try {
      for (let [must, may] = [[SETUP_CHECK, ...required], optional]; ; ) {
        const failure = await runChecks(harness, job.session, must, may);
        if (failure) broken.push(failure.feature);
        if (!failure?.feature) break;
        harness.say(`Feature ${failure.feature.id} passed before, but its check ${failure.how}.`);
        this.#noteRegression(failure.feature);
        const indexIn = (checks: readonly Check[]): number =>
          checks.findIndex(({ feature }) => feature === failure.feature);
        [must, may] = indexIn(must) >= 0 ? [must.slice(indexIn(must) + 1), may] : [[], may.slice(indexIn(may) + 1)];
      }
    } catch (error) {
      if (error instanceof Stop) await dismiss(harness, job);
      throw error;
    }
    await dismiss(harness, job);
    if (broken.includes(undefined)) {
      this.#sessionsLeft();
      await this.#work(harness.begin(newJob({ kind: "setup", session: newSessionId() })));
      return this.#audit(required, optional);
    }
    harness.suspects.clear();
    for (const feature of broken) this.#countBreakage(feature?.id);
    return broken.length === 0;
  }

  #noteRegression({ id }: Feature): void {
    const { ledger, suspects } = this.harness;
    trackOf(ledger, id).regressed = true;
    // It was broken already, so the feature that was blamed for it gets its tries back.
    const blamed = suspects.get(id);
    if (blamed !== undefined) trackOf(ledger, blamed).blocked = undefined;
    this.harness.plot();
  }

  #countBreakage(id: string | undefined): void {
    const count = (this.#breakages.get(id) ?? 0) + 1;
    this.#breakages.set(id, count);
    if (count <= this.harness.maxAttempts) return;
    throw new Stop(
      `${id === undefined ? SETUP : `Feature ${id}`} broke ${count} times in this run. It may pass and fail by chance.`,
    );
  }

  /** Commits a broken feature as failing, so that the list stays true. */
  #reopen({ id }: Feature): Promise<void> {
    const { harness } = this;
    const landing = {
      tree: harness.ledger.good ?? "",
      subject: `Reopen feature ${id}`,
      body: "Its check fails, and no repair passed.",
      mark: "reopened",
    } as const;
    return work(
      harness,
      harness.begin(newJob({ kind: "chore", feature: id, session: harness.keeper, phase: "landing", landing })),
    );
  }

  /** At least 1, or the run stops. */
  #sessionsLeft(): number {
    const { ledger, options } = this.harness;
    this.harness.checkLimits();
    const left = (options.maxSessions ?? Number.POSITIVE_INFINITY) - (ledger.sessions - this.#sessionsBefore);
    if (left <= 0) throw new Stop(`The run reached its limit on sessions, ${options.maxSessions}.`);
    return left;
  }

  #blocked(): Stop {
    const { backlog } = this.harness;
    const named = (features: Feature[]): string =>
      features
        .slice(0, 10)
        .map(({ id }) => id)
        .join(", ") + (features.length > 10 ? ", …" : "");
    const regressed = backlog.regressed();
    if (regressed.length > 0)
      return new Stop(`All else is blocked until this regression is repaired: ${named(regressed)}.`);
    return new Stop(
      `What remains is blocked: ${named(backlog.features.filter((feature) => !backlog.passes(feature)))}.`,
    );
  }
}

/** Does `task`, and turns a stop into the project's `stopped`. */
export async function outcomeOf(harness: Harness, task: () => Promise<void>): Promise<Outcome> {
  let stop: Stop | undefined;
  try {
    await task();
  } catch (error) {
    if (!(error instanceof Stop)) throw error;
    stop = error;
  }
  harness.ledger.stopped = stop?.message ?? null;
  harness.save();
  return { project: harness.view(), waiting: stop?.waiting };
}

/** The project is done when its `stopped` is null. */
export function runProject(options: RunOptions): Promise<Outcome> {
  return withHarness(options, (harness) =>
    outcomeOf(harness, () => new Run(harness, options.parallel ?? 1).toTheEnd()),
  );
}
