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

/** The pages of sessions that were asked for, kept current. */
export class SessionList extends Store<ListState> {
  readonly #client: Client;
  /** Changes wait for a page that is on its way, which could otherwise undo them. */
  #turn: Promise<void> = Promise.resolve();

  constructor(client: Client) {
    super({ sessions: undefined, next: null, error: undefined });
    this.#client = client;
  }

  reload(): void {
    this.#inTurn(async () => {
      const limit = Math.min(Math.max(PAGE, this.get().sessions?.length ?? 0), LARGEST_PAGE);
      this.set({ ...(await this.#client.list({ limit })), error: undefined });
    });
  }

  more(): void {
    this.#inTurn(async () => {
      const cursor = this.get().next;
      if (cursor === null) return;
      const { sessions, next } = await this.#client.list({ limit: PAGE, cursor });
      this.patch({ sessions: this.#with(sessions), next, error: undefined });
    });
  }

  note(session: Session): void {
    if (session.spawnedBy === null) this.#inTurn(() => this.patch({ sessions: this.#with([session]) }));
  }

  drop(id: string): void {
    this.#inTurn(() => this.patch({ sessions: this.get().sessions?.filter((session) => session.id !== id) }));
  }

  #with(incoming: readonly Session[]): Session[] {
    const byId = new Map(this.get().sessions?.map((session) => [session.id, session]));
    for (const session of incoming) {
      if (session.head >= (byId.get(session.id)?.head ?? 0)) byId.set(session.id, session);
    }
    return [...byId.values()].sort((a, b) => b.updatedAt.localeCompare(a.updatedAt));
  }

  #inTurn(step: () => void | Promise<void>): void {
    this.#turn = this.#turn.then(step).catch((error: unknown) => this.patch({ error: messageOf(error) }));
  }
}
