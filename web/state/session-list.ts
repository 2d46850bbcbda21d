import type { ListSessions } from "../../src/api/requests.js";
import type { SessionPage } from "../../src/api/views.js";
import { messageOf } from "../../src/base/errors.js";
import type { Client, Session } from "../../src/client/index.js";
import { Store } from "./store.js";

const PAGE = 50;
const LARGEST_PAGE = 1000;
/** When more sessions than this came while the page was away, its old rows go behind "Show older sessions". */
const MOST_GAINED = 1000;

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
  /** Changes wait for a page that is on its way, which could otherwise undo them. */
  #turn: Promise<void> = Promise.resolve();
  /** The time of the last session on the pages that were read. */
  #floor: string | undefined;

  constructor(private readonly client: Client) {
    super({ sessions: undefined, next: null, error: undefined });
  }

  /** Reads as far back as the list reached, so that no row goes just because newer sessions came. */
  reload(): void {
    this.#inTurn(async () => {
      const floor = this.#floor;
      const isAbove = ({ updatedAt }: Session): boolean => floor !== undefined && updatedAt > floor;
      const shown = this.get().sessions?.filter(({ updatedAt }) => updatedAt >= (floor ?? "")).length ?? 0;
      const isEnough = (read: readonly Session[]): boolean =>
        read.length >= shown + MOST_GAINED || (read.length >= shown && !read.every(isAbove));
      const [newest, working] = await Promise.all([
        this.#read({ limit: Math.min(Math.max(shown, PAGE), LARGEST_PAGE) }, isEnough),
        this.#read({ limit: LARGEST_PAGE, working: true }, () => false),
      ]);
      this.#floor = newest.sessions.at(-1)?.updatedAt;
      this.set({ sessions: merged(newest.sessions, working.sessions), next: newest.next, error: undefined });
    });
  }

  more(): void {
    this.#inTurn(async () => {
      const cursor = this.get().next;
      if (cursor === null) return;
      // Imported sessions keep their dates, so the stream may have brought whole pages already.
      const known = new Set(this.get().sessions?.map(({ id }) => id));
      const hasNews = (read: readonly Session[]): boolean => read.some(({ id }) => !known.has(id));
      const { sessions, next } = await this.#read({ limit: PAGE, cursor }, hasNews);
      this.#floor = sessions.at(-1)?.updatedAt ?? this.#floor;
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

  async #read(query: ListSessions, isEnough: (read: readonly Session[]) => boolean): Promise<SessionPage> {
    const sessions: Session[] = [];
    for (let { cursor } = query; ; ) {
      const { sessions: page, next } = await this.client.list({ ...query, cursor });
      sessions.push(...page);
      if (next === null || isEnough(sessions)) return { sessions, next };
      cursor = next;
    }
  }

  #inTurn(step: () => void | Promise<void>): void {
    this.#turn = this.#turn.then(step).catch((error: unknown) => this.patch({ error: messageOf(error) }));
  }
}
