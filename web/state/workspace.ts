import { createContext, use } from "react";
import { type Client, type Connection, createClient } from "../../src/client/index.js";
import { watchingToken } from "./auth.js";
import { type News, watchChanges } from "./changes.js";
import { forget } from "./memory.js";
import { BASE_PATH } from "./mount.js";
import { Outbox } from "./outbox.js";
import { SessionList } from "./session-list.js";
import { Store } from "./store.js";

/** What the page knows of one owner's gateway. */
export class Workspace {
  readonly client: Client;
  readonly list: SessionList;
  readonly outbox: Outbox;
  /** The streams that are broken now. */
  readonly broken = new Store<readonly object[]>([]);
  /** Counts the times that the gateway came back, after which whatever was loaded may be stale. */
  readonly returns = new Store(0);
  readonly #token: string;

  constructor(token: string) {
    this.#token = token;
    const url = location.origin + BASE_PATH;
    this.client = createClient({ url, token, fetch: watchingToken(token), reconnectMs: Infinity });
    this.list = new SessionList(this.client);
    this.outbox = new Outbox(this.client);
  }

  start(signal: AbortSignal): void {
    watchChanges(this.client, this.#token, (news) => this.#hear(news), signal);
    this.outbox.resume();
  }

  report(stream: object, state: Connection): void {
    const before = this.broken.get();
    const others = before.filter((other) => other !== stream);
    this.broken.set(state === "reconnecting" ? [...others, stream] : others);
    if (before.length > 0 && this.broken.get().length === 0) this.returns.set(this.returns.get() + 1);
  }

  deleted(session: string): void {
    this.list.drop(session);
    forget(session);
    for (const letter of this.outbox.get()) if (letter.session === session) this.outbox.remove(letter.key);
  }

  #hear(news: News): void {
    if (news.type === "ready") this.list.reload();
    else if (news.type === "changed") this.list.note(news.session);
    else if (news.type === "deleted") this.deleted(news.id);
    else this.report(this, news.type);
  }
}

export const WorkspaceContext = createContext<Workspace | null>(null);

export function useWorkspace(): Workspace {
  const workspace = use(WorkspaceContext);
  if (!workspace) throw new Error("This component needs a workspace around it.");
  return workspace;
}
