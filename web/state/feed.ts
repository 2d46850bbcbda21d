import { endsProgress } from "../../src/api/progress.js";
import { applyEntry } from "../../src/api/transcript.js";
import { codeOf, messageOf } from "../../src/base/errors.js";
import type { Connection, Message, ProgressItem, Session, StreamItem } from "../../src/client/index.js";
import { retrying } from "./retry.js";
import { Store } from "./store.js";
import { whileVisible } from "./visible.js";
import type { Workspace } from "./workspace.js";

/** The key in `progress` of a command that a person runs, which is no call. */
export const EXEC = "exec";
const PAGE = 40;
/** How far back a search result is followed. Every message on the way is put on the page. */
const FURTHEST = 1000;
const NO_PREVIEW = { text: "", reasoning: "" };
const ENDS_PREVIEW = new Set(["reply", "model_failed", "recovered", "run_ended"]);

export interface FeedState {
  session: Session | undefined;
  gone: boolean;
  error: string | undefined;
  messages: readonly Message[];
  /** Where the next older page ends. */
  older: number | null;
  head: number;
  /** The reply that is being written. */
  preview: { text: string; reasoning: string };
  /** How the calls that are running are going, by their ids. */
  progress: Readonly<Record<string, ProgressItem>>;
}

/** One session's newest page of messages, kept current from its log, and the older pages that were asked for. */
export class Feed extends Store<FeedState> {
  #asking = false;
  #askAgain = false;

  constructor(
    private readonly workspace: Workspace,
    private readonly id: string,
  ) {
    const empty = { messages: [], older: null, head: 0, preview: NO_PREVIEW, progress: {} };
    super({ session: undefined, gone: false, error: undefined, ...empty });
  }

  start(signal: AbortSignal): void {
    whileVisible(signal, (visible) => {
      this.#run(visible).catch((error: unknown) => visible.aborted || this.#fail(error));
    });
  }

  async loadOlder(limit = PAGE): Promise<void> {
    const before = this.get().older;
    if (before === null) return;
    const page = await this.workspace.client.messages(this.id, { before, limit });
    const { older, messages } = this.get();
    if (older !== before) return;
    const shown = new Set(messages.map(({ seq }) => seq));
    this.patch({ messages: [...page.messages.filter(({ seq }) => !shown.has(seq)), ...messages], older: page.next });
  }

  /** Loads older pages as far as the message that holds an entry, and returns that message's `seq`. */
  async reach(entry: number): Promise<number> {
    for (let { older, messages } = this.get(); older !== null && older > entry; { older, messages } = this.get()) {
      if (messages.length >= FURTHEST)
        throw new Error("The match is further back. Scroll up to load earlier messages.");
      await this.loadOlder(Math.min(older - entry + 1, FURTHEST));
    }
    const found = this.get().messages.find(({ seq, end, input }) => input === entry || (seq <= entry && entry <= end));
    if (!found) throw new Error("The match is not in the conversation as it stands. It may have been rewound.");
    return found.seq;
  }

  /** Takes a view of the session from anywhere, unless a newer one is here. */
  note(session: Session): void {
    const known = this.get().session;
    if (known && session.head >= known.head) this.patch({ session });
  }

  async #run(signal: AbortSignal): Promise<void> {
    const workspace = this.workspace;
    const onConnection = (state: Connection): void => workspace.report(this, state);
    signal.addEventListener("abort", () => onConnection("connected"));
    this.patch({ error: undefined });
    if (!this.get().session) await this.#load(signal);
    try {
      following: while (!signal.aborted) {
        const options = { after: this.get().head, signal, onConnection, progress: true } as const;
        for await (const item of workspace.client.follow(this.id, options)) {
          if (item.type === "rewound") {
            await retrying(() => this.#load(signal), signal);
            continue following;
          }
          this.#take(item);
        }
        // The stream ends by itself when the session is deleted, and then this says so.
        if (!signal.aborted) await workspace.client.get(this.id);
      }
    } finally {
      if (!signal.aborted) onConnection("connected");
    }
  }

  async #load(signal: AbortSignal): Promise<void> {
    const { client } = this.workspace;
    const [session, page] = await Promise.all([client.get(this.id), client.messages(this.id, { limit: PAGE })]);
    signal.throwIfAborted();
    const messages = [...(page.queued ?? []), ...page.messages];
    this.patch({ session, messages, older: page.next, head: page.head, preview: NO_PREVIEW });
  }

  #take(item: StreamItem | ProgressItem): void {
    const { messages, preview, progress } = this.get();
    if (item.type === "progress") {
      this.patch({ progress: { ...progress, [item.call ?? EXEC]: item } });
      return;
    }
    if (item.type === "delta") {
      this.patch({ preview: { ...preview, [item.kind]: preview[item.kind] + item.text } });
      return;
    }
    const going = Object.entries(progress).filter(([call]) => !endsProgress(item, call));
    this.patch({ progress: Object.fromEntries(going) });
    if (item.type === "caught_up") this.patch({ preview: NO_PREVIEW });
    else {
      this.patch({
        messages: applyEntry(messages, item),
        head: item.seq,
        preview: ENDS_PREVIEW.has(item.type) ? NO_PREVIEW : preview,
      });
      if (item.type === "input" && item.key !== undefined) this.workspace.outbox.remove(item.key);
    }
    void this.#refresh();
  }

  /** One request at a time, however many entries arrive. */
  async #refresh(): Promise<void> {
    this.#askAgain = true;
    if (this.#asking) return;
    this.#asking = true;
    while (this.#askAgain) {
      this.#askAgain = false;
      // The stream meets the same trouble, and asks again once it is back.
      const session = await this.workspace.client.get(this.id).catch(() => undefined);
      if (session) this.note(session);
    }
    this.#asking = false;
  }

  #fail(error: unknown): void {
    if (codeOf(error) !== "not_found") this.patch({ error: messageOf(error) });
    else {
      this.workspace.deleted(this.id);
      this.patch({ gone: true, session: undefined });
    }
  }
}
