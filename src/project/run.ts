import { adopt, leftJob } from "./adopt.js";
import { type Check, checksOf, rotation } from "./checks.js";
import type { Feature } from "./feature-list.js";
import { SETUP } from "./files.js";
import { type Harness, Stop } from "./harness.js";
import { work } from "./job.js";
import { startForks, workInForks } from "./parallel.js";
import { named } from "./prompts.js";
import { type Job, trackOf } from "./state.js";
import { audit } from "./verify.js";

/** Where every feature needs a person, going on would only pile up forks that conflict. */
const WAITING_BEYOND_WORKERS = 3;

/** Chooses what happens next, until everything passes or a `Stop` is thrown. */
export class Run {
  /** How often each feature, or init.sh, was found broken. Repairs that undo each other must end. */
  readonly #breakages = new Map<string, number>();
  readonly #workers: number;
  /** The commit on which the regressed features' checks last failed. */
  #brokenAt: string | null = null;

  constructor(private readonly harness: Harness) {
    this.#workers = harness.request.parallel ?? 1;
  }

  async toTheEnd(): Promise<void> {
    const { harness } = this;
    const { state } = harness;
    const isResumed = !harness.isNewRun || state.job !== undefined || state.forks.length > 0;
    const left = await leftJob(harness);
    state.stopped = null;
    if (left) await this.#work(left);
    await adopt(harness);
    if (!isResumed) for (const track of state.tracks.values()) track.blocked = undefined;
    for (let isFirst = harness.isNewRun; ; ) {
      await workInForks(harness, () => this.#forForks());
      harness.signal.throwIfAborted();
      await harness.readNotes();
      const { backlog } = harness;
      const broken = checksOf(backlog.regressed().filter(({ passes }) => passes));
      if (broken.length > 0 && this.#brokenAt !== state.good) await this.#recheck(broken);
      else if (backlog.passing().length === backlog.features.length) {
        state.emptyHome = true;
        isFirst = false;
        if (await this.#audit(checksOf(backlog.features))) break;
      } else if (isFirst || harness.suspects.size > 0) {
        const suspects = checksOf(backlog.passing().filter(({ id }) => harness.suspects.has(id)));
        const others = isFirst ? rotation(harness, suspects) : [];
        isFirst = false;
        // With no check to run there is only init.sh, which a feature in the directory begins with anyway.
        if (this.#workers > 1 || harness.suspects.size + others.length > 0) await this.#audit(suspects, others);
      } else await this.#advance();
    }
    state.emptyHome = undefined;
  }

  /** How many more features may start. One that waits for a person takes up no worker. */
  get #room(): number {
    const { state, waiting, sessionsLeft } = this.harness;
    const active = state.forks.filter(({ session }) => !waiting.has(session));
    const free = this.#workers - active.filter(({ phase }) => phase !== "ready").length;
    const mayWait = this.#workers + WAITING_BEYOND_WORKERS - waiting.size;
    return Math.max(0, Math.min(free, 2 * this.#workers - active.length, mayWait, sessionsLeft));
  }

  /** The features that forks can start on now. What may be broken is seen to first, in the directory. */
  #forForks(): Feature[] {
    const { backlog, solo, suspects, budget } = this.harness;
    if (this.#workers === 1 || backlog.regressed().length > 0 || suspects.size > 0 || budget <= 0) return [];
    const free = this.harness.unstarted().filter(({ id }) => !solo.has(id));
    return free.slice(0, this.#room);
  }

  async #advance(): Promise<void> {
    const { harness } = this;
    const { backlog, state } = harness;
    const unrepaired = backlog.regressed().find(({ id }) => state.tracks.get(id)?.blocked);
    if (unrepaired?.passes) return this.#reopen(unrepaired);
    // One cause, such as a missing .env, may have broken every feature, and each repair would fail alike.
    const [first] = unrepaired ? [] : harness.unstarted();
    const [wait] = harness.waiting.values();
    if (wait && (!first || this.#room === 0)) throw wait;
    if (!first) throw this.#blocked();
    this.#checkLimits();
    const together = this.#forForks();
    if (together.length > 1 && together[0] === first) return startForks(harness, together);
    await this.#work(await harness.begin({ kind: "feature", feature: first.id }));
  }

  async #work(job: Job): Promise<void> {
    await work(this.harness, job);
    if (job.kind !== "setup") return;
    if (job.parking?.blocks) throw new Stop(`${SETUP} is broken, and could not be repaired.`);
    this.#countBreakage(SETUP);
  }

  /** Runs checks on the good commit, after any repair that init.sh needs. True when all passed. */
  async #audit(required: Check[], optional: Check[] = []): Promise<boolean> {
    const { harness } = this;
    const { state, suspects } = harness;
    const failures = await audit(harness, required, optional);
    for (const { feature, how } of failures) {
      if (!feature) {
        this.#checkLimits();
        await this.#work(await harness.begin({ kind: "setup" }));
        return this.#audit(required, optional);
      }
      harness.say(`Feature ${feature.id} passed before, but its check ${how}.`);
      trackOf(state, feature.id).regressed = true;
      // It was broken already, so the feature that was blamed for it gets its tries back.
      const blamed = suspects.get(feature.id);
      if (blamed !== undefined) trackOf(state, blamed).blocked = undefined;
      harness.plot();
    }
    suspects.clear();
    this.#brokenAt = state.good;
    for (const { feature } of failures) this.#countBreakage(`Feature ${feature?.id}`);
    return failures.length === 0;
  }

  /** A repair, or a person's commit, may have mended other features too. A broken init.sh is left to the next job. */
  async #recheck(broken: Check[]): Promise<void> {
    const { harness } = this;
    const failing = (await audit(harness, broken, [])).map(({ feature }) => feature);
    this.#brokenAt = harness.state.good;
    if (failing.includes(undefined)) return;
    for (const { feature } of broken)
      if (feature && !failing.includes(feature))
        Object.assign(trackOf(harness.state, feature.id), { regressed: undefined, blocked: undefined });
    harness.plot();
  }

  #countBreakage(what: string): void {
    const count = (this.#breakages.get(what) ?? 0) + 1;
    this.#breakages.set(what, count);
    if (count > this.harness.maxAttempts)
      throw new Stop(`${what} broke ${count} times in this run. Its repairs may be undoing others.`);
  }

  /** Commits a broken feature as failing, so that the list stays true. */
  async #reopen({ id }: Feature): Promise<void> {
    const { harness } = this;
    const body = "Its check fails, and no repair passed.";
    const landing = {
      tree: harness.state.good ?? "",
      subject: `Reopen feature ${id}`,
      body,
      mark: "reopened",
    } as const;
    const job = await harness.begin({ kind: "chore", feature: id, session: harness.keeper, phase: "landing", landing });
    await work(harness, job);
  }

  #checkLimits(): void {
    this.harness.checkLimits();
    if (this.harness.sessionsLeft <= 0)
      throw new Stop(`The run reached its limit on sessions, ${this.harness.request.maxSessions}.`);
  }

  #blocked(): Stop {
    const { backlog } = this.harness;
    const regressed = backlog.regressed().map(({ id }) => id);
    if (regressed.length > 0)
      return new Stop(`All else is blocked until this regression is repaired: ${named(regressed)}.`);
    const open = backlog.features.filter((feature) => !backlog.passes(feature)).map(({ id }) => id);
    return new Stop(`What remains is blocked: ${named(open)}.`);
  }
}
