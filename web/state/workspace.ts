import { createContext, use } from "react";
import type { Approval } from "../../src/api/admin.js";
import type { Identity } from "../../src/api/views.js";
import type { Client, Connection } from "../../src/client/index.js";
import type { Account } from "./auth.js";
import { type News, watchChanges } from "./changes.js";
import { forget } from "./drafts.js";
import { Memory } from "./memory.js";
import { Outbox } from "./outbox.js";
import { SessionList } from "./session-list.js";
import { Store } from "./store.js";

const HIDDEN_LOOK_MS = 10_000;
/** Other owners' sessions send this page no news, so the admin's looks again. */
const APPROVALS_LOOK_MS = 5000;
const NONE: readonly Approval[] = [];

/** What the page knows of one owner's gateway. */
export class Workspace {
  readonly client: Client;
  readonly me: Identity;
  readonly memory: Memory;
  readonly list: SessionList;
  readonly outbox: Outbox;
  /** The streams that are broken now. */
  readonly broken = new Store<readonly object[]>([]);
  /** Counts the times that the gateway came back, after which whatever was loaded may be stale. */
  readonly returns = new Store(0);
  /** Counts deletions, which may be of sessions that only a search has listed. */
  readonly deletions = new Store(0);
  /** What waits for the operator, across owners. Undefined until it is known. */
  readonly approvals = new Store<readonly Approval[] | undefined>(undefined);
  readonly #token: string;

  constructor({ token, client, ...me }: Account) {
    this.#token = token;
    this.client = client;
    this.me = me;
    this.memory = new Memory(me.owner);
    this.list = new SessionList(client);
    this.outbox = new Outbox(client, this.memory);
  }

  start(signal: AbortSignal): void {
    watchChanges(this.client, this.#token, (news) => this.#hear(news), signal);
    this.memory.followOtherTabs(signal);
    this.outbox.resume();
    // A hidden tab holds no stream, and must still notice a session that begins to wait.
    const timer = setInterval(() => document.hidden && this.list.reload(), HIDDEN_LOOK_MS);
    const approvalsTimer = setInterval(() => this.#readApprovals(), APPROVALS_LOOK_MS);
    this.#readApprovals();
    signal.addEventListener("abort", () => [timer, approvalsTimer].forEach(clearInterval));
  }

  report(stream: object, state: Connection): void {
    const before = this.broken.get();
    const others = before.filter((other) => other !== stream);
    this.broken.set(state === "reconnecting" ? [...others, stream] : others);
    if (before.length > 0 && this.broken.get().length === 0) this.returns.set(this.returns.get() + 1);
  }

  deleted(session: string): void {
    this.list.drop(session);
    this.deletions.set(this.deletions.get() + 1);
    forget(this.memory, session);
    for (const letter of this.outbox.get()) if (letter.session === session) this.outbox.remove(letter.key);
  }

  #readApprovals(): void {
    const reading = this.me.owner === "admin" ? this.client.admin.approvals() : Promise.resolve(NONE);
    void reading
      .catch(() => this.approvals.get() ?? NONE)
      .then((all) => this.approvals.set(all.length > 0 ? all : NONE));
  }

  #hear(news: News): void {
    if (news.type === "changed" && news.session.pending.some(({ by }) => by)) this.#readApprovals();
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
