import { Worker } from "node:worker_threads";
import { messageOf, PerdureError } from "../../base/errors.js";
import type { Appended } from "../store.js";
import type { PlannedAppend } from "./append-rows.js";
import type { Plan } from "./log-writer.js";
import { ThreadCommits } from "./thread-commits.js";

export interface Start {
  path: string;
  /** That of `ThreadCommits`. */
  memory: SharedArrayBuffer;
}

/** For each append of a batch, whether it was written. */
export type Answer = boolean[];

/** The two ways to make one append. */
interface Ways {
  /** Undefined when the thread can't take it. */
  plan(ahead: Plan | undefined): Plan | undefined;
  written(plan: Plan): Appended;
  /** On the event loop, which gives every refusal and error, since it has the reserve and reads the present state. */
  here(): Promise<Appended>;
}

/** One session's appends that are under way. Once one goes to the event loop, the rest follow it, to keep their order. */
interface Line {
  length: number;
  isHere: boolean;
  /** The latest that went to the thread. */
  last: { plan: Plan; isWritten: Promise<boolean> } | undefined;
}

interface Waiting {
  planned: PlannedAppend;
  resolve(isWritten: boolean): void;
  reject(error: unknown): void;
}

/** With fewer appends under way, crossing to a thread costs more than it saves. */
const CROWD = 16;
/** One burst is not worth starting a thread for. */
const STARTS_AFTER = 64;
const CROWDED_FOR_MS = 1000;
const STOPS_AFTER_MS = 30_000;
/** The thread writes one batch and has the next at hand, while the event loop goes on with a third. */
const MOST_SENT = 2;
/** Little in the thread outlives a batch, and V8 would let its young generation grow to tens of megabytes. */
const resourceLimits = { maxYoungGenerationSizeMb: 12 };

/** What fails in planning fails again on the event loop, where it is reported. */
function planOf(ways: Ways, { last }: Line): Plan | undefined {
  try {
    return ways.plan(last?.plan);
  } catch {
    return undefined;
  }
}

/**
 * While many sessions append at once, a thread with a connection of its own compresses, writes and syncs their entries.
 * It stores the same rows, so only the speed differs.
 */
export class AppendThread {
  readonly commits = new ThreadCommits();
  /** It is "ended" for good by `close` or a fault, such as a bundle that lacks the thread's file. */
  private state: "off" | "starting" | "ready" | "ended" = "off";
  private worker: Worker | undefined;
  private idle: NodeJS.Timeout | undefined;
  private underWay = 0;
  private crowded = 0;
  private crowdedUntil = 0;
  private paused = false;
  private readonly lines = new Map<string, Line>();
  private readonly waiting: Waiting[] = [];
  private readonly sent: Waiting[][] = [];
  private readonly onDrained: (() => void)[] = [];

  constructor(private readonly path: string) {}

  get isInUse(): boolean {
    return this.state === "ready" && (this.isBusy || performance.now() < this.crowdedUntil);
  }

  private get isBusy(): boolean {
    return this.sent.length + this.waiting.length > 0;
  }

  async append(session: string, ways: Ways): Promise<Appended> {
    if (++this.underWay >= CROWD) this.noteCrowd();
    const line = this.lines.get(session) ?? { length: 0, isHere: false, last: undefined };
    if (line.length++ === 0) this.lines.set(session, line);
    try {
      const plan = this.isInUse && !line.isHere ? planOf(ways, line) : undefined;
      if (plan) line.last = { plan, isWritten: this.enqueue(plan.planned, line.last?.isWritten) };
      else line.isHere = true;
      if (line.last && (await line.last.isWritten) && plan) return ways.written(plan);
      line.isHere = true;
      return await ways.here();
    } finally {
      if (--line.length === 0) this.end(session, line);
      this.underWay--;
    }
  }

  /** Keeps the thread from writing, so that `commit` does not stop the event loop to wait for the lock. */
  async pausedFor(commit: () => Promise<void>): Promise<void> {
    this.paused = true;
    await this.drained();
    await commit();
    this.paused = false;
    this.send();
  }

  /** Appends that the thread has not got yet go to the event loop. */
  async close(): Promise<void> {
    this.state = "ended";
    this.handBack(this.waiting.splice(0));
    await this.drained();
    await this.stop();
  }

  private end(session: string, line: Line): void {
    this.lines.delete(session);
    // A busy Map leaves old tables behind, which would keep each plan from being collected young.
    line.last = undefined;
  }

  private noteCrowd(): void {
    this.crowdedUntil = performance.now() + CROWDED_FOR_MS;
    if (this.state === "off" && ++this.crowded >= STARTS_AFTER) this.start().catch((error) => this.fail(error));
  }

  private async start(): Promise<void> {
    this.state = "starting";
    // The program's own flags, such as --input-type or --import, are not meant for this file.
    const worker = new Worker(new URL("./append-worker.js", import.meta.url), {
      workerData: { path: this.path, memory: this.commits.memory } satisfies Start,
      execArgv: [],
      resourceLimits,
    });
    this.worker = worker;
    worker.on("message", (answer: Answer) => this.worker === worker && this.receive(answer));
    worker.on("error", (error) => this.fail(error)).unref();
    this.idle = setInterval(() => {
      if (this.state === "ready" && !this.isBusy && performance.now() > this.crowdedUntil + STOPS_AFTER_MS) {
        this.state = "off";
        void this.stop();
      }
    }, STOPS_AFTER_MS).unref();
  }

  private async stop(): Promise<void> {
    const { worker } = this;
    this.worker = undefined;
    this.crowded = 0;
    clearInterval(this.idle);
    await worker?.terminate();
    if (!this.worker) this.commits.end();
  }

  /** It settles after `ahead`, even if it is handed back sooner. */
  private enqueue(planned: PlannedAppend, ahead: Promise<boolean> | undefined): Promise<boolean> {
    const isWritten = new Promise<boolean>((resolve, reject) => {
      if (this.waiting.push({ planned, resolve, reject }) === 1) setImmediate(() => this.send());
    });
    return ahead ? Promise.all([ahead, isWritten]).then(([, own]) => own) : isWritten;
  }

  private send(): void {
    while (!this.paused && this.waiting.length > 0 && this.sent.length < MOST_SENT) {
      const batch = this.waiting.splice(0, Math.ceil(this.underWay / (MOST_SENT + 1)));
      try {
        this.worker?.postMessage(batch.map(({ planned }) => planned));
        this.worker?.ref();
        this.sent.push(batch);
      } catch {
        // A value that can't be cloned. Plans that wait may follow one of these, so all go to the event loop.
        this.handBack([...batch, ...this.waiting.splice(0)]);
      }
    }
  }

  private receive(answer: Answer): void {
    if (this.state === "starting") this.state = "ready";
    for (const [at, { resolve }] of this.sent.shift()?.entries() ?? []) resolve(answer[at] === true);
    this.send();
    if (this.sent.length > 0) return;
    this.worker?.unref();
    for (const resolve of this.onDrained.splice(0)) resolve();
  }

  /** What was sent may or may not be stored, as after a crash, so it is not repeated. */
  private fail(cause: unknown): void {
    const error = new PerdureError("unavailable", `The thread that writes to ${this.path} ended: ${messageOf(cause)}`);
    this.state = "ended";
    for (const { reject } of this.sent.splice(0).flat()) reject(error);
    this.handBack(this.waiting.splice(0));
    for (const resolve of this.onDrained.splice(0)) resolve();
    void this.stop();
  }

  private handBack(appends: readonly Waiting[]): void {
    for (const { resolve } of appends) resolve(false);
  }

  private async drained(): Promise<void> {
    if (this.sent.length > 0) await new Promise<void>((resolve) => this.onDrained.push(resolve));
  }
}
