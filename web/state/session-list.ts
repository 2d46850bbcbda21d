import type { SessionPage } from "../../src/api/views.js";
import { messageOf } from "../../src/base/errors.js";
import type { Client, Session } from "../../src/client/index.js";
import { Store } from "./store.js";

const PAGE = 50;
const LARGEST_PAGE = 1000;

export interface ListState {
  /** Newest first. Undefined until the first page is here. */
  sessions: readonly Session[] | undefined;
  next: string | null;
  error: string | undefined;
}

function merged(known: readonly Session[] = [], incoming: readonly Session[]): Session[] {
  const byId = new Map(known.map((session) => [session.id, session]));
  for (const session of incoming) {
    if (session.head >= (byId.get(session.id)?.head ?? 0)) byId.set(session.id, session);
  }
  return [...byId.values()].sort((a, b) => b.updatedAt.localeCompare(a.updatedAt));
}

/** The pages of sessions that were asked for, and every session that runs or waits, however old. Kept current. */
export class SessionList extends Store<ListState> {
  readonly #client: Client;
  /** Changes wait for a page that is on its way, which could otherwise undo them. */
  #turn: Promise<void> = Promise.resolve();
  #wanted = PAGE;

  constructor(client: Client) {
    super({ sessions: undefined, next: null, error: undefined });
    this.#client = client;
  }

  reload(): void {
    this.#inTurn(async () => {
      const [newest, working] = await Promise.all([this.#read(this.#wanted), this.#read(Infinity, true)]);
      this.set({ sessions: merged(newest.sessions, working.sessions), next: newest.next, error: undefined });
    });
  }

  more(): void {
    this.#inTurn(async () => {
      const cursor = this.get().next;
      if (cursor === null) return;
      const { sessions, next } = await this.#client.list({ limit: PAGE, cursor });
      this.#wanted += PAGE;
      this.patch({ sessions: merged(this.get().sessions, sessions), next, error: undefined });
    });
  }

  note(session: Session): void {
    if (session.spawnedBy === null)
      this.#inTurn(() => this.patch({ sessions: merged(this.get().sessions, [session]) }));
  }

  drop(id: string): void {
    this.#inTurn(() => this.patch({ sessions: this.get().sessions?.filter((session) => session.id !== id) }));
  }

  async #read(count: number, working?: true): Promise<SessionPage> {
    const sessions: Session[] = [];
    for (let cursor: string | undefined; ; ) {
      const limit = Math.min(count - sessions.length, LARGEST_PAGE);
      const { sessions: page, next } = await this.#client.list({ limit, cursor, working });
      sessions.push(...page);
      if (next === null || sessions.length >= count) return { sessions, next };
      cursor = next;
    }
  }

  #inTurn(step: () => void | Promise<void>): void {
    this.#turn = this.#turn.then(step).catch((error: unknown) => this.patch({ error: messageOf(error) }));
  }
}
