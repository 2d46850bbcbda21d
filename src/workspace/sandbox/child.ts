import { type Deferred, deferred, settlesWithin } from "../../base/wait.js";

const GRACE_MS = 2000;
const ASK_EVERY_MS = 40;
const UNRESPONSIVE_MS = 10_000;

type Signal = "TERM" | "KILL" | "0";

export interface Parent {
  signal(pid: number, signal: Signal): void;
  /** Stops the whole sandbox. Called when the supervisor no longer answers. */
  abandon(): Promise<void>;
}

/** A process group in the sandbox. Its ids mean nothing on the host, and only ever go back to the supervisor. */
export class Child {
  private readonly start = deferred<number | undefined>();
  private readonly exit = deferred<number | null>();
  private readonly end = deferred();
  private signalled: Deferred<void> | undefined;
  private stopping: Promise<void> | undefined;
  readonly started = this.start.promise;
  /** Null when the sandbox ended first. */
  readonly exited = this.exit.promise;
  /** The processes that it left behind have ended too. */
  readonly gone = this.end.promise;
  isGone = false;
  private isStopping = false;

  constructor(private readonly parent: Parent) {}

  /** Nothing more is expected from the supervisor. */
  get isSettled(): boolean {
    return this.isGone && !this.isStopping;
  }

  hear(event: string, value: number): void {
    if (event === "started" && value > 1) this.start.resolve(value);
    if (event === "signalled") this.signalled?.resolve();
    if (event === "exited" || event === "left") this.exit.resolve(value);
    if (event === "exited" || event === "gone") this.finish();
  }

  finish(): void {
    this.isGone = true;
    this.start.resolve(undefined);
    this.exit.resolve(null);
    this.end.resolve();
  }

  /** Sends SIGTERM, and after a grace period SIGKILL, also to processes that have left the group. */
  stop(): Promise<void> {
    this.isStopping ||= this.stopping === undefined;
    this.stopping ??= this.terminate().finally(() => {
      this.isStopping = false;
    });
    return this.stopping;
  }

  private async terminate(): Promise<void> {
    const pid = (await settlesWithin(this.started, UNRESPONSIVE_MS)) ? await this.started : undefined;
    if (this.isGone) return;
    if (pid === undefined || !(await this.send(pid, "TERM"))) return this.parent.abandon();
    const deadline = Date.now() + GRACE_MS;
    await settlesWithin(this.exited, GRACE_MS);
    while (!(await settlesWithin(this.gone, ASK_EVERY_MS)) && Date.now() < deadline) await this.send(pid, "0");
    if (!(await this.send(pid, "KILL"))) return this.parent.abandon();
    await settlesWithin(this.exited, GRACE_MS);
    this.finish();
  }

  private send(pid: number, signal: Signal): Promise<boolean> {
    this.signalled = deferred();
    this.parent.signal(pid, signal);
    return settlesWithin(this.signalled.promise, UNRESPONSIVE_MS);
  }
}
