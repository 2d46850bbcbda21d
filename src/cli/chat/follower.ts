import { EventEmitter, once } from "node:events";
import type { Sessions } from "../../api/sessions.js";
import type { Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import type { StreamOptions } from "../../client/index.js";
import type { Pending } from "../../session/format/state.js";
import type { Screen } from "./screen.js";
import { Transcript } from "./transcript.js";

/** Whoever stopped a run knows that it ended. */
const ENDINGS = { completed: "has finished", failed: "has failed", cancelled: undefined };

interface Events {
  onError(error: unknown): void;
  /** The run waits for the person, or has ended. */
  onAttention(text: string): void;
}

/** Keeps one session on the screen, whoever drives it, and keeps its run going. */
export class Follower {
  readonly transcript: Transcript;
  /** The approval or question that is on the screen. */
  pending: Pending | undefined;
  /** How full the context was after the last run, from 0 to 1. */
  fullness: number | undefined;
  /** When the work under way began. */
  busySince: number | undefined;
  reconnecting = false;
  deleted = false;
  readonly #onError: (error: unknown) => void;
  readonly #onAttention: Events["onAttention"];
  readonly #stop = new AbortController();
  readonly #progress = new EventEmitter();
  #seen = 0;
  /** How the last run ended, until the person has been told. */
  #ending: string | undefined;
  #looking = false;
  #waiting = false;

  constructor(
    private readonly sessions: Sessions,
    public session: Session,
    private readonly screen: Screen,
    { onError, onAttention }: Events,
  ) {
    this.transcript = new Transcript(screen);
    this.#onError = (error) => this.#stop.signal.aborted || onError(error);
    this.#onAttention = onAttention;
  }

  get stopped(): boolean {
    return this.#stop.signal.aborted;
  }

  /** Follows the entries after `head`. */
  start(head: number): void {
    this.#seen = head;
    this.#follow()
      .catch(this.#onError)
      .finally(() => this.stop());
  }

  stop(): void {
    this.#stop.abort();
    this.busySince = undefined;
    this.pending = undefined;
    this.reconnecting = false;
  }

  /** Resolves when the screen has everything that is stored now. */
  async catchUp(): Promise<void> {
    const session = await this.sessions.get(this.session.id);
    while (this.#seen < session.head && !this.stopped) {
      await once(this.#progress, "entry", { signal: this.#stop.signal }).catch(() => {});
    }
    this.#update(session);
  }

  async #follow(): Promise<void> {
    const options: StreamOptions & { after: number; progress: true } = {
      progress: true,
      after: this.#seen,
      signal: this.#stop.signal,
      onConnection: (state) => {
        this.reconnecting = state === "reconnecting";
        this.screen.refresh();
      },
    };
    for await (const item of this.sessions.follow(this.session.id, options)) {
      this.transcript.show(item);
      if ("seq" in item) this.#seen = item.seq;
      if (item.type === "run_ended") this.#ending = ENDINGS[item.outcome];
      if (item.type !== "delta" && item.type !== "progress") void this.#look();
      this.#progress.emit("entry");
      this.screen.refresh();
    }
    if (this.stopped) return;
    this.deleted = true;
    throw new PerdureError("not_found", "This session was deleted. /new begins another.");
  }

  /** Reads the session once for a whole burst of entries. */
  async #look(): Promise<void> {
    if (this.#looking) return;
    this.#looking = true;
    try {
      do this.#update(await this.sessions.get(this.session.id));
      while (this.session.head < this.#seen && !this.stopped);
    } catch {
      // An error here also breaks the event stream, which reports it or reconnects.
    }
    this.#looking = false;
  }

  #update(session: Session): void {
    if (session.head < this.session.head || this.stopped) return;
    this.session = session;
    const running = session.status === "running";
    this.busySince = running ? (this.busySince ?? Date.now()) : undefined;
    this.screen.refresh();
    if (running) this.#keepRunning();
    // A question is printed only after what led to it.
    if (session.head > this.#seen) return;
    this.pending = session.pending.find(({ kind }) => kind !== "event") ?? session.pending[0];
    const asks = this.pending && this.transcript.ask(this.pending);
    const news = asks ? "waits for you" : !running && this.#ending;
    if (news) this.#onAttention(`${session.name ?? (session.title || "The run")} ${news}`);
    if (running) return;
    this.#ending = undefined;
    void this.#measure();
  }

  /** With no gateway, a run that a dead process left goes on only while someone waits for it. */
  #keepRunning(): void {
    if (this.#waiting) return;
    this.#waiting = true;
    this.sessions
      .wait(this.session.id, { signal: this.#stop.signal })
      .catch((error) => this.reconnecting || this.#onError(error))
      .finally(() => {
        this.#waiting = false;
      });
  }

  async #measure(): Promise<void> {
    const context = await this.sessions.context(this.session.id).catch(() => undefined);
    this.fullness = context && context.tokens / context.window;
    this.screen.refresh();
  }
}
