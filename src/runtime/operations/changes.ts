import { setTimeout as sleep } from "node:timers/promises";
import type { SessionChange } from "../../api/sessions.js";
import type { Session } from "../../api/views.js";
import { Wakeup } from "../../base/wakeup.js";
import type { Engine } from "../engine/engine.js";
import { list } from "./find.js";
import { viewOf } from "./view.js";

/** How many sessions a stream remembers, and so how many of the newest it compares when any may have changed. */
const REMEMBERED = 200;
/** A busy session changes far more often than a list needs to show. */
const GATHER_MS = 100;

/** The sessions that one stream has reported. It sends only differences, and deletions only of these. */
class ReportedSessions {
  readonly #engine: Engine;
  readonly #owner: string;
  readonly #known = new Map<string, string>();

  constructor(engine: Engine, owner: string) {
    this.#engine = engine;
    this.#owner = owner;
  }

  async all(): Promise<SessionChange[]> {
    const { sessions } = await list(this.#engine, this.#owner, { limit: REMEMBERED });
    const listed = new Set(sessions.map(({ id }) => id));
    const changes: SessionChange[] = [];
    for (const id of [...this.#known.keys()].filter((known) => !listed.has(known))) {
      changes.push(...(await this.one(id)));
      this.#known.delete(id);
    }
    return [...changes, ...sessions.toReversed().flatMap((session) => this.#note(session))];
  }

  async one(id: string): Promise<SessionChange[]> {
    const listed = await this.#engine.store.get(id);
    if (listed?.header.owner === this.#owner) return this.#note(viewOf(this.#engine, listed));
    return this.#known.delete(id) ? [{ type: "deleted", id }] : [];
  }

  #note(session: Session): SessionChange[] {
    const state = `${session.head} ${session.status} ${session.awake}`;
    if (session.spawnedBy !== null || this.#known.get(session.id) === state) return [];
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
    await reported.all();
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
