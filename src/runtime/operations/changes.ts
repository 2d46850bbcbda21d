import { setTimeout as sleep } from "node:timers/promises";
import type { SessionChange } from "../../api/sessions.js";
import type { Session } from "../../api/views.js";
import { Wakeup } from "../../base/wakeup.js";
import type { Engine } from "../engine/engine.js";
import { list } from "./find.js";
import { viewOf } from "./view.js";

/** How many sessions' states a stream remembers, and compares when any may have changed. */
const REMEMBERED = 200;
/** A busy session changes far more often than a list needs to show. */
const GATHER_MS = 100;

function stateOf({ head, status, awake }: Session): string {
  return `${head} ${status} ${awake}`;
}

/** The sessions that one stream has reported. It sends only differences. */
class ReportedSessions {
  readonly #known = new Map<string, string>();
  /** Every session of the owner's, since a deleted one can no longer say whose it was. */
  readonly #ids = new Set<string>();
  #newest = "";

  constructor(
    private readonly engine: Engine,
    private readonly owner: string,
  ) {}

  async begin(): Promise<void> {
    for (const id of await this.engine.store.ids(this.owner)) this.#ids.add(id);
    await this.#recent();
  }

  async all(): Promise<SessionChange[]> {
    const changes = await this.#recent();
    const now = new Set(await this.engine.store.ids(this.owner));
    // An import keeps its dates, so a new session may be anywhere in the list.
    const cameOrWent = [...[...now].filter((id) => !this.#ids.has(id)), ...[...this.#ids].filter((id) => !now.has(id))];
    for (const id of cameOrWent) changes.push(...(await this.one(id)));
    return changes;
  }

  async one(id: string): Promise<SessionChange[]> {
    const listed = await this.engine.store.get(id);
    if (listed?.header.owner === this.owner) return this.#note(viewOf(this.engine, listed));
    this.#known.delete(id);
    return this.#ids.delete(id) ? [{ type: "deleted", id }] : [];
  }

  /** The newest page, and as many more as were updated since the last look. */
  async #recent(): Promise<SessionChange[]> {
    const sessions: Session[] = [];
    let cursor: string | undefined;
    do {
      const page = await list(this.engine, this.owner, { limit: REMEMBERED, cursor });
      sessions.push(...page.sessions);
      cursor = page.next ?? undefined;
    } while (cursor !== undefined && this.#newest !== "" && (sessions.at(-1)?.updatedAt ?? "") > this.#newest);
    this.#newest = sessions[0]?.updatedAt ?? "";
    const differing = sessions.filter((session) => this.#known.get(session.id) !== stateOf(session));
    // Only what is listed stays known, so that none of it is pushed out and then reported again.
    const listed = new Set(sessions.map(({ id }) => id));
    for (const id of this.#known.keys()) if (!listed.has(id)) this.#known.delete(id);
    return differing.toReversed().flatMap((session) => this.#note(session));
  }

  #note(session: Session): SessionChange[] {
    const state = stateOf(session);
    if (session.spawnedBy !== null || this.#known.get(session.id) === state) return [];
    this.#ids.add(session.id);
    this.#known.delete(session.id);
    this.#known.set(session.id, state);
    const [oldest] = this.#known.keys();
    if (oldest !== undefined && this.#known.size > REMEMBERED) this.#known.delete(oldest);
    return [{ type: "changed", session }];
  }
}

/** Changes to an owner's list of sessions. Hints pile up only as a bounded set, however slow the reader is. */
export async function* changesOf(engine: Engine, owner: string, signal: AbortSignal): AsyncGenerator<SessionChange> {
  const hints = new Set<string | null>();
  const wakeup = new Wakeup();
  const unwatch = engine.store.watch((session) => {
    hints.add(hints.size < REMEMBERED ? session : null);
    wakeup.notify();
  });
  signal.addEventListener("abort", wakeup.notify);
  try {
    const reported = new ReportedSessions(engine, owner);
    await reported.begin();
    yield { type: "ready" };
    while (!signal.aborted) {
      await wakeup.wait(Number.POSITIVE_INFINITY, { keepAlive: false });
      await sleep(GATHER_MS, undefined, { signal });
      const batch = [...hints];
      hints.clear();
      for (const id of batch) yield* id === null ? await reported.all() : await reported.one(id);
    }
  } finally {
    unwatch();
  }
}
