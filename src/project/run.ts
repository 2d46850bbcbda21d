import { newSessionId } from "../session/family.js";
import { adopt, recover, refuseUnfinishedInit } from "./adopt.js";
import { type Check, checksOf, failuresIn, rotation, SETUP_CHECK } from "./checks.js";
import type { Feature } from "./feature-list.js";
import { SETUP } from "./files.js";
import { SET_ASIDE } from "./git.js";
import { type Harness, Stop } from "./harness.js";
import { dismiss, work } from "./job.js";
import { startForks, workInForks } from "./parallel.js";
import { type Job, newJob, trackOf } from "./state.js";

/** Chooses what happens next, until everything passes or a `Stop` is thrown. */
export class Run {
  /** How often each feature, or init.sh, was found broken. Repairs that undo each other must end. */
  readonly #breakages = new Map<string | undefined, number>();

  constructor(private readonly harness: Harness) {}

  async toTheEnd(): Promise<void> {
    const { harness } = this;
    const { state } = harness;
    const workers = harness.request.parallel ?? 1;
    const isResumed = !harness.isNewRun || state.job !== undefined || state.forks.length > 0;
    if (state.job) await recover(harness, state.job);
    refuseUnfinishedInit(harness);
    state.stopped = null;
    if (state.job) await this.#work(state.job);
    await adopt(harness);
    if (!isResumed) for (const track of state.tracks.values()) track.blocked = undefined;
    for (let isFirst = true; ; isFirst = false) {
      await workInForks(harness, workers, (room) => this.#forForks(room));
      harness.signal.throwIfAborted();
      await harness.readNotes();
      const { backlog } = harness;
      if (backlog.passing().length === backlog.features.length) {
        state.emptyHome = true;
        if (await this.#audit(checksOf(backlog.features))) break;
      } else if (isFirst || harness.suspects.size > 0) {
        const suspects = checksOf(backlog.passing().filter(({ id }) => harness.suspects.has(id)));
        const others = isFirst ? rotation(harness, suspects) : [];
        // With no check to run there is only init.sh, which a feature in the directory begins with anyway.
        if (workers > 1 || harness.suspects.size + others.length > 0) await this.#audit(suspects, others);
      } else await this.#advance();
    }
    state.emptyHome = undefined;
  }

  /** Up to `room` features that forks can start on now. What may be broken is seen to first, in the directory. */
  #forForks(room: number): Feature[] {
    const { backlog, state, solo, suspects, budget } = this.harness;
    if (backlog.regressed().length > 0 || suspects.size > 0 || budget <= 0) return [];
    const left = this.#sessionsLeft - state.forks.filter(({ turn }) => turn === 0).length;
    const free = backlog
      .ready()
      .filter(({ id }) => !solo.has(id) && !state.forks.some(({ feature }) => feature === id));
    return free.slice(0, Math.max(0, Math.min(room, left)));
  }

  async #advance(): Promise<void> {
    const { harness } = this;
    const { backlog, state } = harness;
    const unrepaired = backlog.regressed().find(({ id, passes }) => passes && state.tracks.get(id)?.blocked);
    if (unrepaired) return this.#reopen(unrepaired);
    const [first] = backlog.ready();
    if (!first) throw this.#blocked();
    this.#checkLimits();
    const together = this.#forForks(harness.request.parallel ?? 1);
    if (together.length > 1 && together[0] === first) return startForks(harness, together);
    await this.#work(await harness.begin(newJob({ kind: "feature", feature: first.id, session: newSessionId() })));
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
    const job = await harness.begin(newJob({ kind: "chore", session: newSessionId() }));
    await harness.session(job.session, "checks");
    const broken: (Feature | undefined)[] = [];
    try {
      const restore = (): Promise<unknown> => harness.git.setAside(SET_ASIDE, "Left behind by checks");
      for await (const { feature, how } of failuresIn(
        harness,
        job.session,
        [SETUP_CHECK, ...required],
        optional,
        restore,
      )) {
        broken.push(feature);
        if (!feature) continue;
        harness.say(`Feature ${feature.id} passed before, but its check ${how}.`);
        this.#noteRegression(feature);
      }
    } catch (error) {
      if (error instanceof Stop) await dismiss(harness, job);
      throw error;
    }
    await dismiss(harness, job);
    if (broken.includes(undefined)) {
      this.#checkLimits();
      await this.#work(await harness.begin(newJob({ kind: "setup", session: newSessionId() })));
      return this.#audit(required, optional);
    }
    harness.suspects.clear();
    for (const feature of broken) this.#countBreakage(feature?.id);
    return broken.length === 0;
  }

  #noteRegression({ id }: Feature): void {
    const { state, suspects } = this.harness;
    trackOf(state, id).regressed = true;
    // It was broken already, so the feature that was blamed for it gets its tries back.
    const blamed = suspects.get(id);
    if (blamed !== undefined) trackOf(state, blamed).blocked = undefined;
    this.harness.plot();
  }

  #countBreakage(id: string | undefined): void {
    const count = (this.#breakages.get(id) ?? 0) + 1;
    this.#breakages.set(id, count);
    if (count <= this.harness.maxAttempts) return;
    throw new Stop(
      `${id === undefined ? SETUP : `Feature ${id}`} broke ${count} times in this run. Its repairs may be undoing others.`,
    );
  }

  /** Commits a broken feature as failing, so that the list stays true. */
  async #reopen({ id }: Feature): Promise<void> {
    const { harness } = this;
    const landing = {
      tree: harness.state.good ?? "",
      subject: `Reopen feature ${id}`,
      body: "Its check fails, and no repair passed.",
      mark: "reopened",
    } as const;
    return work(
      harness,
      await harness.begin(newJob({ kind: "chore", feature: id, session: harness.keeper, phase: "landing", landing })),
    );
  }

  get #sessionsLeft(): number {
    const { state, request } = this.harness;
    return (request.maxSessions ?? Infinity) - (state.sessions - (state.run?.sessions ?? 0));
  }

  #checkLimits(): void {
    this.harness.checkLimits();
    if (this.#sessionsLeft <= 0)
      throw new Stop(`The run reached its limit on sessions, ${this.harness.request.maxSessions}.`);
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
